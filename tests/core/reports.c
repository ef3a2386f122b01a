/* Reports: what they show, their rate limit, and that they are safe while workers are stuck. */
#include "harness.h"

#include <signal.h>

#ifdef __GLIBC__
_Static_assert(HAVE_BACKTRACE, "the build has not found glibc's backtrace()");
#endif

static struct full_pool full;
static struct ringpool_job job;

static const char *report(struct ringpool *pool)
{
	const int fd = scratch_file();

	require_eq(ringpool_report(pool, fd), 0);
	return file_text(fd);
}

TEST(a_report_shows_the_pool_its_crews_and_what_workers_do)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, 2);
	struct ringpool_job polls[3] = {{.label = "first"}};

	options.name = "web";
	options.io.max_workers = 1;
	full_pool_start(&full, RINGPOOL_TASK_CREW, options);
	submit_gated(full.pool, RINGPOOL_IO_CREW, &full.gate, polls, LENGTH(polls));
	AWAIT(strstr(report(full.pool), "in flight: 3 poll; oldest: poll \"first\" for "));

	const char *text = report(full.pool);
	require_text(text, "ringpool \"web\": running\n");
	require_text(text, "tasks: policy reject, growth eager\n");
	require_text(text, "workers 1, busy 1, core 1, max 1, largest 1");
	require_text(text, "running 1 of 1, queued 2 of 2\n");
	require_text(text, "worker 1: task for ");
	ringpool_shutdown(full.pool);
	require_text(report(full.pool), "\"web\": shutting down\n");
	full_pool_finish(&full);
}

TEST_CREWS(a_name_or_a_label_cannot_forge_a_line, crew)
{
	struct ringpool_options options = default_options();

	options.name = job.label = "a\"\nforged\x1b";
	full.pool = pool_from(options);
	gate_init(&full.gate);
	submit_gated(full.pool, crew, &full.gate, &job, 1);
	AWAIT(count_text(report(full.pool), "\"a\\\"\\x0aforged\\x1b\"") == 2);
	require(!strchr(report(full.pool), '\x1b'));
	require_eq(count_text(report(full.pool), "\nforged"), 0);
	full_pool_finish(&full);
}

static void get_stuck(struct ringpool_job *done UNUSED, int64_t result UNUSED)
{
	gate_pass(&full.gate);
}

TEST(a_report_names_a_stuck_callback)
{
	full_pool_start(&full, RINGPOOL_TASK_CREW, sized_options(RINGPOOL_TASK_CREW, 1, 0));
	job.label = "stuck";
	ringpool_prep_nop(&job);
	require_eq(ringpool_submit_to(full.pool, 1, &job, get_stuck), 0);
	AWAIT(full.gate.arrived == 2);

	const char *text = report(full.pool);
	require_text(text, "home 1: callback \"stuck\" for ");
	require_text(text, "not answering");
	full_pool_finish(&full);
}

TEST_EACH(stack_traces_are_opt_in_and_a_report_says_if_there_can_be_none, traced, 2)
{
	const char *const missing = "\n      no stack trace: this C library has no backtrace()\n";
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, 0);

	options.trace_signal = traced ? SIGUSR2 : 0;
	full_pool_start(&full, RINGPOOL_TASK_CREW, options);
	AWAIT(count_text(report(full.pool), "#1 ") == (traced && HAVE_BACKTRACE));
	require_eq(count_text(report(full.pool), missing), traced && !HAVE_BACKTRACE);
	full_pool_finish(&full);
	require_eq(full.running.result, GATE_PASSED);
}

static bool ask_for_a_report(enum ringpool_crew crew UNUSED,
			     const struct ringpool_job *refused UNUSED, void *arg UNUSED)
{
	return true;
}

static void refuse_many(enum ringpool_crew crew, int fd, uint64_t interval_ns)
{
	struct ringpool_options options = sized_options(crew, 1, 0);

	options.on_saturation = ask_for_a_report;
	options.report_fd = fd;
	options.report_interval_ns = interval_ns;
	full_pool_start(&full, crew, options);
	job.label = "unlucky";
	prep_quick(&job, crew);
	for (int i = 0; i < 100000; i++)
		require_eq(ringpool_submit(full.pool, &job, NULL), -EAGAIN);
}

TEST_CREWS(a_flood_of_refusals_gives_one_report, crew)
{
	const int fd = scratch_file();

	refuse_many(crew, fd, AN_HOUR);
	AWAIT(strstr(file_text(fd), "\"unlucky\"\n"));
	full_pool_finish(&full);
	require_eq(count_text(file_text(fd), "saturated: no room for "), 1);
}

static int clogged_socket(void)
{
	const int fd = socket_pair().near;

	while (send(fd, "x", 1, MSG_DONTWAIT) == 1)
		continue;
	return fd;
}

TEST(a_clogged_report_descriptor_holds_up_no_submitter)
{
	refuse_many(RINGPOOL_TASK_CREW, clogged_socket(), 1);
	full_pool_finish(&full);
}

static bool skips_are_reported(struct ringpool *pool, int fd)
{
	ringpool_request_report(pool);
	return strstr(file_text(fd), " reports skipped\n") != NULL;
}

TEST(the_next_report_says_that_some_were_skipped)
{
	struct ringpool_options options = default_options();

	options.report_fd = scratch_file();
	options.report_interval_ns = RINGPOOL_MS(50);
	struct ringpool *pool = pool_from(options);

	AWAIT(skips_are_reported(pool, options.report_fd));
	pool_finish(pool);
}

TEST(a_report_that_cannot_be_written_gives_the_reason)
{
	struct ringpool *pool = pool_default();
	const struct pair ends = pipe_pair();

	close(ends.near);
	require(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
	require_eq(ringpool_report(pool, ends.far), -EPIPE);
	require_eq(ringpool_report(pool, -1), -EBADF);
	require_eq(ringpool_report(pool, clogged_socket()), -ETIMEDOUT);
	pool_finish(pool);
}
