/* Waking a job in flight that has a watcher out. From another thread the watcher itself is the
 * mail. Its job waits for it, so the home is attended. */
#pragma once

#include "io/flight.h"

/* A watcher's `wake`, where its `owner` is such a job. */
void wake_job(struct watcher *watcher) SYMBOL(wake_job);

/* After the bell: takes the watchers that have come back. */
void wake_from_mail(struct flight *flight) SYMBOL(wake_from_mail);
