#include "pool/supervisor.h"

#include "crew/callback.h"
#include "os/thread.h"
#include "pool/drivers.h"
#include "pool/errands.h"
#include "pool/pool.h"
#include "pool/sampler.h"
#include "pool/sweep.h"

/* A thread that is a few steps from done does not say when it is. */
#define LOOK_FOR_QUIET (100 * MICROSECOND)

struct supervised_crew {
	struct staffing staffing;
	struct sampler sampler;
};

struct supervisor {
	struct ringpool *pool;
	struct driver *driver; /* only to sleep in */
	enum phase phase;      /* the last that it has acted on */
	uint64_t sweep_at;     /* NEVER unless the last sweep was cut short */
	bool ready;            /* create has been answered */
	struct supervised_crew io, tasks;
	struct errands errands;
	struct reporter reporter;
	uint64_t patrol_at; /* NEVER while no callback has been seen */
};

/* Submitters do not exclude a shutdown: each takes a place or a hold, and then looks at the phase.
 * So one that has missed it shows as not quiet, until its job shows as not finished. */
static uint64_t close_if_done(struct ringpool *pool)
{
	if (!pool_has_finished_all(pool))
		return NEVER;
	race_point();
	if (!pool_is_quiet(pool))
		return deadline_after(LOOK_FOR_QUIET);
	race_point();
	if (!pool_has_finished_all(pool))
		return NEVER;
	if (pool_is_publishing(pool))
		return deadline_after(LOOK_FOR_QUIET);
	happens_after(pool);
	pool_advance(pool, PHASE_CLOSING);
	return NEVER;
}

static uint64_t follow_shutdown(struct supervisor *supervisor)
{
	struct ringpool *const pool = supervisor->pool;
	const bool asked =
		atomic_load(&pool->sweep_again) && atomic_exchange(&pool->sweep_again, false);
	const enum phase phase = pool_phase(pool);

	if (phase != supervisor->phase || asked || deadline_passed(supervisor->sweep_at)) {
		bool done = sweep_for_shutdown(pool->tasks, phase);

		done &= sweep_for_shutdown(pool->io, phase);
		supervisor->phase = phase;
		supervisor->sweep_at = done ? NEVER : deadline_after(TRY_AGAIN_IN);
		futex_wake(pool->phase); /* submitters that back off */
	}
	if (phase == PHASE_RUNNING || phase >= PHASE_CLOSING)
		return NEVER;
	return min_u64(supervisor->sweep_at, close_if_done(pool));
}

/* Looks for slow callbacks, and returns when to look again. An idle pool needs no patrol: the first
 * callback after one calls for the next, which is due when that could have become slow. */
static uint64_t patrol(struct supervisor *supervisor)
{
	struct ringpool *const pool = supervisor->pool;
	const bool called = supervisor->patrol_at == NEVER && atomic_load(&pool->patrolled);

	if (!called && !deadline_passed(supervisor->patrol_at))
		return supervisor->patrol_at;

	/* Stop, then look. Pairs with begin-then-look in callback_watch(). */
	atomic_store(&pool->patrolled, called);
	supervisor->patrol_at = called ? deadline_after(pool->options.slow_callback_ns) : NEVER;
	crew_for_each_seat (home, pool->io)
		supervisor->patrol_at = min_u64(supervisor->patrol_at, callback_check(home));
	return supervisor->patrol_at;
}

/* Returns 1 once the hired workers have started, 0 until then, or why one has not. */
static int start_result(const struct crew *crew)
{
	const uint32_t working = atomic_load(&crew->roster.working);
	const bool all_work = working >= atomic_load(&crew->roster.staffed);
	const int err = atomic_load(&crew->roster.start_error);

	return err ? err : all_work;
}

static void answer_create(struct supervisor *supervisor)
{
	struct pool *const pool = pool_of(supervisor->pool);
	const int tasks = start_result(&pool->tasks.crew);
	const int io = start_result(&pool->io.crew);
	const int result = tasks < io ? tasks : io;

	if (result) {
		supervisor->ready = true;
		pool->start_error = result < 0 ? result : 0;
		latch_raise(&pool->ready, LATCH_OPEN);
	}
}

/* Returns when to call again. */
static uint64_t supervise_crew(struct supervised_crew *supervised)
{
	struct crew *const crew = supervised->staffing.crew;

	places_offer(crew); /* for the threads that line_serve() has sent here */

	uint64_t next = staffing_run(&supervised->staffing);

	next = min_u64(next, sampler_run(&supervised->sampler, &supervised->staffing));
	next = min_u64(next, sweep_expired(crew));
	return min_u64(next, rooms_supervise(crew));
}

static void supervise(struct supervisor *supervisor)
{
	struct ringpool *const pool = supervisor->pool;
	struct completion none;

	for (;;) {
		bell_take(&pool->supervisor.bell);

		uint64_t next = follow_shutdown(supervisor);

		next = min_u64(next, supervise_crew(&supervisor->io));
		next = min_u64(next, supervise_crew(&supervisor->tasks));
		next = min_u64(next, keys_supervise(&pool_of(pool)->tasks));
		next = min_u64(next, shed_supervise(&pool_of(pool)->tasks));
		next = min_u64(next, helpers_supervise(pool->helpers));
		next = min_u64(next, stacks_supervise(pool->stacks));
		next = min_u64(next, patrol(supervisor));
		reporter_run(&supervisor->reporter, pool);

		const uint64_t errands_at = errands_run(&supervisor->errands, pool);

		if (!supervisor->ready)
			answer_create(supervisor);
		if (supervisor->phase == PHASE_CLOSING && errands_at == NEVER &&
		    !supervisor->tasks.staffing.seated && !supervisor->io.staffing.seated)
			return;
		driver_sleep(supervisor->driver, min_u64(next, errands_at), NULL);
		driver_reap(supervisor->driver, &none);
	}
}

void *supervisor_main(void *arg)
{
	struct ringpool *const pool = arg;
	struct pool *const whole = pool_of(pool);
	struct supervisor supervisor = {
		.pool = pool,
		.phase = PHASE_RUNNING,
		.sweep_at = NEVER,
		.patrol_at = NEVER,
		.tasks.sampler.next_at = NEVER,
		.io.sampler.next_at = NEVER,
	};

	thread_set_name(pool->name, "sup", 0);
	whole->start_error = driver_open_first(&supervisor.driver, pool);
	if (whole->start_error) {
		latch_raise(&whole->ready, LATCH_OPEN);
		return NULL;
	}
	whole->features = driver_features(supervisor.driver);
	thread_mark_as_pools();
	self = (struct self){
		.pool = pool, .stripe = HOST_STRIPES + HOME_STRIPES, .must_not_wait = true};
	staffing_init(&supervisor.io.staffing, pool->io);
	staffing_init(&supervisor.tasks.staffing, pool->tasks);
	errands_init(&supervisor.errands);

	supervise(&supervisor);

	atomic_store(&pool->tasks->overloaded, false);
	staffing_finish(&supervisor.tasks.staffing);
	staffing_finish(&supervisor.io.staffing);
	helpers_finish(pool->helpers);
	reporter_finish(&supervisor.reporter);
	driver_close(supervisor.driver);
	self = (struct self){0};
	thread_mark_as_hosts();

	happens_before(pool);
	atomic_store(pool->phase, PHASE_TERMINATED);
	futex_wake(pool->phase);
	return NULL;
}
