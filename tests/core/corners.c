/* Where two mechanisms meet. */
#include "faults.h"
#include "harness.h"

#include <fcntl.h>

#include <sys/socket.h>

static struct ringpool *shared_pool;

TEST(cancelling_queued_io_leaves_the_homes_evenly_loaded)
{
	struct ringpool_options options = homes_options(2);
	struct probe probes[8] = {0};
	struct probe victim = {0};
	struct gate first, second;
	int at_first_home = 0;

	options.io.max_inflight = 4;
	options.io.queue_limit = 1;
	gate_init(&first);
	gate_init(&second);

	struct ringpool *const pool = pool_from(options);
	struct ringpool_job fillers[8] = {0};

	submit_gated(pool, RINGPOOL_IO_CREW, &first, fillers, LENGTH(fillers));
	AWAIT(crew_stats(pool, RINGPOOL_IO_CREW).running == LENGTH(fillers));
	for (int i = 0; i < 50; i++) {
		victim = (struct probe){0};
		ringpool_prep_nop(&victim.job);
		require_eq(ringpool_submit(pool, &victim.job, probe_done), 0);
		require_eq(ringpool_cancel(&victim.job), 0);
		require_probe(&victim, RINGPOOL_CANCELLED, -ECANCELED);
	}
	gate_open(&first);
	pool_settle(pool);

	for (int i = 0; i < LENGTH(probes); i++) {
		prep_gated(&probes[i].job, RINGPOOL_IO_CREW, &second);
		require_eq(ringpool_submit_to(pool, RINGPOOL_ANY_HOME, &probes[i].job, probe_done),
			   0);
	}
	gate_open(&second);
	pool_finish(pool);
	for (int i = 0; i < LENGTH(probes); i++)
		at_first_home += probes[i].home == 1;
	require_eq(at_first_home, LENGTH(probes) / 2);
}

static struct probe reply;

static void reply_whatever_happened(struct ringpool_job *job, int64_t result UNUSED)
{
	ringpool_prep_send(&reply.job, *(int *)job->data, "x", 1, 0);
	require_eq(ringpool_submit(shared_pool, &reply.job, probe_done), 0);
}

TEST(a_close_cancels_the_follow_up_of_the_last_job_it_waits_for)
{
	struct pair pair = socket_pair();
	struct ringpool_job receive = {.data = &pair.near};
	struct probe closing = {0};
	char byte;

	shared_pool = pool_from(homes_options(1));
	ringpool_prep_recv(&receive, pair.near, &byte, 1, 0);
	require_eq(ringpool_submit_to(shared_pool, 1, &receive, reply_whatever_happened), 0);
	home_barrier(shared_pool, 1);
	ringpool_prep_close(&closing.job, pair.near);
	require_eq(ringpool_submit_to(shared_pool, 1, &closing.job, probe_done), 0);
	require_probe(&closing, RINGPOOL_RAN, 0);
	require_probe(&reply, RINGPOOL_CANCELLED, -ECANCELED);
	pool_finish(shared_pool);
}

TEST(a_home_that_cannot_start_holds_up_neither_a_timeout_nor_destroy)
{
	struct ringpool_options options = default_options();
	struct ringpool_job future = {.timeout_ns = RINGPOOL_MS(1)};
	struct probe message = {0};

	options.io.max_workers = 2;

	struct ringpool *const pool = pool_from(options);

	forbid_descriptors();
	ringpool_prep_nop(&future);
	ringpool_prep_nop(&message.job);
	require_eq(ringpool_submit_to(pool, 2, &future, NULL), 0);
	require_eq(ringpool_submit_to(pool, 2, &message.job, probe_done), 0);
	require_end(&future, RINGPOOL_EXPIRED, -ETIMEDOUT);
	require_eq(ringpool_destroy(pool, 0), -ETIMEDOUT);
	allow_descriptors();
	require_probe(&message, RINGPOOL_CANCELLED, -ECANCELED);
}

TEST(a_sequence_dropped_from_the_queue_does_not_wait_for_itself)
{
	struct ringpool_job closing = {0};
	struct ringpool_job sync = {0};
	struct ringpool_options options = sized_options(RINGPOOL_IO_CREW, 1, 0);
	struct full_pool full;
	const int fd = scratch_file();

	options.io.policy.kind = RINGPOOL_DISCARD;
	full_pool_start(&full, RINGPOOL_IO_CREW, options);
	ringpool_prep_close(&closing, fd);
	ringpool_prep_fsync(&sync, fd);
	require_eq(ringpool_submit_sequence(full.pool, (struct ringpool_job *[]){&closing, &sync},
					    2, NULL),
		   0);
	require_end(&closing, RINGPOOL_RAN, 0);
	require_end(&sync, RINGPOOL_DISCARDED, -ENOBUFS);
	full_pool_finish(&full);
}

TEST_CREWS(cancelling_a_group_frees_a_submitter_that_is_blocked_with_a_member, crew)
{
	struct ringpool_options options = sized_options(crew, 1, 0);
	struct submitter submitter = {.job.group = group_new()};
	struct full_pool full;

	crew_options(&options, crew)->policy.kind = RINGPOOL_BLOCK;
	full_pool_start(&full, crew, options);
	prep_quick(&submitter.job, crew);
	submitter_start(&submitter, full.pool);
	AWAIT(crew_stats(full.pool, crew).blocked == 1);
	ringpool_group_cancel(submitter.job.group);
	require_eq(submitter_join(&submitter), -ECANCELED);
	require_eq(ringpool_group_destroy(submitter.job.group), 0);
	full_pool_finish(&full);
}

static int64_t nest_for_ever(void *arg)
{
	struct ringpool_job job = {0};

	ringpool_prep_task(&job, nest_for_ever, arg);
	return ringpool_run(shared_pool, &job);
}

TEST(nesting_stops_before_the_smallest_stack_runs_out)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, 1000);

	options.stack_size = 64 << 10;
	shared_pool = pool_from(options);
	require_eq(nest_for_ever(NULL), -EDEADLK);
	pool_finish(shared_pool);
}

/* A ring's poll ends at once on such a socket, although there is no room to write. */
TEST_EACH(a_peer_that_has_stopped_sending_makes_no_job_end_or_spin, polls, 2)
{
	static char bytes[1 << 16];
	struct ringpool *pool = pool_default();
	const struct pair pair = socket_pair();
	struct ringpool_job job = {0};

	require_eq(fcntl(pair.near, F_SETFL, O_NONBLOCK), 0);
	while (write(pair.near, bytes, sizeof(bytes)) > 0)
		continue;
	require_eq(shutdown(pair.far, SHUT_WR), 0);
	if (polls)
		ringpool_prep_poll(&job, pair.near, POLLOUT);
	else
		ringpool_prep_write(&job, pair.near, "x", 1, -1);

	const uint64_t start = now_ns(), enters = fault_calls(FAULT_ENTER);

	require_eq(ringpool_submit(pool, &job, NULL), 0);
	require_eq(ringpool_wait(&job, RINGPOOL_MS(50)), -ETIMEDOUT);
	require((fault_calls(FAULT_ENTER) - enters) * RINGPOOL_MS(1) <
		now_ns() - start + RINGPOOL_MS(50));
	while (recv(pair.far, bytes, sizeof(bytes), MSG_DONTWAIT) > 0)
		continue;
	require_end(&job, RINGPOOL_RAN, polls ? POLLOUT : 1);
	pool_finish(pool);
}
