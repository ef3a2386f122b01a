/* A task worker's loop: it gives the lanes turns, and when they are empty it spins, then sleeps. */
#include "tasks/loop.h"

#include "io/flight.h"
#include "tasks/abandon.h"
#include "tasks/evict.h"
#include "tasks/help.h"
#include "tasks/idle.h"
#include "tasks/take.h"
#include "tasks/task.h"

#include <pthread.h>

/* A lane's turn ends after this many tasks, or at the coarse clock's next tick. */
#define TURN_TASKS 64

/* Waking a worker on another core takes tens of microseconds, so one worker watches the queue for
 * about that long before it sleeps. The benchmark's row "round-trip" shows the worth. */
#define SPIN_TIME (50 * MICROSECOND)
#define STREAK 4 /* searches in a row that find tasks, after which spinning is tried again */

/* Each look at a lane's tail takes cache lines from its submitters. A worker that keeps up with a
 * stream of tiny tasks lets a batch build up first. The rows of empty tasks show the worth. */
#define BATCH_WAIT (5 * MICROSECOND)

/* While one worker keeps up with a stream, the submitter would wake a second one every few tasks,
 * for nothing. So one that finds the queue empty then stands by: it counts as searching, but only
 * checks this often that the other still empties the queue. The row "empty-1x2" shows the worth. */
#define STAND_BY_TIME (200 * MICROSECOND)
#define TINY_TASK (MICROSECOND / 2) /* longer ones are worth a second worker */

struct task_worker {
	struct flight *flight;
	struct seat *seat;
	struct crew *crew;
	struct taker taker;
	struct class_turns turns;
	struct frame frame;

	uint32_t generation; /* of the crew, as of which the next two hold */
	bool observed;       /* tasks have hooks, or are timed */
	bool stopping;       /* it takes no tasks */

	unsigned in_tick;     /* see task_run_plain_cell() */
	uint64_t batch;       /* tasks since the last search... */
	uint64_t searched_at; /* ...and when that was, if the batch before had more than one */
	uint64_t kept_up_at;  /* its last entry in the queue's field of that name */
	struct spins spins;
	uint64_t idle_since; /* 0 while it finds work */
};

/* Take the bell, then look. Pairs with change-then-ring in crew_configure() and a shutdown. */
static inline bool is_up_to_date(const struct task_worker *worker)
{
	return likely(atomic_load(&worker->crew->generation) == worker->generation);
}

/* After a reconfigure or a shutdown. False if the worker has left. */
static bool follow_changes(struct task_worker *worker)
{
	struct crew *const crew = worker->crew;
	const struct ringpool_options *const options = &crew->pool->options;

	self.generation = worker->generation = atomic_load(&crew->generation);

	const enum phase phase = pool_phase(crew->pool);

	worker->stopping = phase >= PHASE_STOPPING;
	worker->observed = options->before_task || options->after_task ||
			   (atomic_load(&crew->limits.flags) & RINGPOOL_TIMING);
	worker->taker.ordered = atomic_load(&crew->limits.max_workers) == 1;
	taker_rest(&worker->taker);
	classes_mark(worker->taker.queue); /* the cap may have risen */
	return !roster_leave(worker->seat, phase >= PHASE_CLOSING ? 0 : roster_limit(crew));
}

static bool search(struct task_worker *worker, struct work *work)
{
	if (!is_up_to_date(worker) || worker->stopping)
		return false;
	if (classes_are_marked(&worker->taker.queue->classes))
		return classes_search(&worker->taker, &worker->turns, work);
	worker->turns = (struct class_turns){0};
	return taker_search(&worker->taker, work);
}

static bool has_a_cpu_to_spare(const struct task_worker *worker)
{
	return load_relaxed(&worker->crew->pool->cpus) > 1;
}

static bool spin(struct task_worker *worker, struct work *work)
{
	if (!spin_is_due(&worker->spins))
		return false;
	self.now = 0;
	for (const uint64_t end = deadline_after(SPIN_TIME); clock_now() < end; cpu_relax())
		if (search(worker, work))
			return spin_end(&worker->spins, true);
	return spin_end(&worker->spins, false);
}

static bool another_keeps_up(const struct task_worker *worker)
{
	const uint64_t at = load_relaxed(&worker->taker.queue->kept_up_at);

	return at != worker->kept_up_at && clock_now() < at + STAND_BY_TIME;
}

/* False if it did not. */
static bool stand_by(struct task_worker *worker)
{
	if (!another_keeps_up(worker) || !idle_begin_stand_by(worker->taker.queue))
		return false;
	do {
		flight_pause(worker->flight, deadline_after(STAND_BY_TIME));
		flight_reap(worker->flight);
	} while (another_keeps_up(worker) && is_up_to_date(worker));
	idle_end_stand_by(worker->taker.queue);
	return true;
}

/* Announce, then search. Pairs with push-then-look in after_push(): one of the two always sees the
 * other, so no wake-up is lost. */
static bool sleep_once(struct task_worker *worker, uint64_t deadline, struct work *work)
{
	struct run_queue *const queue = worker->taker.queue;

	idle_begin_sleep(queue, worker->seat);

	const bool found = search(worker, work);

	if (!found && is_up_to_date(worker)) {
		taker_rest(&worker->taker);
		flight_sleep(worker->flight, deadline, NULL);
		flight_reap(worker->flight);
	}
	idle_end_sleep(queue, worker->seat);
	bell_take(&worker->seat->mailbox.bell);
	return found || search(worker, work);
}

/* How many workers an idle one leaves behind, and when. Extra workers go at once. */
static uint64_t time_to_retire(struct task_worker *worker, uint32_t *keep)
{
	const struct crew *const crew = worker->crew;
	const uint32_t staffed = atomic_load(&crew->roster.staffed);

	*keep = atomic_load(&crew->limits.max_workers);
	if (staffed > *keep)
		return 0;
	*keep = roster_core(crew);
	if (staffed <= *keep)
		return NEVER;
	if (!worker->idle_since)
		worker->idle_since = clock_now();
	return crew_idle_deadline(crew, worker->idle_since);
}

enum waited {
	FOUND_TASK,
	FOUND_NOTHING,
	HAS_LEFT
};

static enum waited wait_for_task(struct task_worker *worker, struct work *work)
{
	struct run_queue *const queue = worker->taker.queue;
	const bool alone = idle_begin_search(queue);
	uint32_t keep = UINT32_MAX;
	bool retires = false;

	self_hint_idle();
	line_wake_if_drained(worker->crew, true);
	roster_settle_extra(worker->crew);

	bool found = stand_by(worker) ? search(worker, work)
				      : alone && has_a_cpu_to_spare(worker) && spin(worker, work);

	while (!found && !retires && is_up_to_date(worker)) {
		const uint64_t deadline = time_to_retire(worker, &keep);

		retires = deadline_passed(deadline);
		found = !retires && sleep_once(worker, deadline, work);
	}
	idle_end_search(queue);
	if (found)
		worker->idle_since = 0;
	else if (retires && roster_leave(worker->seat, keep))
		return HAS_LEFT;
	return found ? FOUND_TASK : FOUND_NOTHING;
}

/* Runs the tasks of a key that each hands on to the next. */
NOINLINE static void run_handed_on(struct task_worker *worker)
{
	for (struct job *job; (job = self.next_task);) {
		self.next_task = NULL;
		task_run_queued(worker->seat, &worker->frame, &(struct work){.job = job},
				worker->observed);
		if (++worker->batch % TURN_TASKS == 0)
			line_wake_if_drained(worker->crew, false);
	}
}

/* Runs `work`, and then more of its lane's tasks. False if it has run out of those it knows. */
static bool run_turn(struct task_worker *worker, struct work *work)
{
	struct seat *const seat = worker->seat;
	uint64_t tick = 0;

	for (unsigned count = 1;; count++) {
		if (!work->job && !work->since && !worker->observed) {
			task_run_plain_cell(seat, &worker->frame, work->cell, &worker->in_tick);
		} else {
			task_run_queued(seat, &worker->frame, work, worker->observed);
			if (unlikely(self.next_task))
				run_handed_on(worker);
		}
		worker->batch++;
		if (count == 1)
			tick = load_relaxed(&seat->activity.since);
		if (!is_up_to_date(worker) ||
		    classes_are_marked(&run_queue_of(worker->crew)->classes)) {
			line_wake_if_drained(worker->crew, false);
			return true;
		}
		if (count % TURN_TASKS == 0 || load_relaxed(&seat->activity.since) != tick) {
			line_wake_if_drained(worker->crew, false);
			if (!taker_has_one_lane(&worker->taker))
				return true;
			tick = load_relaxed(&seat->activity.since);
		}
		if (!taker_continue(&worker->taker, work))
			return false;
	}
}

static void let_a_batch_build_up(struct task_worker *worker, bool caught_up)
{
	const uint64_t end = worker->searched_at + BATCH_WAIT;
	const uint64_t batch = worker->batch;
	const bool streams = batch > 1 && !worker->spins.penalty && has_a_cpu_to_spare(worker);

	worker->batch = worker->searched_at = 0;
	if (!caught_up || !streams || worker->taker.lane == worker->taker.own ||
	    !taker_has_one_lane(&worker->taker))
		return;
	while ((worker->searched_at = clock_now()) < end)
		cpu_relax();
	self.now = worker->searched_at;
	if (end > BATCH_WAIT && worker->searched_at < end + batch * TINY_TASK) {
		worker->kept_up_at = worker->searched_at;
		store_relaxed(&worker->taker.queue->kept_up_at, worker->kept_up_at);
	}
}

static void take_and_run(struct task_worker *worker)
{
	struct work work;
	unsigned streak = 0;

	while (is_up_to_date(worker) || follow_changes(worker)) {
		streak = search(worker, &work) ? streak + 1 : 0;

		const enum waited waited = streak ? FOUND_TASK : wait_for_task(worker, &work);

		if (waited == HAS_LEFT)
			return;
		if (streak == STREAK) /* the submitter must be running beside it */
			worker->spins = (struct spins){0};
		if (waited == FOUND_TASK) {
			worker->in_tick = 0;
			let_a_batch_build_up(worker, !run_turn(worker, &work));
		}
	}
}

/* Also runs when a task calls pthread_exit(). */
static void clean_up(void *arg)
{
	struct task_worker *const worker = arg;

	task_cut_short();
	taker_rest(&worker->taker);
}

static void task_loop(struct flight *flight)
{
	struct crew *const crew = flight->seat->crew;
	const unsigned own = self_stripe(crew->pool);
	struct task_worker worker = {
		.flight = flight,
		.seat = flight->seat,
		.crew = crew,
		.taker = {.queue = run_queue_of(crew),
			  .is_worker = true,
			  .own = own,
			  .other = flight->seat->number % STRIPES},
	};

	help_measure_stack(crew->pool->options.stack_size);
	pthread_cleanup_push(clean_up, &worker);
	if (follow_changes(&worker))
		take_and_run(&worker);
	pthread_cleanup_pop(true);
}

const struct crew_type task_crew_type = {
	.id = RINGPOOL_TASK_CREW,
	.name = "tasks",
	.role = "t",
	.driver_use = DRIVER_FOR_TASKS,
	.first_stripe = HOST_STRIPES + HOME_STRIPES,
	.stripes = TASK_STRIPES,
	.defers_wakes = true,
	.work = task_loop,
	.enqueue = run_queue_push,
	.has_queued = run_queue_has_tasks,
	.held_back = run_queue_held_back,
	.summon = run_queue_summon,
	.evict = run_queue_evict,
	.next_queue = run_queue_next_list,
	.key_is_taken = keys_is_taken,
	.complete_keyed = keys_complete,
	.abandon = abandon_some,
};
