/* Idle task workers: how they are counted, and woken. The protocol is in tasks/run_queue.h. */
#pragma once

#include "tasks/run_queue.h"

/* Whether a queued task needs idle_find_worker(). Mostly it does not, and this reads only cache
 * lines that are seldom written. */
static inline bool idle_worker_is_wanted(const struct run_queue *queue)
{
	const struct crew *const crew = &queue->crew;
	const uint64_t idle = atomic_load(&queue->idle);

	if (idle)
		return idle % IDLE_ASLEEP == 0;
	return !atomic_load(&crew->roster.watched) &&
	       atomic_load(&crew->roster.staffed) < roster_limit(crew);
}

/* If no sleeper's bit is set, the one that was counted has woken since, and will search. */
static inline void idle_find_worker(struct run_queue *queue)
{
	struct crew *const crew = &queue->crew;

	if (atomic_load(&queue->idle) < IDLE_ASLEEP) {
		roster_grow(crew);
		return;
	}
	for (uint32_t word = 0; word * 64 < atomic_load(&crew->seats); word++) {
		const uint64_t bits = atomic_load(&queue->sleepers[word]);

		if (bits) {
			const uint32_t number = word * 64 + (uint32_t)__builtin_ctzll(bits) + 1;

			bell_ring(&crew_seat(crew, number)->mailbox.bell);
			return;
		}
	}
}

/* Returns whether the caller is the only worker that is searching. */
static inline bool idle_begin_search(struct run_queue *queue)
{
	return atomic_fetch_add(&queue->idle, IDLE_SEARCHING) % IDLE_STANDING_BY == 0;
}

/* From searching to standing by. False if another worker does that already. */
static inline bool idle_begin_stand_by(struct run_queue *queue)
{
	if (atomic_fetch_or(&queue->idle, IDLE_STANDING_BY) & IDLE_STANDING_BY)
		return false;
	atomic_fetch_sub(&queue->idle, IDLE_SEARCHING);
	return true;
}

static inline void idle_end_stand_by(struct run_queue *queue)
{
	atomic_fetch_sub(&queue->idle, IDLE_STANDING_BY - IDLE_SEARCHING);
}

/* Submitters have relied on the search, so look for them. */
static inline void idle_end_search(struct run_queue *queue)
{
	race_point();
	atomic_fetch_sub(&queue->idle, IDLE_SEARCHING);
	run_queue_summon(&queue->crew);
}

/* From searching to asleep. The worker must then search once more. */
static inline void idle_begin_sleep(struct run_queue *queue, const struct seat *seat)
{
	const uint32_t index = seat->number - 1;

	race_point();
	atomic_fetch_or(&queue->sleepers[index / 64], UINT64_C(1) << index % 64);
	atomic_fetch_add(&queue->idle, IDLE_ASLEEP - IDLE_SEARCHING);
}

static inline void idle_end_sleep(struct run_queue *queue, const struct seat *seat)
{
	const uint32_t index = seat->number - 1;

	atomic_fetch_sub(&queue->idle, IDLE_ASLEEP - IDLE_SEARCHING);
	atomic_fetch_and(&queue->sleepers[index / 64], ~(UINT64_C(1) << index % 64));
}
