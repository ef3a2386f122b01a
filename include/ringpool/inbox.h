/**
 * Inboxes: callbacks on the host's own event loop.
 *
 * A job with an `inbox` has its callback run by ringpool_inbox_drain(). For its pool the job is
 * finished once it is in the inbox. An inbox can serve several pools, and outlive them.
 */
#ifndef RINGPOOL_INBOX_H
#define RINGPOOL_INBOX_H

#include <ringpool/base.h>

/** Makes an inbox. Returns 0, -ENOMEM, -EMFILE or -ENFILE. */
RINGPOOL_API int ringpool_inbox_create(struct ringpool_inbox **inbox);

/** Returns a descriptor that is readable exactly while callbacks wait. Only poll it. */
RINGPOOL_API int ringpool_inbox_fd(const struct ringpool_inbox *inbox);

/**
 * Runs up to `max` of the callbacks that are waiting, oldest first, on the calling thread.
 *
 * As in any callback, a call that would wait fails there. What they submit is not a follow-up.
 *
 * Returns how many ran, -EDEADLK in a callback, or -EBUSY while another thread drains.
 */
RINGPOOL_API int ringpool_inbox_drain(struct ringpool_inbox *inbox, unsigned max);

/** Frees an inbox. Returns 0, or -EBUSY while a job names it or it is being drained. */
RINGPOOL_API int ringpool_inbox_destroy(struct ringpool_inbox *inbox);

#endif
