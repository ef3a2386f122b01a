/* Sequences: in order, all or none, and what a failure, a cancel, a timeout or a close does. */
#include "harness.h"

#include <fcntl.h>

#define STEPS 4

static struct probe steps[STEPS];
static struct ringpool_job *const jobs[STEPS] = {&steps[0].job, &steps[1].job, &steps[2].job,
						 &steps[3].job};
static struct pair ends;
static char byte;

static void step_done(struct ringpool_job *job, int64_t result)
{
	const struct probe *step = (struct probe *)job;

	if (step > steps) {
		require_eq(step[-1].calls, 1);
		require_eq(step[-1].home, ringpool_home());
	}
	probe_done(job, result);
}

static int submit(struct ringpool *pool)
{
	return ringpool_submit_sequence(pool, jobs, STEPS, step_done);
}

/* Receives a byte, sends it back, does nothing, and closes. */
static void prep_exchange(void)
{
	ends = socket_pair();
	ringpool_prep_recv(jobs[0], ends.near, &byte, 1, 0);
	ringpool_prep_send(jobs[1], ends.near, &byte, 1, 0);
	ringpool_prep_nop(jobs[2]);
	ringpool_prep_close(jobs[3], ends.near);
}

static void require_exchanged(void)
{
	char reply[2];

	for (int i = 0; i < STEPS; i++)
		require_probe(&steps[i], RINGPOOL_RAN, i < 2);
	require_eq(recv(ends.far, reply, 2, MSG_WAITALL), 1);
	require_eq(reply[0], 'x');
}

/* Only the close ran; `expired` is the step that timed out, or -1. */
static void require_abandoned(int expired)
{
	for (int i = 0; i < STEPS - 1; i++)
		require_probe(&steps[i], i == expired ? RINGPOOL_EXPIRED : RINGPOOL_CANCELLED,
			      i == expired ? -ETIMEDOUT : -ECANCELED);
	require_probe(&steps[STEPS - 1], RINGPOOL_RAN, 0);
	require_eq(read(ends.far, &byte, 1), 0);
}

static void submit_follow_up(struct ringpool *pool)
{
	require_eq(submit(pool), 0);
}

TEST_EACH(each_step_waits_for_the_one_before, follow_up, 2)
{
	struct ringpool *pool = pool_from(homes_options(2));

	prep_exchange();
	if (follow_up)
		in_callback(pool, 2, submit_follow_up);
	else
		require_eq(submit(pool), 0);
	home_barrier(pool, 1);
	home_barrier(pool, 2);
	require_eq(steps[0].calls, 0);
	write_all(ends.far, "x", 1);
	require_exchanged();
	require(!follow_up || steps[0].home == 2);
	pool_finish(pool);
}

TEST_EACH(an_error_or_a_short_transfer_cancels_the_rest_but_a_close, is_short, 2)
{
	struct ringpool *pool = pool_default();
	const int file = scratch_file();
	char text[8];

	ringpool_prep_write(jobs[0], file, "abc", 3, 0);
	ringpool_prep_read(jobs[1], is_short ? file : -1, text, sizeof(text), 0);
	ringpool_prep_fdatasync(jobs[2], file);
	ringpool_prep_close(jobs[3], file);
	require_eq(submit(pool), 0);
	require_probe(&steps[0], RINGPOOL_RAN, 3);
	require_probe(&steps[1], RINGPOOL_RAN, is_short ? 3 : -EBADF);
	require_probe(&steps[2], RINGPOOL_CANCELLED, -ECANCELED);
	require_probe(&steps[3], RINGPOOL_RAN, 0);
	require_eq(fcntl(file, F_GETFD), -1);
	pool_finish(pool);
}

TEST(a_failure_reaches_past_a_close)
{
	struct ringpool *pool = pool_default();

	ringpool_prep_fsync(jobs[0], -1);
	ringpool_prep_close(jobs[1], scratch_file());
	ringpool_prep_sleep(jobs[2], AN_HOUR);
	ringpool_prep_nop(jobs[3]);
	require_eq(submit(pool), 0);
	require_probe(&steps[0], RINGPOOL_RAN, -EBADF);
	require_probe(&steps[1], RINGPOOL_RAN, 0);
	require_probe(&steps[2], RINGPOOL_CANCELLED, -ECANCELED);
	require_probe(&steps[3], RINGPOOL_CANCELLED, -ECANCELED);
	pool_finish(pool);
}

/* With `queued`, the sequence waits in the queue behind a job that never ends. */
TEST_EACH(a_cancel_or_a_timeout_of_any_step_ends_them_all, variant, 4 * (STEPS - 1))
{
	const bool queued = variant & 1;
	const bool expires = variant & 2;
	const int victim = variant / 4;
	struct ringpool *pool = pool_from(sized_options(RINGPOOL_IO_CREW, 1, 1));
	struct ringpool_job blocker = {0};
	struct gate gate;

	gate_init(&gate);
	submit_gated(pool, RINGPOOL_IO_CREW, &gate, &blocker, queued);
	prep_exchange();
	jobs[victim]->timeout_ns = expires ? RINGPOOL_MS(5) : 0;
	require_eq(submit(pool), 0);
	home_barrier(pool, 1);
	if (!expires)
		require_eq(ringpool_cancel(jobs[victim]), 0);
	require_abandoned(expires ? victim : -1);
	gate_open(&gate);
	pool_finish(pool);
}

TEST(its_close_can_be_neither_cancelled_nor_timed_out)
{
	struct ringpool *pool = pool_from(homes_options(1));

	prep_exchange();
	jobs[3]->timeout_ns = 1;
	require_eq(submit(pool), 0);
	require_eq(ringpool_cancel(jobs[3]), 0);
	home_barrier(pool, 1);
	write_all(ends.far, "x", 1);
	require_exchanged();
	pool_finish(pool);
}

TEST_EACH(a_group_or_a_shutdown_cancels_all_but_the_close, by_group, 2)
{
	struct ringpool *pool = pool_default();
	struct ringpool_group *group = group_new();

	prep_exchange();
	for (int i = 0; i < STEPS; i++)
		jobs[i]->group = group;
	require_eq(submit(pool), 0);
	if (by_group)
		ringpool_group_cancel(group);
	else
		ringpool_shutdown_now(pool);
	require_eq(ringpool_group_wait(group, hang_ns()), 0);
	require_abandoned(-1);
	pool_finish(pool);
	require_eq(ringpool_group_destroy(group), 0);
}

TEST(a_shutdown_finds_a_marked_step_in_the_queue)
{
	struct full_pool full;

	full_pool_start(&full, RINGPOOL_IO_CREW, sized_options(RINGPOOL_IO_CREW, 1, 1));
	require_eq(ringpool_cancel(&full.queued[0]), 0);
	prep_exchange();
	jobs[1]->flags = RINGPOOL_CANCEL_ON_SHUTDOWN;
	require_eq(submit(full.pool), 0);
	ringpool_shutdown(full.pool);
	require_abandoned(-1);
	full_pool_finish(&full);
}

TEST_EACH(a_close_from_outside_ends_a_sequence_that_uses_its_descriptor, step, STEPS)
{
	struct ringpool *pool = pool_from(homes_options(1));
	struct ringpool_job closer = {0};

	ends = socket_pair();
	for (int i = 0; i < STEPS; i++)
		ringpool_prep_sleep(jobs[i], AN_HOUR);
	ringpool_prep_recv(jobs[step], ends.near, &byte, 1, 0);
	require_eq(submit(pool), 0);
	ringpool_prep_close(&closer, ends.near);
	require_eq(ringpool_run(pool, &closer), 0);
	for (int i = 0; i < STEPS; i++)
		require_probe(&steps[i], RINGPOOL_CANCELLED, -ECANCELED);
	pool_finish(pool);
}

TEST(its_close_cancels_other_jobs_only_when_its_turn_comes)
{
	struct ringpool *pool = pool_from(homes_options(1));
	struct probe bystander = {0};

	prep_exchange();
	ringpool_prep_poll(&bystander.job, ends.near, POLLPRI);
	require_eq(ringpool_submit(pool, &bystander.job, probe_done), 0);
	require_eq(submit(pool), 0);
	home_barrier(pool, 1);
	require_eq(bystander.calls, 0);
	write_all(ends.far, "x", 1);
	require_exchanged();
	require_probe(&bystander, RINGPOOL_CANCELLED, -ECANCELED);
	pool_finish(pool);
}

static void *submit_in_thread(void *pool)
{
	require_eq(submit(pool), 0);
	return NULL;
}

TEST_EACH(under_each_policy_it_is_one_job, kind, RINGPOOL_CUSTOM)
{
	struct ringpool_options options = sized_options(RINGPOOL_IO_CREW, 1, 1);
	struct full_pool full;

	options.io.policy.kind = (uint32_t)kind;
	full_pool_start(&full, RINGPOOL_IO_CREW, options);
	prep_exchange();
	if (kind == RINGPOOL_REJECT || kind == RINGPOOL_BACKOFF) {
		require_eq(submit(full.pool), -EAGAIN);
		require_eq(ringpool_cancel(&full.queued[0]), 0);
		require_end(&full.queued[0], RINGPOOL_CANCELLED, -ECANCELED);
	}
	if (kind != RINGPOOL_DISCARD)
		write_all(ends.far, "x", 1);

	const pthread_t thread = thread_start(submit_in_thread, full.pool);
	if (kind == RINGPOOL_BLOCK) {
		AWAIT(crew_stats(full.pool, RINGPOOL_IO_CREW).blocked == 1);
		gate_open(&full.gate);
	}
	thread_join(thread);
	if (kind == RINGPOOL_CALLER_RUNS)
		require_eq(fcntl(ends.near, F_GETFD), -1);
	if (kind == RINGPOOL_DISCARD_OLDEST)
		require_end(&full.queued[0], RINGPOOL_DISCARDED, -ENOBUFS);
	require_eq(crew_stats(full.pool, RINGPOOL_IO_CREW).saturated, 1);
	full_pool_finish(&full);

	if (kind != RINGPOOL_DISCARD) {
		require_exchanged();
		return;
	}
	for (int i = 0; i < STEPS - 1; i++)
		require_probe(&steps[i], RINGPOOL_DISCARDED, -ENOBUFS);
	require_probe(&steps[STEPS - 1], RINGPOOL_RAN, 0);
}

TEST(as_the_oldest_it_is_discarded_whole_and_still_closes)
{
	struct ringpool_options options = sized_options(RINGPOOL_IO_CREW, 1, 1);
	struct ringpool_job others[2] = {0};
	struct gate gate;

	options.io.policy.kind = RINGPOOL_DISCARD_OLDEST;

	struct ringpool *pool = pool_from(options);
	gate_init(&gate);
	submit_gated(pool, RINGPOOL_IO_CREW, &gate, &others[0], 1);
	AWAIT(crew_stats(pool, RINGPOOL_IO_CREW).running == 1);
	prep_exchange();
	require_eq(submit(pool), 0);
	submit_gated(pool, RINGPOOL_IO_CREW, &gate, &others[1], 1);
	for (int i = 0; i < STEPS - 1; i++)
		require_probe(&steps[i], RINGPOOL_DISCARDED, -ENOBUFS);
	require_probe(&steps[STEPS - 1], RINGPOOL_RAN, 0);
	gate_open(&gate);
	pool_finish(pool);
}

static void ignore_bytes(struct ringpool_job *job UNUSED, void *buffer UNUSED, size_t len UNUSED)
{
}

TEST(one_bad_step_refuses_them_all)
{
	struct ringpool *pool = pool_default();
	struct ringpool_job *const twice[] = {jobs[0], jobs[1], jobs[0]};
	struct ringpool_job *const with_null[] = {jobs[0], NULL};

	prep_exchange();
	require_eq(ringpool_submit_sequence(pool, jobs, 0, step_done), -EINVAL);
	require_eq(ringpool_submit_sequence(pool, NULL, 1, step_done), -EINVAL);
	require_eq(ringpool_submit_sequence(pool, with_null, 2, step_done), -EINVAL);
	require_eq(ringpool_submit_sequence(pool, twice, 3, step_done), -EBUSY);
	ringpool_prep_task(jobs[2], empty_task, NULL);
	require_eq(submit(pool), -EINVAL);
	ringpool_prep_recv_stream(jobs[2], ends.near, ignore_bytes);
	require_eq(submit(pool), -EINVAL);
	require_eq(crew_stats(pool, RINGPOOL_IO_CREW).accepted, 0);

	ringpool_prep_nop(jobs[2]);
	require_eq(submit(pool), 0);
	write_all(ends.far, "x", 1);
	require_exchanged();
	pool_finish(pool);
}
