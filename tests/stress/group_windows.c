/* A group, while a thread of the host's stands still on its way to taking a member out. */
#include "points.h"

static struct stage {
	struct full_pool full;
	struct ringpool_group *group;
	struct ringpool_inbox *inbox;
	struct probe leaver;
	struct ringpool_job stayer;
	int answer;
} stage;

/* The crew's one worker is busy, so a job that follows stays in the queue. */
static void set_stage(enum ringpool_crew crew)
{
	stage = (struct stage){.group = group_new()};
	stage.full.pool = pool_from(sized_options(crew, 1, 2));
	gate_init(&stage.full.gate);
	submit_gated(stage.full.pool, crew, &stage.full.gate, &stage.full.running, 1);
	AWAIT(crew_stats(stage.full.pool, crew).running == 1);
	stage.leaver.job.group = stage.stayer.group = stage.group;
}

static void clear_stage(void)
{
	full_pool_finish(&stage.full);
	close(stage.full.gate.fd);
	if (stage.group)
		require_eq(ringpool_group_destroy(stage.group), 0);
	if (stage.inbox)
		require_eq(ringpool_inbox_destroy(stage.inbox), 0);
}

static void queue_a_future(enum ringpool_crew crew)
{
	submit_gated(stage.full.pool, crew, &stage.full.gate, &stage.leaver.job, 1);
}

static void cancel_the_future(void)
{
	require_eq(ringpool_cancel(&stage.leaver.job), 0);
}

static void queue_a_task(void)
{
	queue_a_future(RINGPOOL_TASK_CREW);
}

static void hold(void)
{
	require_eq(ringpool_group_hold(stage.group, 1), 0);
}

static void release(void)
{
	require_eq(ringpool_group_release(stage.group), 0);
}

static void fill_the_inbox(void)
{
	require_eq(ringpool_inbox_create(&stage.inbox), 0);
	stage.leaver.job.inbox = stage.inbox;
	ringpool_prep_nop(&stage.leaver.job);
	require_eq(ringpool_submit(stage.full.pool, &stage.leaver.job, probe_done), 0);
	home_barrier(stage.full.pool, 1);
}

static void drain_the_inbox(void)
{
	require_eq(ringpool_inbox_drain(stage.inbox, 1), 1);
}

static const struct way {
	void (*join)(void);
	void (*leave)(void);
} ways[] = {{hold, release}, {fill_the_inbox, drain_the_inbox}, {queue_a_task, cancel_the_future}},
  *way;

static void wait_for_the_stayer(void)
{
	require_eq(ringpool_group_wait(stage.group, RINGPOOL_FOREVER), 0);
	require_eq(ringpool_wait(&stage.stayer, 0), 0);
}

static void wait_across_a_late_count(void)
{
	struct host leaver, waiter;

	set_stage(RINGPOOL_TASK_CREW);
	way->join();
	host_run_to_point(&leaver, way->leave, NULL);
	submit_gated(stage.full.pool, RINGPOOL_IO_CREW, &stage.full.gate, &stage.stayer, 1);
	host_start(&waiter, wait_for_the_stayer);
	host_await_rest(&waiter);
	go_on();
	host_join(&leaver);
	pause_ns(LULL);
	gate_open(&stage.full.gate);
	host_join(&waiter);
	clear_stage();
}

TEST_EACH(a_wait_does_not_end_because_the_group_was_empty_before_it_began, i, LENGTH(ways))
{
	way = &ways[i];
	at_every_point(wait_across_a_late_count);
}

static bool by_destroy;

static void ask_whether_it_is_empty(void)
{
	stage.answer = by_destroy ? ringpool_group_destroy(stage.group)
				  : ringpool_group_wait(stage.group, 0);
	if (stage.answer)
		require_eq(stage.answer, by_destroy ? -EBUSY : -ETIMEDOUT);
	else
		require_eq(ringpool_wait(&stage.leaver.job, 0), 0);
}

static void ask_while_the_last_future_leaves(void)
{
	struct host canceller, asker;

	set_stage(RINGPOOL_TASK_CREW);
	queue_a_task();
	host_run_to_point(&canceller, cancel_the_future, NULL);
	host_start(&asker, ask_whether_it_is_empty);
	host_await_rest(&asker);
	go_on();
	host_join(&canceller);
	host_join(&asker);
	if (by_destroy && !stage.answer)
		stage.group = NULL;
	require_end(&stage.leaver.job, RINGPOOL_CANCELLED, -ECANCELED);
	clear_stage();
}

TEST_EACH(a_group_is_empty_only_once_its_futures_are_complete, destroys, 2)
{
	by_destroy = destroys;
	at_every_point(ask_while_the_last_future_leaves);
}

static void send_a_member_during_a_cancel(void)
{
	struct host canceller;

	set_stage(RINGPOOL_IO_CREW);
	queue_a_future(RINGPOOL_IO_CREW);
	host_run_to_point(&canceller, cancel_the_future, NULL);
	ringpool_prep_nop(&stage.stayer);
	require_eq(ringpool_submit_to(stage.full.pool, 1, &stage.stayer, NULL), 0);
	require_end(&stage.stayer, RINGPOOL_RAN, 0);
	go_on();
	host_join(&canceller);
	require_end(&stage.leaver.job, RINGPOOL_CANCELLED, -ECANCELED);
	clear_stage();
}

TEST(a_nop_runs_while_another_member_of_its_group_is_being_cancelled)
{
	at_every_point(send_a_member_during_a_cancel);
}
