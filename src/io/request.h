/* One IO job on a ring, from its first request to its last completion. */
#pragma once

#include "io/flight.h"

/* Takes the job's next step. False if the ring takes no request now, and it must be asked again. */
bool request_advance(struct flight *flight, struct job *job) SYMBOL(request_advance);

void request_completed(struct flight *flight, struct job *job, const struct completion *completion)
	SYMBOL(request_completed);
void request_timer_fired(struct flight *flight, struct job *job, uint64_t now)
	SYMBOL(request_timer_fired);

/* Has an enrolled job end early, unless its operation wins the race. It runs no callback itself. */
void request_stop(struct flight *flight, struct job *job, enum ringpool_outcome outcome)
	SYMBOL(request_stop);
