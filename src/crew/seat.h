/* A numbered position in a crew, which outlives the threads that fill it. The IO crew's seats are
 * the homes.
 *
 *     VACANT ──▶ STARTING ──▶ WORKING ──▶ LEAVING ──▶ VACANT
 *                    └──────no driver───────▲
 *
 * The supervisor makes the first move and the last, and the worker the others. */
#pragma once

#include "crew/activity.h"
#include "crew/counters.h"
#include "job/mailbox.h"

enum seat_state {
	SEAT_VACANT,
	SEAT_STARTING,
	SEAT_WORKING,
	SEAT_LEAVING,
};

struct seat {
	/* fixed */
	struct crew *crew;
	uint32_t number;
	bool patrolled; /* for slow callbacks */

	/* seldom written */
	_Atomic uint32_t state; /* enum seat_state */
	_Atomic pid_t tid;

	alignas(CACHE_LINE) _Atomic int64_t load; /* the places that jobs hold at this home */
	_Atomic uint32_t owed;                    /* tasks whose callbacks will come to this home */
	alignas(CACHE_LINE) struct counters counters;
	alignas(CACHE_LINE) struct activity activity;
	alignas(CACHE_LINE) struct mailbox mailbox;

	/* the supervisor's */
	alignas(CACHE_LINE) struct worker_thread *thread;
	struct list gone;       /* in the roster's intake, once the worker has no more use for it */
	struct list early_mail; /* that came while it was vacant; the worker's from its start */
	uint64_t cpu_ns;        /* at the last sample */
	uint32_t suspicions;    /* samples in a row that spoke for another worker */

	alignas(CACHE_LINE) struct histogram histograms[]; /* the counters' */
};

static inline bool seat_is_working(const struct seat *seat)
{
	return atomic_load(&seat->state) == SEAT_WORKING;
}

static inline bool seat_is_staffed(const struct seat *seat)
{
	const enum seat_state state = atomic_load(&seat->state);

	return state == SEAT_STARTING || state == SEAT_WORKING;
}
