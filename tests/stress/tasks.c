/* Actions that move no bytes: tasks, messages, sleeps and batches. */
#include "stress.h"

#define ANSWER 42

/* Tasks that are running on workers, as opposed to inside a submit or a wait. */
static atomic_int on_workers;

void task_begin(struct frame *frame, struct parcel *parcel)
{
	require(!here.calling && !ringpool_home());
	if (!here.calls)
		require(add(on_workers, 1) < MOST_WORKERS + MOST_EXTRA);
	*frame = (struct frame){parcel, here.frame};
	here.frame = frame;
	here.tasks++;
	if (parcel) {
		class_enter(parcel);
		key_enter(parcel);
		check_time_left(parcel);
	}
}

void task_end(const struct frame *frame)
{
	if (frame->parcel) {
		key_leave(frame->parcel);
		class_leave(frame->parcel);
	}
	here.tasks--;
	here.frame = frame->outer;
	if (!here.calls)
		add(on_workers, -1);
}

void work(struct parcel *parcel, unsigned fuel)
{
	struct frame frame;

	task_begin(&frame, parcel);
	if (one_in(256))
		pause_ns(up_to(RINGPOOL_MS(2)));
	else if (one_in(16))
		spin_ns(up_to(10000));
	if (ringpool_stop_requested() && one_in(2))
		fuel = 0;
	go_on(fuel);
	task_end(&frame);
}

/* Its plain writes are read where it lands, which ThreadSanitizer must find in order. */
static int64_t task(void *arg)
{
	struct parcel *parcel = arg;

	parcel->offset++;
	work(parcel, parcel->lineage.fuel);
	parcel->fd = !here.calls && one_in(parcel->job.key ? 256 : 2048) ? -EOWNERDEAD : ANSWER;
	if (parcel->fd != ANSWER)
		pthread_exit(NULL);
	return ANSWER;
}

static void task_landed(struct parcel *parcel)
{
	require_eq(parcel->offset, parcel->job.outcome == RINGPOOL_RAN);
	if (parcel->offset)
		require_eq(parcel->job.result, parcel->fd);
}

struct parcel *task_parcel(struct lineage lineage)
{
	struct parcel *parcel = parcel_new(lineage, task_landed);

	ringpool_prep_task(&parcel->job, task, parcel);
	return parcel;
}

static struct parcel *perhaps_keyed_parcel(struct lineage lineage)
{
	struct parcel *parcel = task_parcel(lineage);

	perhaps_give_key(parcel);
	return parcel;
}

void submit_task(struct lineage lineage)
{
	launch(perhaps_keyed_parcel(lineage), false);
}

/* `offset` is the earliest time at which it may have run. */
static void slight_landed(struct parcel *parcel)
{
	if (parcel->job.outcome == RINGPOOL_RAN) {
		require_eq(parcel->job.result, 0);
		require(now_ns() >= parcel->offset);
	}
}

struct parcel *slight_parcel(struct lineage lineage)
{
	struct parcel *parcel = parcel_new(lineage, slight_landed);
	const uint64_t length = up_to(500000);

	if (one_in(2)) {
		ringpool_prep_nop(&parcel->job);
	} else if (one_in(3)) {
		parcel->offset =
			ONE_OF(0, now_ns() - length, ringpool_now() + length, now_ns() + length);
		ringpool_prep_sleep_until(&parcel->job, parcel->offset);
		witness(SLEEPS_UNTIL);
	} else {
		parcel->offset = now_ns() + length;
		ringpool_prep_sleep(&parcel->job, length);
	}
	return parcel;
}

void submit_slight(struct lineage lineage)
{
	const bool for_room = one_in(8);
	struct parcel *parcel = slight_parcel(lineage);

	/* A task that waits for room in its own crew may be what fills it. */
	if (for_room) {
		parcel->offset = 0;
		ringpool_prep_room(&parcel->job, below(2));
	}
	launch(parcel, for_room);
}

void submit_batch(struct lineage lineage)
{
	struct parcel *parcels[40];
	const unsigned count = up_to(LENGTH(parcels)), task_odds = ONE_OF(1, 2, 100);

	lineage.fuel = 0;
	for (unsigned i = 0; i < count; i++) {
		if (one_in(task_odds))
			parcels[i] = perhaps_keyed_parcel(lineage);
		else
			parcels[i] =
				one_in(64) ? fiber_parcel(lineage, roam) : slight_parcel(lineage);
	}
	launch_many(parcels, count);
}

/* A run of tasks without jobs. Each has a flag of its own, which is its argument. */
struct errands {
	struct block *block;
	atomic_int left;
	struct errand {
		struct errands *all;
		bool done;
	} each[];
};

static void errand_over(struct errand *errand)
{
	struct errands *all = errand->all;

	require(!errand->done);
	errand->done = true;
	if (atomic_fetch_sub(&all->left, 1) == 1)
		block_retire(all->block);
}

static void run_errand(void *errand)
{
	if (one_in(64))
		work(NULL, 1);
	add(trial.books[RINGPOOL_TASK_CREW].ended[RINGPOOL_RAN], 1);
	errand_over(errand);
}

void abandon_errand(void (*fn)(void *), void *arg)
{
	require(fn == run_errand);
	callback_begin(0);
	check_abandoned();
	add(trial.books[RINGPOOL_TASK_CREW].abandoned, 1);
	errand_over(arg);
	callback_end();
}

void execute_some(struct lineage lineage)
{
	const uint32_t count = up_to(lineage.fuel > 1 ? 200 : 4);
	struct block *block = block_new(sizeof(struct errands) + count * sizeof(struct errand));
	struct errands *all = (struct errands *)(void *)block->bytes;

	all->block = block;
	atomic_init(&all->left, (int)count);
	for (uint32_t i = 0; i < count; i++) {
		all->each[i] = (struct errand){all, false};

		const bool must_refuse = submit_begin();
		const int err = ringpool_execute(trial.pool, run_errand, &all->each[i]);

		submit_end(must_refuse, RINGPOOL_TASK_CREW, !err, err);
		if (err)
			errand_over(&all->each[i]);
	}
}

static void vigil_landed(struct parcel *parcel)
{
	require(parcel->job.outcome != RINGPOOL_RAN);
}

/* A wait that only a shutdown ends. It keeps its home's worker, so it comes last. */
void keep_vigil(struct lineage lineage)
{
	if (one_in(4)) {
		keep_vigil_in_a_fiber();
		return;
	}

	struct parcel *parcel = parcel_new(lineage, vigil_landed);

	if (one_in(3)) {
		prep_endless_schedule(parcel, ONE_OF(RINGPOOL_MS(1), AN_HOUR));
	} else {
		parcel->job.flags = RINGPOOL_CANCEL_ON_SHUTDOWN;
		ringpool_prep_sleep(&parcel->job, AN_HOUR);
	}
	launch_at(parcel, 1 + below(trial.homes));
}

static void release_stream(struct parcel *alarm)
{
	struct parcel *stream = alarm->subject;
	const int err = ringpool_stream_resume(&stream->job);

	require(err == 0 || err == -ENOENT);
	require_eq(ringpool_stream_set_busy(&stream->job, false), err);
	parcel_drop(stream);
}

void hold_stream(struct parcel *stream)
{
	struct parcel *alarm = parcel_new((struct lineage){0}, release_stream);

	if (one_in(4))
		require_eq(ringpool_stream_set_busy(&stream->job, true), 0);
	else
		require_eq(ringpool_stream_pause(&stream->job), 0);
	parcel_hold(stream);
	alarm->subject = stream;
	ringpool_prep_sleep(&alarm->job, up_to(200000));
	launch_at(alarm, 0);
}
