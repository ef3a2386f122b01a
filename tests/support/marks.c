/* Tasks that record their start, and ways to end and to await jobs. */
#include "marks.h"

static atomic_int turns;

uint32_t class_flag(enum task_class rank)
{
	static const uint32_t flags[CLASSES] = {
		[URGENT] = RINGPOOL_URGENT, [BACKGROUND] = RINGPOOL_BACKGROUND};

	return flags[rank];
}

static int64_t mark_task(void *arg)
{
	struct mark *mark = arg;
	struct gate *gate = mark->gate;

	mark->thread = gettid();
	mark->turn = ++turns;
	if (gate)
		gate_pass(gate);
	return 0;
}

void mark_prep(struct mark *mark, uint32_t flags, uint64_t key)
{
	mark->turn = 0;
	mark->job.flags = flags;
	mark->job.key = key;
	ringpool_prep_task(&mark->job, mark_task, mark);
}

int mark_submit(struct ringpool *pool, struct mark *mark, uint32_t flags, uint64_t key)
{
	mark_prep(mark, flags, key);
	return ringpool_submit(pool, &mark->job, NULL);
}

void marks_submit(struct ringpool *pool, struct mark *marks, int count, uint32_t flags,
		  uint64_t key)
{
	for (int i = 0; i < count; i++)
		require_eq(mark_submit(pool, &marks[i], flags, key), 0);
}

void mark_hold(struct ringpool *pool, struct mark *mark, uint32_t flags, uint64_t key,
	       struct gate *gate)
{
	mark->gate = gate;
	require_eq(mark_submit(pool, mark, flags, key), 0);
	AWAIT(mark->turn != 0);
}

void require_in_order_at(struct mark *marks, int count, const char *file, int line)
{
	for (int i = 0; i < count; i++) {
		require_end_at(&marks[i].job, RINGPOOL_RAN, 0, file, line);
		if (i > 0 && marks[i].turn < marks[i - 1].turn)
			fail_at(file, line, "task %d started before task %d", i, i - 1);
	}
}

void early_end_prep(struct ringpool_job *job, enum early_end how)
{
	if (how == BY_TIMEOUT)
		job->timeout_ns = RINGPOOL_MS(10);
	if (how == BY_GROUP_CANCEL)
		job->group = group_new();
	if (how == BY_SHUTDOWN)
		job->flags |= RINGPOOL_CANCEL_ON_SHUTDOWN;
}

void early_end_cause(struct ringpool *pool, struct ringpool_job *job, enum early_end how)
{
	if (how == BY_CANCEL)
		require_eq(ringpool_cancel(job), 0);
	if (how == BY_GROUP_CANCEL)
		ringpool_group_cancel(job->group);
	if (how == BY_SHUTDOWN)
		ringpool_shutdown(pool);
	if (how == BY_SHUTDOWN_NOW)
		ringpool_shutdown_now(pool);
}

static void leave_group(struct ringpool_job *job)
{
	if (!job->group)
		return;
	require_eq(ringpool_group_wait(job->group, hang_ns()), 0);
	require_eq(ringpool_group_destroy(job->group), 0);
	job->group = NULL;
}

void end_early(struct ringpool *pool, struct ringpool_job *job, enum early_end how)
{
	early_end_cause(pool, job, how);
	if (how == BY_TIMEOUT)
		require_end(job, RINGPOOL_EXPIRED, -ETIMEDOUT);
	else
		require_end(job, RINGPOOL_CANCELLED, -ECANCELED);
	leave_group(job);
	job->timeout_ns = 0;
}

int64_t submit_and_wait(struct ringpool *pool, struct ringpool_job *job, enum wait_way way)
{
	if (way == IN_RUN)
		return ringpool_run(pool, job);
	job->group = way == IN_GROUP_WAIT ? group_new() : NULL;
	require_eq(ringpool_submit(pool, job, NULL), 0);

	const int error = job->group ? ringpool_group_wait(job->group, RINGPOOL_FOREVER)
				     : ringpool_wait(job, RINGPOOL_FOREVER);

	if (error) {
		ringpool_cancel(job);
		require_eq(ringpool_wait(job, RINGPOOL_FOREVER), 0);
	}
	leave_group(job);
	return error ? error : job->result;
}

int64_t exit_task(void *gate)
{
	if (gate)
		gate_pass(gate);
	pthread_exit(NULL);
}

struct ringpool_options brief_policy_options(enum ringpool_crew crew, uint32_t workers,
					     uint32_t queue, enum ringpool_policy_kind kind)
{
	struct ringpool_options options = sized_options(crew, workers, queue);
	struct ringpool_policy *policy = &crew_options(&options, crew)->policy;

	policy->kind = kind;
	policy->timeout_ns = RINGPOOL_MS(1);
	return options;
}

struct ringpool_crew_stats task_stats(struct ringpool *pool)
{
	return crew_stats(pool, RINGPOOL_TASK_CREW);
}
