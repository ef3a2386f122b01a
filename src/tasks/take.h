/* Taking tasks out of the run queue. */
#pragma once

#include "tasks/run_queue.h"

/* Someone who takes tasks from the heads of lanes: a worker, or for a moment anyone else. */
struct taker {
	struct run_queue *queue;
	bool is_worker; /* only workers unmark lanes, and they never wait for one */
	bool ordered;   /* it takes the oldest task of all */
	unsigned own;   /* the lane that has every other turn */
	unsigned other; /* the last of the others to have had one */
	unsigned lane;  /* whose turn it is */
	uint64_t until; /* if it is no worker: the last stamp that it takes */
	struct cursor cursor;
};

/* Gives the next lane that has a task its turn. False if there is none that is unlocked. */
bool taker_search(struct taker *taker, struct work *work) SYMBOL(taker_search);

/* Takes the next task of this turn, of those that are known without disturbing the submitters. */
bool taker_continue(struct taker *taker, struct work *work) SYMBOL(taker_continue);

/* Makes its next task come through a lock, and so with a look for idle workers. */
static inline void taker_end_turn(struct taker *taker)
{
	taker->cursor.to = 0;
}

/* Lets go of its cursor. */
void taker_rest(struct taker *taker) SYMBOL(taker_rest);

/* Whether no other lane may be waiting for a turn. */
static inline bool taker_has_one_lane(const struct taker *taker)
{
	return !stripe_set_has_other(&taker->queue->marked, taker->lane);
}

/* For anyone but a worker: the oldest ordinary task that is not a scheduled one. False if there is
 * none, if its stamp is after `until`, or if one of the host's threads has its lane. */
bool run_queue_take_oldest(struct run_queue *queue, uint64_t until, struct work *work)
	SYMBOL(run_queue_take_oldest);
