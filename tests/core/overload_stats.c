/* What the statistics, Prometheus and the report say about shedding, classes, keys and schedules.
 */
#include "marks.h"

#include <stdio.h>

#define LONG_KEY UINT64_C(123456789012)
#define SHORT_KEY UINT64_C(5)

static struct ringpool *pool;
static struct ringpool_options options;
static struct gate gate;
static struct mark holders[2], urgent[2], background[3], longer[5], shorter[2], ordinary;
static struct ringpool_job scheduled[4];

/* Gives each figure a value of its own. */
static void fill_pool(void)
{
	options = sized_options(RINGPOOL_TASK_CREW, 2, 32);
	options.tasks.background_workers = 3;
	pool = pool_from(options);
	gate_init(&gate);
	mark_hold(pool, &holders[0], RINGPOOL_BACKGROUND, LONG_KEY, &gate);
	mark_hold(pool, &holders[1], 0, SHORT_KEY, &gate);
	marks_submit(pool, urgent, LENGTH(urgent), RINGPOOL_URGENT, 0);
	marks_submit(pool, background, LENGTH(background), RINGPOOL_BACKGROUND, 0);
	marks_submit(pool, &ordinary, 1, 0, SHORT_KEY + 1);
	marks_submit(pool, shorter, LENGTH(shorter), RINGPOOL_BACKGROUND, SHORT_KEY);
	marks_submit(pool, longer, LENGTH(longer), RINGPOOL_URGENT, LONG_KEY);
	for (int i = 0; i < LENGTH(scheduled); i++) {
		ringpool_prep_scheduled(&scheduled[i], empty_task, NULL, AN_HOUR, 0);
		require_eq(ringpool_submit(pool, &scheduled[i], NULL), 0);
	}
}

static void require_all_zero(struct ringpool_crew_stats stats)
{
	require(stats.shed == 0 && stats.overloaded == 0 && stats.scheduled == 0);
	require(stats.queued_urgent == 0 && stats.queued_background == 0);
	require(stats.behind_keys == 0 && stats.longest_key == 0 && stats.longest_key_queue == 0);
	require_eq(stats.running_background, 0);
}

static void finish(void)
{
	ringpool_shutdown(pool);
	gate_open(&gate);
	pool_finish(pool);
}

TEST(the_statistics_show_classes_keys_and_schedules)
{
	fill_pool();

	const struct ringpool_crew_stats stats = task_stats(pool);

	require(stats.accepted == 19 && stats.running == 2 && stats.running_background == 1);
	require_eq(stats.queued, 13);
	require_eq(stats.queued_urgent, 2);
	require_eq(stats.queued_background, 3);
	require_eq(stats.behind_keys, 7);
	require(stats.longest_key == LONG_KEY && stats.longest_key_queue == 5);
	require_eq(stats.scheduled, 4);
	require_all_zero(crew_stats(pool, RINGPOOL_IO_CREW));

	ringpool_shutdown(pool);
	gate_open(&gate);
	require_eq(ringpool_await_termination(pool, hang_ns()), 0);
	require_all_zero(task_stats(pool));
	pool_finish(pool);
}

TEST(the_longest_key_changes_as_its_tasks_leave)
{
	fill_pool();
	for (int left = LENGTH(longer) - 1; left >= 0; left--) {
		end_early(pool, &longer[left].job, BY_CANCEL);

		const struct ringpool_crew_stats stats = task_stats(pool);

		require_eq(stats.behind_keys, left + 2);
		require_eq(stats.longest_key_queue, left > 2 ? left : 2);
		require(left == 2 || stats.longest_key == (left > 2 ? LONG_KEY : SHORT_KEY));
	}
	finish();
}

static bool has_metric(const char *name, uint64_t value)
{
	char line[128], *text;

	snprintf(line, sizeof(line), "\n%s{pool=\"ringpool\",crew=\"tasks\"} %" PRIu64 "\n", name,
		 value);
	require(ringpool_format_metrics(&pool, 1, &text) > 0);

	const bool found = strstr(text, line) != NULL;

	snprintf(line, sizeof(line), "# TYPE %s %s\n", name,
		 strstr(name, "_total") ? "counter" : "gauge");
	require_text(text, line);
	free(text);
	return found;
}

TEST(each_figure_is_a_metric_named_for_its_field)
{
	fill_pool();
	require(has_metric("ringpool_queued_urgent", 2));
	require(has_metric("ringpool_queued_background", 3));
	require(has_metric("ringpool_running_background", 1));
	require(has_metric("ringpool_behind_keys", 7));
	require(has_metric("ringpool_longest_key_queue", 5));
	require(has_metric("ringpool_scheduled", 4));
	require(has_metric("ringpool_overloaded", 0));
	require(has_metric("ringpool_shed_total", 0));
	finish();
}

static void shed_one(void)
{
	struct mark victim = {0};

	marks_submit(pool, &victim, 1, 0, 0);
	require_end(&victim.job, RINGPOOL_DISCARDED, -ENOBUFS);
}

static void start_shedding(void)
{
	fill_pool();
	options.tasks.target_wait_ns = RINGPOOL_MS(1);
	require_eq(ringpool_reconfigure(pool, &options), 0);
	for (int i = 0; i < 6; i++)
		shed_one();
}

TEST(the_metrics_show_shedding)
{
	start_shedding();
	require(has_metric("ringpool_shed_total", 6) && has_metric("ringpool_discarded_total", 6));
	AWAIT((shed_one(), has_metric("ringpool_overloaded", 1)));
	finish();
}

static const char *report(void)
{
	const int fd = scratch_file();

	require_eq(ringpool_report(pool, fd), 0);

	const char *text = file_text(fd);

	close(fd);
	return text;
}

TEST(the_report_shows_what_was_shed_the_classes_and_the_longest_key)
{
	start_shedding();

	const char *text = report();

	require_text(text, "shed 6, target wait 1000 us, ");
	require_text(text, "urgent queued 2; background queued 3, running 1 of 3\n");
	require_text(text, "behind keys 7; longest: key 123456789012 with 5\n");
	require_text(text, "scheduled 4\n");
	AWAIT((shed_one(), strstr(report(), " us, overloaded\n")));
	AWAIT(strstr(report(), " us, not overloaded\n"));
	finish();
}

TEST(the_report_leaves_out_what_a_pool_does_not_use)
{
	pool = pool_default();

	const char *text = report();

	require(!strstr(text, "shed ") && !strstr(text, "urgent") && !strstr(text, "background"));
	require(!strstr(text, "keys") && !strstr(text, "scheduled"));
	pool_finish(pool);
}
