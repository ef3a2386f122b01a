/* The supervisor takes out of the queues what should not wait there any longer. */
#pragma once

#include "crew/crew.h"

/* Ends the queued jobs whose time is up, and moves on the scheduled ones that are due.
 * Returns when to call again. */
uint64_t sweep_expired(struct crew *crew) SYMBOL(sweep_expired);

/* Refuses and cancels what a shutdown says. False if it must be called again a little later. */
bool sweep_for_shutdown(struct crew *crew, enum phase phase) SYMBOL(sweep_for_shutdown);
