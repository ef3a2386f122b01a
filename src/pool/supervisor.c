#include "pool/supervisor.h"

#include "crew/admission.h"
#include "crew/callback.h"
#include "crew/complete.h"
#include "crew/homes.h"
#include "crew/roster.h"
#include "os/thread.h"
#include "pool/pool.h"
#include "pool/reporter.h"
#include "pool/sampler.h"
#include "pool/worker.h"

struct supervisor {
	struct ringpool *pool;
	struct ring *ring;
	enum phase phase; /* the last that it has acted on */
	bool ready;       /* create has been answered */
	struct sampler task_sampler, io_sampler;
	struct reporter reporter;
	uint64_t patrol_at; /* NEVER while no callback has been seen */
};

/* Called with the crew's lock, which it lets go of meanwhile. */
static void start_worker(struct seat *seat)
{
	struct crew *const crew = seat->crew;

	seat->state = SEAT_STARTING;
	seat->cpu_ns = 0;
	seat->suspicions = 0;
	crew_unlock(crew);

	const int err =
		thread_start(&seat->thread, crew->commons->options.stack_size, worker_main, seat);

	crew_lock(crew);
	if (err) {
		crew_seat_failed(seat, err);
		seat->state = SEAT_VACANT;
	}
}

/* Likewise. */
static void join_worker(struct seat *seat)
{
	crew_unlock(seat->crew);
	pthread_join(seat->thread, NULL);
	crew_lock(seat->crew);
	seat->state = SEAT_VACANT;
}

/* Likewise. Mail for a vacant home starts its worker. */
static void see_to_mail(struct seat *home)
{
	if (home->state != SEAT_VACANT || !mailbox_has_jobs(&home->mailbox) ||
	    crew_hire(home->crew, home))
		return;
	crew_unlock(home->crew);
	home_evacuate(home);
	crew_lock(home->crew);
}

/* Returns when to try again, after a failed start. */
static uint64_t staff(struct crew *crew)
{
	crew_lock(crew);
	const bool retries = crew->retry_at && deadline_passed(crew->retry_at);
	const bool unsettled = crew->unsettled || retries;

	crew->unsettled = false;
	if (retries)
		crew->retry_at = 0;
	if (unsettled || crew->id == RINGPOOL_IO_CREW) {
		crew_for_each_seat (seat, crew) {
			if (seat->state == SEAT_GONE)
				join_worker(seat);
			if (seat->state == SEAT_HIRED)
				start_worker(seat);
			if (crew->id == RINGPOOL_IO_CREW)
				see_to_mail(seat);
		}
	}

	const uint64_t retry_at = crew->retry_at ? crew->retry_at : NEVER;

	crew_unlock(crew);
	if (unsettled) {
		crew_lock_both(crew);
		crew_restaff(crew);
		crew_unlock_both(crew);
	}
	return retry_at;
}

/* Returns when to look again. The alarm stays set although its job has left the queue, so that a
 * steady flow of jobs with timeouts does not ring the bell for each. */
static uint64_t expire_queued_jobs(struct crew *crew)
{
	struct wheel *const deadlines = &crew->queue.deadlines;
	const uint64_t now = clock_now();
	struct list expired;

	list_init(&expired);
	crew_lock_both(crew);
	for (struct timer *timer; (timer = wheel_pop(deadlines, now));) {
		struct job *const job = container_of(timer, struct job, timer);

		list_append(&expired, &queue_remove(&crew->queue, job)->link);
	}
	if (crew->alarm <= now)
		crew->alarm = wheel_next_due(deadlines);

	const uint64_t alarm = crew->alarm;

	crew_unlock_both(crew);
	drop_all(&expired, RINGPOOL_EXPIRED);
	return alarm;
}

/* Outside submits check the phase under the lock, so after this every one of them is counted. */
static void shut_down_crew(struct crew *crew, enum phase phase)
{
	struct list doomed;

	list_init(&doomed);
	crew_lock_both(crew);
	crew_dismiss_blocked(crew);
	queue_gather(&crew->queue);
	list_for_each (link, &crew->queue.front) {
		struct job *const job = container_of(link, struct job, link);

		if (phase_refuses(phase, job, true)) {
			queue_remove(&crew->queue, job);
			list_append(&doomed, link);
		}
	}
	crew_unlock_both(crew);
	drop_all(&doomed, RINGPOOL_CANCELLED);
	crew_ring_workers(crew);
}

static void follow_shutdown(struct supervisor *supervisor)
{
	struct ringpool *const pool = supervisor->pool;
	const enum phase phase = commons_phase(&pool->commons);

	if (phase != supervisor->phase) {
		if (supervisor->phase == PHASE_RUNNING)
			atomic_fetch_add(&pool->commons.idle_watchers, 1);
		supervisor->phase = phase;
		shut_down_crew(&pool->tasks, phase);
		shut_down_crew(&pool->io, phase);
		futex_wake(pool->commons.phase); /* submitters that back off */
	}
	if (phase != PHASE_RUNNING && phase < PHASE_CLOSING && pool_is_idle(pool))
		pool_advance(pool, PHASE_CLOSING);
}

/* Looks for slow callbacks, and returns when to look again. An idle pool needs no patrol: the first
 * callback after one calls for the next, which is due when that could have become slow. */
static uint64_t patrol(struct supervisor *supervisor)
{
	struct commons *const commons = &supervisor->pool->commons;
	const bool called = supervisor->patrol_at == NEVER && atomic_load(&commons->patrolled);

	if (!called && !deadline_passed(supervisor->patrol_at))
		return supervisor->patrol_at;

	/* Stop, then look. Pairs with begin-then-look in callback_watch(). */
	atomic_store(&commons->patrolled, called);
	supervisor->patrol_at = called ? deadline_after(commons->options.slow_callback_ns) : NEVER;
	crew_for_each_seat (home, commons->io)
		supervisor->patrol_at = min_u64(supervisor->patrol_at, callback_check(home));
	return supervisor->patrol_at;
}

static bool is_deserted(struct crew *crew)
{
	bool deserted = true;

	crew_lock(crew);
	crew_for_each_seat (seat, crew)
		deserted &= seat->state == SEAT_VACANT;
	crew_unlock(crew);
	return deserted;
}

/* Returns 1 once the hired workers have started, 0 until then, or why one has not. */
static int start_result(struct crew *crew)
{
	crew_lock(crew);
	const int result = crew->start_error ? crew->start_error : crew->working == crew->staffed;

	crew_unlock(crew);
	return result;
}

static void answer_create(struct supervisor *supervisor)
{
	struct ringpool *const pool = supervisor->pool;
	const int tasks = start_result(&pool->tasks);
	const int io = start_result(&pool->io);
	const int result = tasks < io ? tasks : io;

	if (result) {
		supervisor->ready = true;
		pool->start_error = result < 0 ? result : 0;
		latch_open(&pool->ready);
	}
}

static void supervise(struct supervisor *supervisor)
{
	struct ringpool *const pool = supervisor->pool;
	struct completion none;

	for (;;) {
		bell_take(&pool->commons.supervisor);
		follow_shutdown(supervisor);

		uint64_t next = min_u64(staff(&pool->io), staff(&pool->tasks));

		next = min_u64(next, expire_queued_jobs(&pool->io));
		next = min_u64(next, expire_queued_jobs(&pool->tasks));
		next = min_u64(next, sampler_run(&supervisor->io_sampler, &pool->io));
		next = min_u64(next, sampler_run(&supervisor->task_sampler, &pool->tasks));
		next = min_u64(next, patrol(supervisor));
		reporter_run(&supervisor->reporter, pool);

		if (!supervisor->ready)
			answer_create(supervisor);
		if (supervisor->phase == PHASE_CLOSING && is_deserted(&pool->tasks) &&
		    is_deserted(&pool->io))
			return;
		ring_sleep(supervisor->ring, next, NULL);
		ring_reap(supervisor->ring, &none);
	}
}

void *supervisor_main(void *arg)
{
	struct ringpool *const pool = arg;
	struct supervisor supervisor = {
		.pool = pool,
		.phase = PHASE_RUNNING,
		.patrol_at = NEVER,
		.task_sampler.next_at = NEVER,
		.io_sampler.next_at = NEVER,
	};

	thread_set_name(pool->commons.name, "sup", 0);
	pool->start_error = ring_open(&supervisor.ring, &pool->commons.supervisor, RING_SMALL);
	if (pool->start_error) {
		latch_open(&pool->ready);
		return NULL;
	}
	pool->features = ring_features(supervisor.ring);
	self.must_not_wait = true;
	supervise(&supervisor);
	reporter_finish(&supervisor.reporter);
	ring_close(supervisor.ring);

	happens_before(&pool->commons);
	atomic_store(pool->commons.phase, PHASE_TERMINATED);
	futex_wake(pool->commons.phase);
	return NULL;
}
