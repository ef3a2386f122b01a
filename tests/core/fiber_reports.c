/* What statistics, histograms, the slow-callback hook and reports say of fibers. */
#include "callers.h"

#include <regex.h>
#include <stdio.h>

static struct ringpool *pool;
static struct gate gate;
static struct ringpool_job fiber, inner;

static void start(struct ringpool_options options)
{
	pool = pool_from(options);
	gate_init(&gate);
}

static void finish(void)
{
	gate_open(&gate);
	pool_finish(pool);
}

static void wait_at_gate(void *arg UNUSED)
{
	require_eq(gate_fiber(&gate), GATE_PASSED);
}

static void require_metric(const char *line)
{
	char *text;

	require(ringpool_format_metrics(&pool, 1, &text) > 0);
	require(strstr(text, "# TYPE ringpool_fibers gauge\n"));
	require(strstr(text, line));
	free(text);
}

TEST(the_statistics_count_the_fibers_that_have_started_and_not_ended)
{
	start(homes_options(2));
	submit_gated(pool, RINGPOOL_IO_CREW, &gate, &inner, 1);
	fiber_submit(pool, 1, &fiber, gate_fiber, &gate);
	for (uint32_t home = 1; home <= 2; home++)
		require_eq(ringpool_spawn(pool, home, wait_at_gate, NULL), 0);
	AWAIT(gate.arrived == 3);
	require_eq(io_stats(pool).fibers, 3);
	require(io_stats(pool).running >= 3);
	require_eq(task_stats(pool).fibers, 0);
	require_metric("\nringpool_fibers{pool=\"ringpool\",crew=\"io\"} 3\n");

	require_eq(ringpool_cancel(&fiber), 0);
	require_end(&fiber, RINGPOOL_RAN, -ECANCELED);
	require_eq(io_stats(pool).fibers, 2);
	gate_open(&gate);
	pool_settle(pool);
	require_eq(io_stats(pool).fibers, 0);
	require_metric("\nringpool_fibers{pool=\"ringpool\",crew=\"io\"} 0\n");
	pool_finish(pool);
}

TEST(a_fiber_counts_as_one_job_of_the_io_crew)
{
	atomic_int runs = 0;

	start(homes_options(1));
	fiber_submit(pool, 1, &fiber, count_task, &runs);
	require_eq(ringpool_spawn(pool, RINGPOOL_ANY_HOME, count_call, &runs), 0);
	pool_settle(pool);
	require(io_stats(pool).accepted == 2 && io_stats(pool).ran == 2);
	require_eq(task_stats(pool).accepted, 0);
	finish();
}

static int64_t wait_out_a_latch(void *latch)
{
	return ringpool_group_wait(latch, RINGPOOL_MS(5));
}

TEST(a_fibers_run_time_is_its_whole_life)
{
	struct ringpool_options options = homes_options(1);
	struct ringpool_histogram wait, run;
	const uint64_t began = now_ns();

	options.flags = RINGPOOL_HISTOGRAMS;
	start(options);
	fiber_submit(pool, 1, &fiber, wait_out_a_latch, fiber.data = latch_new());
	require_end(&fiber, RINGPOOL_RAN, -ETIMEDOUT);
	pool_settle(pool);
	require_eq(ringpool_get_histograms(pool, RINGPOOL_IO_CREW, &wait, &run), 0);
	require(wait.count == 1 && run.count == 1);
	require(run.sum_ns >= RINGPOOL_MS(5) && wait.sum_ns + run.sum_ns <= now_ns() - began);
	finish();
}

/* ---- Slow turns ---- */

#define SLOW RINGPOOL_MS(2)

static atomic_int warnings;

static void count_warning(uint32_t home, const char *label, uint64_t held_ns, void *arg UNUSED)
{
	if (strcmp(label, "watched") != 0)
		return;
	require(home == 1 && held_ns >= SLOW && !ringpool_in_fiber());
	warnings++;
}

static void start_watched(ringpool_task_fn *fn)
{
	struct ringpool_options options = homes_options(1);

	options.on_slow_callback = count_warning;
	options.slow_callback_ns = SLOW;
	start(options);
	fiber.label = "watched";
	fiber_submit(pool, 1, &fiber, fn, NULL);
}

static int64_t hold_the_home_three_times(void *arg UNUSED)
{
	for (int turn = 1;; turn++) {
		AWAIT(warnings == turn);
		if (turn == 3)
			return 0;
		require_eq(ringpool_sleep(0), 0);
	}
}

TEST(each_slow_turn_is_reported_once_with_the_fibers_label)
{
	start_watched(hold_the_home_three_times);
	require_end(&fiber, RINGPOOL_RAN, 0);
	finish();
	require_eq(warnings, 3);
}

static int64_t sleep_long(void *arg UNUSED)
{
	return ringpool_sleep(10 * SLOW);
}

/* On a loaded machine any turn may be slow, but not every time. */
static bool sleeps_without_a_warning(void)
{
	warnings = 0;
	start_watched(sleep_long);
	require_end(&fiber, RINGPOOL_RAN, 0);
	finish();
	return warnings == 0;
}

TEST(the_time_that_a_fiber_is_suspended_is_no_slow_turn)
{
	AWAIT(sleeps_without_a_warning());
}

/* ---- Reports ---- */

/* A home that is slow to answer is asked again. */
static const char *report(void)
{
	const char *text;

	for (const uint64_t began = now_ns();;) {
		const int fd = memory_file();

		require_eq(ringpool_report(pool, fd), 0);
		text = file_text(fd);
		close(fd);
		if (!strstr(text, "not answering"))
			return text;
		await_again(began, "every home answers", __FILE__, __LINE__);
	}
}

/* `label` and `state` are extended regular expressions. */
static bool shows_fiber(const char *text, const char *label, const char *state)
{
	char pattern[256];
	regex_t line;

	(void)snprintf(pattern, sizeof(pattern),
		       "^      fiber %s(in \"[^\"]+\" )?for [0-9]+\\.[0-9]{3} s: %s$", label,
		       state);
	require_eq(regcomp(&line, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB), 0);

	const bool found = regexec(&line, text, 0, NULL, 0) == 0;

	regfree(&line);
	return found;
}

static void require_fiber_line(const char *label, const char *state)
{
	const char *text = report();

	if (!shows_fiber(text, label, state))
		fail_at(__FILE__, __LINE__, "no fiber %sthat %s in \"%s\"", label, state, text);
}

enum wait {
	FOR_RECV,
	FOR_TASK,
	FOR_SLEEP,
	FOR_ACQUIRE,
	FOR_A_FUTURE,
	FOR_ANY_FUTURE,
	FOR_A_GROUP,
	WAITS
};

static const char *const states[] = {
	[FOR_RECV] = "waits for recv on descriptor 77",
	[FOR_TASK] = "waits for task",
	[FOR_SLEEP] = "waits for sleep",
	[FOR_ACQUIRE] = "waits for acquire",
	[FOR_A_FUTURE] = "waits for futures",
	[FOR_ANY_FUTURE] = "waits for futures",
	[FOR_A_GROUP] = "waits for a group",
};

static int64_t wait_for(void *what)
{
	static char byte;
	struct ringpool_job *const future = &inner;
	struct ringpool_job job = {0};

	switch ((enum wait)(intptr_t)what) {
	case FOR_RECV:
		return ringpool_recv(77, &byte, 1, RINGPOOL_FOREVER);
	case FOR_TASK:
		return ringpool_call(gate_task, &gate);
	case FOR_SLEEP:
		return ringpool_sleep(AN_HOUR);
	case FOR_ACQUIRE:
		ringpool_prep_acquire(&job, fiber.data = semaphore_new(0), 1);
		return ringpool_run(pool, &job);
	case FOR_A_FUTURE:
		return ringpool_wait(future, RINGPOOL_FOREVER);
	case FOR_ANY_FUTURE:
		return ringpool_wait_any(&future, 1, AN_HOUR);
	default:
		return ringpool_group_wait(inner.group, RINGPOOL_FOREVER);
	}
}

TEST_EACH(a_report_says_what_a_fiber_waits_for, what, WAITS)
{
	require_eq(dup2(socket_pair().near, 77), 77);
	start(homes_options(1));
	inner.group = group_new();
	submit_gated(pool, RINGPOOL_IO_CREW, &gate, &inner, 1);
	fiber.label = "client";
	fiber_submit(pool, 1, &fiber, wait_for, (void *)(intptr_t)what);
	home_barrier(pool, 1);
	require_fiber_line("\"client\" ", states[what]);
	require_eq(ringpool_cancel(&fiber), 0);
	gate_open(&gate);
	pool_settle(pool);
	require(!strstr(report(), "      fiber "));
	pool_finish(pool);
}

static int64_t yield_until_cancelled(void *arg UNUSED)
{
	while (ringpool_sleep(0) == 0)
		continue;
	return 0;
}

TEST(a_report_shows_a_fiber_that_waits_for_its_turn)
{
	start(homes_options(1));
	fiber_submit(pool, 1, &fiber, yield_until_cancelled, NULL);
	AWAIT(shows_fiber(report(), "", "waits for its turn"));
	require_eq(ringpool_cancel(&fiber), 0);
	finish();
}

TEST(a_report_lists_each_fiber_under_its_home_and_a_label_cannot_forge_a_line)
{
	start(homes_options(2));
	fiber.label = "a\"\nforged";
	fiber_submit(pool, 2, &fiber, gate_fiber, &gate);
	require_eq(ringpool_spawn(pool, 1, wait_at_gate, NULL), 0);
	AWAIT(gate.arrived == 2);
	require_fiber_line("", "waits for poll on descriptor [0-9]+");

	const char *text = report(), *second_home = strstr(text, "home 2:");

	require(second_home);
	require_eq(count_text(text, "\n      fiber "), 2);
	require_eq(count_text(second_home, "\n      fiber "), 1);
	require_text(second_home, "\n      fiber \"a\\\"\\x0aforged\" ");
	require(!strstr(text, "\nforged") && !strstr(text, "more fibers"));
	finish();
}

TEST_EACH(a_report_lists_the_oldest_hundred_fibers_and_counts_the_rest, i, COSTLY_FIBERS ? 0 : 2)
{
	static struct ringpool_job fibers[103];
	const int count = i ? LENGTH(fibers) : 100;

	start(homes_options(1));
	for (int n = 0; n < count; n++) {
		fibers[n].label = n < 100 ? "old" : "young";
		fiber_submit(pool, 1, &fibers[n], gate_fiber, &gate);
	}
	AWAIT(gate.arrived == count);

	const char *text = report();

	require_eq(count_text(text, "\n      fiber "), 100);
	require_eq(count_text(text, "\n      fiber \"old\" "), 100);
	require_eq(count_text(text, " more fibers\n"), i);
	require_eq(count_text(text, "\n      and 3 more fibers\n"), i);
	finish();
}

TEST(a_report_names_a_fiber_that_holds_up_its_home)
{
	const int fd = memory_file();

	start(homes_options(1));
	fiber.label = "stuck";
	fiber_submit(pool, 1, &fiber, gate_task, &gate);
	AWAIT(gate.arrived == 1);
	require_eq(ringpool_report(pool, fd), 0);
	require_text(file_text(fd), " \"stuck\" for ");
	require_text(file_text(fd), "not answering");
	finish();
}
