/* Which driver a pool gets, and how it says so. */
#include "harness.h"
#include "seccomp.h"

#include <ringpool/uring.h>

#include <liburing.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>

static struct ringpool_options with_driver(enum ringpool_driver driver)
{
	struct ringpool_options options = default_options();

	options.driver = driver;
	return options;
}

static void set_variable(const char *value)
{
	require_eq(value ? setenv("RINGPOOL_DRIVER", value, 1) : unsetenv("RINGPOOL_DRIVER"), 0);
}

/* Checks every way to ask, puts the pool under load, and finishes it. */
static void require_driver(struct ringpool *pool, enum ringpool_driver driver, const char *reason)
{
	const char *const name = driver == RINGPOOL_DRIVER_URING ? "uring" : "epoll";
	const int report = scratch_file();
	char line[160], *metrics;
	struct load load;

	require_eq(ringpool_get_driver(pool), driver);
	ck_assert_str_eq(ringpool_driver_name(driver), name);
	ck_assert_str_eq(ringpool_get_driver_reason(pool), reason);

	require_eq(ringpool_report(pool, report), 0);
	(void)snprintf(line, sizeof(line), "\n  driver: %s (%s)\n", name, reason);
	require_text(file_text(report), line);
	close(report);

	require(ringpool_format_metrics(&pool, 1, &metrics) > 0);
	(void)snprintf(line, sizeof(line),
		       "\nringpool_driver_info{pool=\"ringpool\",driver=\"%s\",reason=\"%s\"} 1\n",
		       name, reason);
	require_text(metrics, line);
	free(metrics);

	load_start(&load, pool);
	load_finish(&load);
}

TEST_EACH(io_uring_is_the_default, i, 3 * on_uring())
{
	set_variable((const char *[]){NULL, "", "Auto"}[i]);
	require_driver(pool_default(), RINGPOOL_DRIVER_URING, "the default");
}

static const char *const spellings[][3] = {{"epoll", "EPOLL", "ePoll"},
					   {"uring", "URING", "Uring"}};

TEST_EACH(the_variable_names_one_in_any_case, i, LENGTH(spellings[0]))
{
	const bool uring = on_uring();

	set_variable(spellings[uring][i]);
	require_driver(pool_default(), uring ? RINGPOOL_DRIVER_URING : RINGPOOL_DRIVER_EPOLL,
		       "set by RINGPOOL_DRIVER");
}

TEST_EACH(the_option_goes_before_the_variable, unknown, 2)
{
	const bool uring = on_uring();
	const enum ringpool_driver driver = uring ? RINGPOOL_DRIVER_URING : RINGPOOL_DRIVER_EPOLL;

	set_variable(unknown ? "kqueue" : spellings[!uring][0]);
	require_driver(pool_from(with_driver(driver)), driver, "set in the options");
}

static const struct {
	const char *value, *shown;
} unknown[] = {
	{"kqueue", "\"kqueue\""},
	{"io_uring", "\"io_uring\""},
	{"epol", "\"epol\""},
	{"epoll ", "\"epoll \""},
	{"epoll\r", "\"epoll\\x0d\""},
	{"\033[2J%s\"", "\"\\x1b[2J%s\\x22\""},
	{"0123456789012345678901234567890123456789", "\"01234567890123456789012345678901...\""},
};

TEST_EACH(an_unknown_name_is_refused_in_words, i, LENGTH(unknown))
{
	struct ringpool *pool;

	set_variable(unknown[i].value);
	require_eq(ringpool_create(&pool, NULL), -EINVAL);
	require(!pool);
	require_text(ringpool_last_error(), "RINGPOOL_DRIVER");
	require_text(ringpool_last_error(), unknown[i].shown);
	require_text(ringpool_last_error(), "uring, epoll");
}

TEST(an_unknown_option_is_refused_and_a_known_one_is_fixed)
{
	struct ringpool_options options = with_driver(RINGPOOL_DRIVER_EPOLL + 1);
	struct ringpool *pool;

	require_eq(ringpool_create(&pool, &options), -EINVAL);
	require_text(ringpool_last_error(), "driver");
	require(!ringpool_driver_name(options.driver));
	require_eq(ringpool_get_driver(NULL), RINGPOOL_DRIVER_AUTO);
	ck_assert_str_eq(ringpool_get_driver_reason(NULL), "");

	pool = pool_default();
	require_eq(ringpool_get_options(pool, &options), 0);
	require_eq(ringpool_reconfigure(pool, &options), 0);
	options.driver = ringpool_get_driver(pool);
	require_eq(ringpool_reconfigure(pool, &options), 0);
	options.driver = on_uring() ? RINGPOOL_DRIVER_EPOLL : RINGPOOL_DRIVER_URING;
	require_eq(ringpool_reconfigure(pool, &options), -EINVAL);
	require_text(ringpool_last_error(), "driver is fixed");
	pool_finish(pool);
}

/* ---- Where io_uring is forbidden ---- */

#define FORBIDDEN "io_uring is forbidden: EPERM"
#define MISSING "io_uring is missing or too old"

static const struct refusal {
	uint32_t call, kernel_says;
	const char *reason; /* to fall back; NULL for a shortage */
	int create_says;    /* when it does not */
	const char *words[2];
} refusals[] = {
	{SYS_io_uring_setup, EPERM, FORBIDDEN, EPERM, {"seccomp", "io_uring_disabled"}},
	{SYS_io_uring_setup,
	 EACCES,
	 "io_uring is forbidden: EACCES",
	 EACCES,
	 {"forbidden", "epoll"}},
	{SYS_io_uring_setup, ENOSYS, MISSING, ENOSYS, {"io_uring", "6.1"}},
	{SYS_io_uring_setup, EINVAL, MISSING, ENOSYS, {"io_uring", "6.1"}},
	{SYS_io_uring_setup, EOPNOTSUPP, MISSING, EOPNOTSUPP, {"io_uring", "6.1"}},
	{SYS_io_uring_setup, ENOMEM, NULL, ENOMEM, {"memory", "RLIMIT_MEMLOCK"}},
	{SYS_io_uring_setup, EMFILE, NULL, EMFILE, {"descriptors", "RLIMIT_NOFILE"}},
	{SYS_io_uring_register, EPERM, FORBIDDEN, EPERM, {"seccomp", "io_uring_register"}},
	{SYS_io_uring_enter, EPERM, FORBIDDEN, EPERM, {"seccomp", "io_uring_enter"}},
	{SYS_io_uring_enter, ENOSYS, MISSING, ENOSYS, {"seccomp", "io_uring"}},
};

static void require_refused(const struct refusal *refusal, enum ringpool_driver driver)
{
	const struct ringpool_options options = with_driver(driver);
	const int descriptors = open_descriptors();
	struct ringpool *pool;

	require_eq(ringpool_create(&pool, &options), -refusal->create_says);
	require_text(ringpool_last_error(), refusal->words[0]);
	require_text(ringpool_last_error(), refusal->words[1]);
	require_eq(open_descriptors(), descriptors);
	AWAIT(threads_named("ringpool-") == 0);
}

TEST_EACH(a_refused_ring_is_explained_and_leaves_nothing_behind, i, on_uring() * LENGTH(refusals))
{
	require(forbid_call(refusals[i].call, SECCOMP_RET_ERRNO | refusals[i].kernel_says));
	require_refused(&refusals[i], RINGPOOL_DRIVER_AUTO);
	set_variable(NULL);
	require_refused(&refusals[i], RINGPOOL_DRIVER_URING);
}

TEST_EACH(a_refused_ring_falls_back_silently_but_not_for_a_shortage, i,
	  on_uring() * LENGTH(refusals))
{
	const int printed = scratch_file();

	set_variable(NULL);
	require(forbid_call(refusals[i].call, SECCOMP_RET_ERRNO | refusals[i].kernel_says));
	if (!refusals[i].reason) {
		require_refused(&refusals[i], RINGPOOL_DRIVER_AUTO);
		return;
	}
	require(dup2(printed, STDOUT_FILENO) >= 0 && dup2(printed, STDERR_FILENO) >= 0);

	struct ringpool *const pool = pool_default();

	ck_assert_str_eq(ringpool_last_error(), "");
	require_driver(pool, RINGPOOL_DRIVER_EPOLL, refusals[i].reason);
	ck_assert_str_eq(file_text(printed), "");
}

TEST_EACH(the_choice_is_made_once, run UNUSED, on_uring())
{
	set_variable(NULL);

	struct ringpool *const before = pool_from(sized_options(RINGPOOL_IO_CREW, 4, 100));

	set_variable("epoll");

	struct ringpool *const after = pool_default();

	home_barrier(before, 4);
	require_driver(before, RINGPOOL_DRIVER_URING, "the default");
	require_driver(after, RINGPOOL_DRIVER_EPOLL, "set by RINGPOOL_DRIVER");
}

static void write_to_a_terminal(struct ringpool *pool)
{
	const struct pair terminal = terminal_pair();
	struct ringpool_job job = {0};

	ringpool_prep_write(&job, terminal.near, "x", 1, -1);
	require_eq(ringpool_run(pool, &job), terminal.near < 0 ? -EBADF : 1);
}

/* A task has a driver of its own, and under io_uring so has the helper that writes to a terminal.
 */
TEST_EACH(epoll_makes_no_io_uring_call_under_a_filter_that_kills, by_option, 2)
{
	struct load load;

	require(forbid_io_uring(SECCOMP_RET_KILL_PROCESS));
	set_variable(by_option ? NULL : "epoll");

	struct ringpool *const pool =
		pool_from(with_driver(by_option ? RINGPOOL_DRIVER_EPOLL : RINGPOOL_DRIVER_AUTO));

	write_to_a_terminal(pool);
	in_task(pool, write_to_a_terminal);
	load_start(&load, pool);
	load_finish(&load);
}

TEST(that_filter_kills_a_pool_that_tries_io_uring)
{
	const pid_t child = fork();
	int status;

	if (child == 0) {
		require_eq(setrlimit(RLIMIT_CORE, &(struct rlimit){0}), 0);
		require(forbid_io_uring(SECCOMP_RET_KILL_PROCESS));
		set_variable(NULL);
		pool_default();
		_exit(0);
	}
	require_eq(waitpid(child, &status, 0), child);
	require(WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS);
}

static void submit_raw_request(struct ringpool *pool)
{
	struct probe raw = {.job.group = group_new()}, plain = {0};
	struct ringpool_job *const both[] = {&plain.job, &raw.job};
	struct io_uring_sqe sqe = {0};

	io_uring_prep_nop(&sqe);
	ringpool_prep_sqe(&raw.job, &sqe);
	ringpool_prep_nop(&plain.job);
	require_eq(ringpool_submit(pool, &raw.job, probe_done), -EOPNOTSUPP);
	require_eq(ringpool_submit_to(pool, 1, &raw.job, probe_done), -EOPNOTSUPP);
	require_eq(ringpool_submit_sequence(pool, both, 2, probe_done), -EOPNOTSUPP);
	if (!ringpool_in_callback())
		require_eq(ringpool_run(pool, &raw.job), -EOPNOTSUPP);
	require_eq(ringpool_group_destroy(raw.job.group), 0);
	require_eq(ringpool_cancel(&plain.job), -ENOENT);
	require_eq(raw.calls + plain.calls, 0);
}

TEST(epoll_refuses_a_raw_request_from_any_thread)
{
	struct ringpool *const pool = pool_from(with_driver(RINGPOOL_DRIVER_EPOLL));

	submit_raw_request(pool);
	in_task(pool, submit_raw_request);
	in_callback(pool, 1, submit_raw_request);
	pool_finish(pool);
}
