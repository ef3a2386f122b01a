/* Interruptible tasks and fibers, the deadlines that they pass on, and scheduled tasks. */
#include "stress.h"

#define LAST_RUN 7 /* what a periodic task ends with */

static const struct parcel *current_task(void)
{
	return here.frame ? here.frame->parcel : NULL;
}

void note_deadline(struct parcel *parcel)
{
	const uint64_t timeout_ns = parcel->job.timeout_ns;

	parcel->submitted_at = now_ns();
	parcel->deadline.earliest = timeout_ns ? parcel->submitted_at + timeout_ns : UINT64_MAX;
	parcel->deadline.most_left = timeout_ns ? timeout_ns : RINGPOOL_FOREVER;
}

void inherit_deadline(struct parcel *parcel)
{
	const struct parcel *runner = current_task();

	if (!runner || !(here.in_fiber || (runner->job.flags & RINGPOOL_INTERRUPTIBLE)) ||
	    (parcel->job.flags & RINGPOOL_SHIELDED) || parcel->closes)
		return;

	const uint64_t left = ringpool_time_left();

	parcel->deadline.inherited = true;
	if (runner->deadline.earliest < parcel->deadline.earliest)
		parcel->deadline.earliest = runner->deadline.earliest;
	if (left < parcel->deadline.most_left)
		parcel->deadline.most_left = left;
}

bool is_interrupted(const struct parcel *parcel)
{
	return parcel->deadline.inherited && ringpool_stop_requested();
}

void check_time_left(const struct parcel *parcel)
{
	const uint64_t left = ringpool_time_left();

	require(left >= 1 && left <= parcel->deadline.most_left);
	if (parcel->deadline.earliest == UINT64_MAX)
		require_eq(left, RINGPOOL_FOREVER);
	else
		require(now_ns() + left >= parcel->deadline.earliest);
	/* A waiter that holds up a key cancels its job after -EDEADLK. */
	if (ringpool_stop_requested())
		require(may_be_cancelled(parcel) || parcel->deadline.inherited ||
			parcel->key.waiters_rank || now_ns() >= parcel->deadline.earliest);
}

/* ---- Tasks and fibers that only an interruption ends ---- */

static int64_t ask_for_another_run(void *arg UNUSED)
{
	add(trial.books[RINGPOOL_TASK_CREW].repeats, 1);
	return 0;
}

void prep_endless_schedule(struct parcel *parcel, uint64_t period_ns)
{
	parcel->scheduled = true;
	ringpool_prep_scheduled(&parcel->job, ask_for_another_run, NULL, ONE_OF(0, AN_HOUR),
				period_ns);
}

static void endless_landed(struct parcel *parcel)
{
	require(parcel->job.outcome != RINGPOOL_RAN);
}

static struct parcel *endless_parcel(void)
{
	struct parcel *parcel = parcel_new((struct lineage){0}, endless_landed);
	const uint32_t kind = below(4);

	if (kind == 0) {
		ringpool_prep_sleep(&parcel->job, AN_HOUR);
	} else if (kind == 1) {
		ringpool_prep_sleep_until(&parcel->job, ONE_OF(UINT64_MAX, now_ns() + AN_HOUR));
	} else if (kind == 2) {
		ringpool_prep_poll(&parcel->job, trial.never.fd, POLLIN);
	} else {
		prep_endless_schedule(parcel, AN_HOUR);
	}
	return parcel;
}

static void clean_up(void)
{
	struct parcel *parcel = !here.in_fiber && one_in(2) ? task_parcel((struct lineage){0})
							    : slight_parcel((struct lineage){0});

	parcel->job.flags = RINGPOOL_SHIELDED | ONE_OF(0, RINGPOOL_INTERRUPTIBLE);
	require(plan_to_wait(parcel));
	run_parcel(parcel);
}

static struct parcel *stuck_parcel(struct lineage lineage);
static void get_stuck(struct parcel *parcel);

static struct parcel *inner_parcel(unsigned fuel)
{
	if (!fuel || one_in(2))
		return endless_parcel();

	const struct lineage lineage = {.fuel = fuel - 1};

	return one_in(here.in_fiber ? 2 : 8) ? fiber_parcel(lineage, get_stuck)
					     : stuck_parcel(lineage);
}

/* It waits without end, by itself or through more of its kind. */
static void get_stuck(struct parcel *parcel)
{
	if (here.in_fiber && one_in(2))
		call_a_task();
	do {
		struct parcel *inner = inner_parcel(parcel->lineage.fuel);

		inner->job.flags |= random_class();
		if (plan_to_wait(inner))
			run_parcel(inner);
		else
			parcel_drop(inner);
	} while (one_in(3));
	if (one_in(2))
		clean_up();
	check_time_left(parcel);
}

static int64_t stuck_task(void *arg)
{
	struct parcel *parcel = arg;
	struct frame frame;

	task_begin(&frame, parcel);
	parcel->offset++;
	get_stuck(parcel);
	task_end(&frame);
	return 0;
}

static void stuck_landed(struct parcel *parcel)
{
	require_eq(parcel->offset, parcel->job.outcome == RINGPOOL_RAN);
}

static struct parcel *stuck_parcel(struct lineage lineage)
{
	struct parcel *parcel = parcel_new(lineage, stuck_landed);

	parcel->job.flags = RINGPOOL_INTERRUPTIBLE;
	ringpool_prep_task(&parcel->job, stuck_task, parcel);
	perhaps_give_key(parcel);
	return parcel;
}

/* It takes up a worker for a long time, so the round would be slow with many. */
void interrupt_a_task(struct lineage lineage)
{
	if (one_in(2))
		launch(stuck_parcel(lineage), true);
}

void interrupt_a_fiber(struct lineage lineage)
{
	if (one_in(2))
		launch(fiber_parcel(lineage, get_stuck), true);
}

/* ---- Scheduled tasks ---- */

/* Not atomic: runs never overlap, and each sees what the last one wrote. */
struct schedule {
	uint64_t delay_ns, period_ns;
	uint64_t due; /* the next run is no earlier */
	uint64_t runs, last_run;
	bool running;
	int64_t result;
};

static int64_t run_on_schedule(void *arg)
{
	struct parcel *parcel = arg;
	struct schedule *schedule = parcel->subject;

	require(!schedule->running && schedule->runs < schedule->last_run);
	schedule->running = true;
	if (!schedule->runs++)
		schedule->due = parcel->submitted_at + schedule->delay_ns;
	require(now_ns() >= schedule->due);
	witness(schedule->runs == 1 ? SCHEDULED_TASKS : REPEATED_RUNS);
	work(parcel, schedule->runs == 1 ? parcel->lineage.fuel : 0);

	/* Ticks that have passed are skipped. */
	schedule->due += schedule->period_ns;
	if (schedule->due < now_ns())
		schedule->due = now_ns();
	schedule->running = false;
	if (!here.calls && one_in(2048)) {
		schedule->last_run = schedule->runs;
		schedule->result = -EOWNERDEAD;
		pthread_exit(NULL);
	}
	return schedule->runs == schedule->last_run ? schedule->result : ask_for_another_run(NULL);
}

static void schedule_landed(struct parcel *parcel)
{
	const struct schedule *schedule = parcel->subject;

	require(!schedule->running);
	require_eq(parcel->job.outcome == RINGPOOL_RAN, schedule->runs == schedule->last_run);
	if (parcel->job.outcome == RINGPOOL_RAN)
		require_eq(parcel->job.result, schedule->result);
	if (!parcel->job.outcome)
		require_eq(schedule->runs, 0);
}

void schedule_task(struct lineage lineage)
{
	struct parcel *parcel = parcel_new(lineage, schedule_landed);
	const bool periodic = one_in(2), endless = periodic && one_in(4);

	parcel->buffer = block_new(sizeof(struct schedule));

	struct schedule *schedule = (struct schedule *)(void *)parcel->buffer->bytes;

	*schedule = (struct schedule){
		.delay_ns = one_in(4) ? 0 : up_to(500000),
		.period_ns = periodic ? up_to(200000) : 0,
		.last_run = endless ? UINT64_MAX : 1 + (periodic ? below(5) : 0),
		.result = periodic || one_in(2) ? LAST_RUN : 0,
	};
	parcel->subject = schedule;
	parcel->scheduled = true;
	ringpool_prep_scheduled(&parcel->job, run_on_schedule, parcel, schedule->delay_ns,
				schedule->period_ns);
	perhaps_give_key(parcel);
	launch(parcel, endless);
}
