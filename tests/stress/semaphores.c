/* Semaphores: no more permits are out than there are, and none is lost or made. */
#include "permits.h"
#include "stress.h"

#define MOST_RELEASES 4

enum {
	BRIEF, /* its permits come back at once, so an acquire needs no timeout to end */
	KEPT,  /* they come back when another job lands, which may need the acquirer's worker */
	LIMITS
};

static struct limit {
	struct ringpool_semaphore *semaphore;
	unsigned permits;
	_Atomic unsigned out;
	uint64_t sole_uses; /* not atomic: for whoever has all the permits */
} limits[LIMITS];

/* Some rounds have a second pool, whose fibers share the semaphores. */
static struct ringpool *next_door;

static void release(struct ringpool_semaphore *semaphore, unsigned permits)
{
	here.calls++;
	require_eq(ringpool_semaphore_release(semaphore, permits), 0);
	here.calls--;
}

void semaphores_open(void)
{
	for (struct limit *limit = limits; limit < limits + LIMITS; limit++) {
		limit->permits = ONE_OF(1, 2, 3, 16);
		require_eq(ringpool_semaphore_create(&limit->semaphore, limit->permits), 0);
	}
	next_door = one_in(4) ? pool_from(homes_options(1)) : NULL;
}

void semaphores_close(void)
{
	if (next_door)
		pool_finish(next_door);
	for (struct limit *limit = limits; limit < limits + LIMITS; limit++) {
		require_eq(limit->out, 0);
		destroy_semaphore_with(limit->semaphore, limit->permits);
	}
}

static void take_out(struct limit *limit, unsigned permits)
{
	require(add(limit->out, permits) + permits <= limit->permits);
	if (permits == limit->permits)
		limit->sole_uses++;
}

static void bring_back(struct limit *limit, unsigned permits)
{
	const unsigned first = below(permits);

	add(limit->out, -permits);
	if (first)
		release(limit->semaphore, first);
	release(limit->semaphore, permits - first);
}

/* A parcel that does something more when it lands, however it ended. */
static struct parcel *errand_parcel(struct lineage lineage, void (*landed)(struct parcel *),
				    void *subject)
{
	struct parcel *parcel = one_in(2) ? task_parcel(lineage) : slight_parcel(lineage);

	parcel->landed = landed;
	parcel->subject = subject;
	return parcel;
}

static void keeper_landed(struct parcel *parcel)
{
	bring_back(parcel->subject, parcel->permits);
}

static void acquire_landed(struct parcel *parcel)
{
	struct limit *limit = parcel->subject;

	if (parcel->job.outcome != RINGPOOL_RAN) {
		if (parcel->job.outcome)
			witness(ACQUIRES_GIVEN_UP);
		return;
	}
	require_eq(parcel->job.result, 0);
	take_out(limit, parcel->permits);
	witness(ACQUIRES);
	if (limit == &limits[BRIEF]) {
		bring_back(limit, parcel->permits);
		return;
	}

	struct parcel *keeper = errand_parcel((struct lineage){0}, keeper_landed, limit);

	keeper->permits = parcel->permits;
	launch(keeper, false);
}

static void acquire_next_door(void *arg)
{
	struct limit *limit = arg;
	const unsigned permits = up_to(limit->permits);
	struct ringpool_job job = {.timeout_ns = one_in(2) ? up_to(200000) : 0};

	ringpool_prep_acquire(&job, limit->semaphore, permits);
	if (ringpool_run(next_door, &job) != 0) {
		require_eq(job.outcome, RINGPOOL_EXPIRED);
		return;
	}
	take_out(limit, permits);
	witness(ACQUIRES_NEXT_DOOR);
	require_eq(ringpool_sleep(0), 0);
	bring_back(limit, permits);
}

void use_semaphore(struct lineage lineage)
{
	struct limit *limit = &limits[below(LIMITS)];

	if (next_door && one_in(4)) {
		const int err = ringpool_spawn(next_door, 1, acquire_next_door, limit);

		require(!err || (err == -ENOMEM && trial.faulty));
		return;
	}
	lineage.fuel /= 2;
	for (uint32_t count = up_to(4); count; count--) {
		struct parcel *parcel = parcel_new(lineage, acquire_landed);

		parcel->subject = limit;
		parcel->permits = up_to(limit->permits);
		ringpool_prep_acquire(&parcel->job, limit->semaphore, parcel->permits);
		launch(parcel, limit == &limits[KEPT]);
	}
}

/* ---- A semaphore for one use: several jobs each release a permit, and one acquires them all ----
 */

struct handoff {
	struct block *block;
	struct ringpool_semaphore *semaphore;
	unsigned permits;
	atomic_int holders;
	bool destroyed; /* written before the acquire lets go */
};

static void let_go(struct handoff *handoff)
{
	if (atomic_fetch_sub(&handoff->holders, 1) != 1)
		return;
	if (!handoff->destroyed)
		destroy_semaphore_with(handoff->semaphore, handoff->permits);
	block_retire(handoff->block);
}

static void giver_landed(struct parcel *parcel)
{
	struct handoff *handoff = parcel->subject;

	release(handoff->semaphore, 1);
	let_go(handoff);
}

/* The releases may not have returned yet. */
static void taker_landed(struct parcel *parcel)
{
	struct handoff *handoff = parcel->subject;

	if (parcel->job.outcome == RINGPOOL_RAN) {
		destroy_semaphore_with(handoff->semaphore, 0);
		handoff->destroyed = true;
		witness(HANDOFFS);
	}
	let_go(handoff);
}

void hand_permits_over(struct lineage lineage)
{
	const unsigned permits = up_to(MOST_RELEASES);
	const bool taker_is_first = one_in(2);
	struct ringpool_semaphore *semaphore;

	if (ringpool_semaphore_create(&semaphore, 0) != 0) {
		require(trial.faulty);
		return;
	}
	lineage.fuel = 0;

	struct block *block = block_new(sizeof(struct handoff));
	struct handoff *handoff = (struct handoff *)(void *)block->bytes;
	struct parcel *taker = parcel_new(lineage, taker_landed);

	*handoff = (struct handoff){block, semaphore, permits, (int)permits + 1, false};
	taker->subject = handoff;
	ringpool_prep_acquire(&taker->job, semaphore, permits);
	if (taker_is_first)
		launch_with_hazards_at(taker, below(trial.homes + 1));
	for (unsigned i = 0; i < permits; i++)
		launch(errand_parcel(lineage, giver_landed, handoff), false);
	if (!taker_is_first)
		launch(taker, true);
}
