/* A pool in a process that is short of something. */
#include "harness.h"

#include <sched.h>
#include <sys/resource.h>

TEST(an_unprivileged_user_needs_nothing_more)
{
	struct load load;

	drop_privileges();
	load_start(&load, pool_from(homes_options(4)));
	load_finish(&load);
}

static const struct shortage {
	int resource;
	rlim_t limit;
	int error;
	const char *name;
} shortages[] = {
	{RLIMIT_NOFILE, 3, EMFILE, "RLIMIT_NOFILE"},
	{RLIMIT_NPROC, 1, EAGAIN, "RLIMIT_NPROC"},
	{RLIMIT_AS, 1, ENOMEM, "memory"}, /* last, since a sanitizer dies of it */
};

TEST_EACH(create_names_the_limit, i, LENGTH(shortages) - SANITIZED)
{
	const struct shortage *shortage = &shortages[i];
	struct ringpool *pool;

	drop_privileges();

	const int descriptors = open_descriptors();
	const rlim_t usual = set_limit(shortage->resource, shortage->limit);
	const int err = ringpool_create(&pool, NULL);

	set_limit(shortage->resource, usual);
	require_eq(err, -shortage->error);
	require_text(ringpool_last_error(), shortage->name);
	require_eq(open_descriptors(), descriptors);
}

TEST_EACH(the_core_carries_on_at_a_limit_and_the_crews_grow_after_it, i,
	  LENGTH(shortages) - SANITIZED)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 4, 100);
	struct ringpool_job jobs[4] = {0};
	struct probe far = {0};
	struct gate gate;

	drop_privileges();
	gate_init(&gate);
	options.io.max_workers = 2;

	struct ringpool *pool = pool_from(options);
	const rlim_t usual = set_limit(shortages[i].resource, shortages[i].limit);

	submit_gated(pool, RINGPOOL_TASK_CREW, &gate, jobs, LENGTH(jobs));
	ringpool_prep_nop(&far.job);
	require_eq(ringpool_submit_to(pool, 2, &far.job, probe_done), 0);
	AWAIT(crew_stats(pool, RINGPOOL_TASK_CREW).start_failures &&
	      crew_stats(pool, RINGPOOL_IO_CREW).start_failures && gate.arrived == 1);
	home_barrier(pool, 1);

	set_limit(shortages[i].resource, usual);
	require_probe(&far, RINGPOOL_RAN, 0);
	AWAIT(gate.arrived == LENGTH(jobs));
	gate_open(&gate);
	pool_finish(pool);
}

/* The kernel's own threads count against the limit too. */
TEST(blocking_io_waits_for_a_kernel_thread)
{
	struct ringpool_job job = {0};

	drop_privileges();

	struct ringpool *pool = pool_default();
	const int file = scratch_file();
	const rlim_t usual = set_limit(RLIMIT_NPROC, 1);

	ringpool_prep_fsync(&job, file);
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	ringpool_wait(&job, RINGPOOL_MS(300));
	set_limit(RLIMIT_NPROC, usual);
	require_end(&job, RINGPOOL_RAN, 0);
	pool_finish(pool);
}

/* Whether rings are charged to the limit depends on the kernel. */
TEST(without_lockable_memory_create_works_or_names_the_limit)
{
	struct ringpool *pool;
	struct load load;

	drop_privileges();
	set_limit(RLIMIT_MEMLOCK, 0);

	const int err = ringpool_create(&pool, NULL);

	if (err) {
		require_eq(err, -ENOMEM);
		require_text(ringpool_last_error(), "RLIMIT_MEMLOCK");
	} else {
		load_start(&load, pool);
		load_finish(&load);
	}
}

static void take_item(struct ringpool_job *job, void *bytes, size_t size)
{
	memcpy((char *)job->data + job->transferred - size, bytes, size);
}

TEST(streams_and_zero_copy_work_when_lockable_memory_has_run_out)
{
	static char received[100000];
	struct ringpool_job send = {.flags = RINGPOOL_WAITALL}, stream = {.data = received};
	char *bytes = random_bytes(sizeof(received));
	const struct pair pair = tcp_pair();

	drop_privileges();

	struct ringpool *pool = pool_default();

	set_limit(RLIMIT_MEMLOCK, 0);
	ringpool_prep_recv_stream(&stream, pair.near, take_item);
	require_eq(ringpool_submit(pool, &stream, NULL), 0);
	ringpool_prep_send_zc(&send, pair.far, bytes, sizeof(received), 0);
	require_eq(ringpool_run(pool, &send), sizeof(received));
	close(pair.far);
	require_end(&stream, RINGPOOL_RAN, 0);
	require(memcmp(received, bytes, sizeof(received)) == 0);
	free(bytes);
	pool_finish(pool);
}

TEST(one_cpu_is_enough)
{
	struct load load;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	require_eq(sched_setaffinity(0, sizeof(one), &one), 0);
	require_eq(usable_cpus(), 1);
	load_start(&load, pool_from(homes_options(4)));
	for (int i = 0; i < 20; i++)
		load_await_progress(&load);
	load_finish(&load);
}
