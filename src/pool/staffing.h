/* The supervisor's side of a roster: it starts workers, and joins those that have gone. */
#pragma once

#include "crew/crew.h"

#include <pthread.h>

/* It outlives its seat: a thread can take any time to exit, in destructors that are the host's. */
struct worker_thread {
	pthread_t id;
	struct list link; /* among the exiting */
};

struct staffing {
	struct crew *crew;
	uint32_t seated;     /* seats that are not vacant */
	uint32_t first_free; /* no seat below it is vacant */
	struct list exiting;
	uint64_t join_at, join_pause;
};

void staffing_init(struct staffing *staffing, struct crew *crew) SYMBOL(staffing_init);

/* Does what the roster has been asked. Returns when to call again. */
uint64_t staffing_run(struct staffing *staffing) SYMBOL(staffing_run);

/* Starts a worker in the first vacant seat. False if none can start now. */
bool staffing_hire(struct staffing *staffing) SYMBOL(staffing_hire);

/* Waits for the threads that are still exiting. */
void staffing_finish(struct staffing *staffing) SYMBOL(staffing_finish);
