#include "tasks/help.h"

#include "os/stack.h"
#include "tasks/run_queue.h"
#include "tasks/task.h"

/* A task that runs inside another gets a quarter of the thread's stack, and at least this much. */
#define LEAST_STACK (32 << 10)
#define OWN_FRAMES (8 << 10) /* between the check and the task, with a sanitizer too */

static THREAD_LOCAL struct {
	bool measured;
	uintptr_t low, share;
} own_stack;

void help_measure_stack(size_t size)
{
	const struct stack_bounds bounds = stack_bounds();

	own_stack.measured = true;
	own_stack.low = bounds.low;
	own_stack.share = max_u64((size ? size : bounds.size) / 4, LEAST_STACK) + OWN_FRAMES;
}

/* On a stack that is not the thread's own, such as a coroutine's, only the depth counts. */
ALWAYS_INLINE bool help_may_nest(void)
{
	if (!self.task)
		return true;
	if (unlikely(!own_stack.measured))
		help_measure_stack(0);
	return self.task->depth < RINGPOOL_MAX_NESTING &&
	       (uintptr_t)__builtin_frame_address(0) - own_stack.low >= own_stack.share;
}

/* The crew that this list belongs to, if the caller runs one of its tasks. Such a crew is alive. */
static struct crew *own_crew_of(const struct job_queue *list)
{
	for (const struct frame *frame = list ? self.task : NULL; frame; frame = frame->outer) {
		const struct run_queue *const queue = run_queue_of(frame->crew);

		if ((uintptr_t)list - (uintptr_t)queue->lanes < sizeof(queue->lanes))
			return pool_check(frame->crew->pool) ? NULL : frame->crew;
	}
	return NULL;
}

/* The caller then calls crew_summon(), as in crew_unlock_queue(). */
static ALWAYS_INLINE enum unqueued take_from_lane(struct job_queue *list, struct job *job)
{
	if (!lock_take_or_skip(&list->lock))
		return QUEUE_BUSY;

	const enum unqueued result = job_queue_remove(list, job, &job);

	lock_release(&list->lock);
	return result;
}

static ALWAYS_INLINE void carry_on(struct helping *helping, struct crew *crew, struct job *job,
				   enum unqueued result)
{
	run_queue_summon(crew);
	if (result == UNQUEUED)
		task_run_here(crew, &(struct work){.job = job});
	else if (result == QUEUE_BUSY)
		back_off(&helping->round);
}

ALWAYS_INLINE int help_with_job(struct helping *helping, struct job *job, uint32_t state)
{
	struct job_queue *const list = load_acquire(&job->queue);
	struct crew *const crew = own_crew_of(list);

	if (!crew)
		return HELP_NOTHING;
	/* Whoever cancelled it will end it. */
	if (unlikely(!helping->may_nest))
		return state & JOB_CANCEL ? HELP_NOTHING : -EDEADLK;
	carry_on(helping, crew, job, take_from_lane(list, job));
	return 0;
}

void help_join_group(struct helping *helping, struct ringpool_group *group)
{
	struct members *const members = &group->members[RINGPOOL_TASK_CREW];

	helping->cursor.role = MEMBER_CURSOR;
	atomic_fetch_add(&group->helpers, 1);
	lock_take(&members->lock);
	list_prepend(&members->list, &helping->cursor.link);
	lock_release(&members->lock);
}

/* Each call looks at one member. The group's lock keeps it from ending until it is the caller's. */
int help_with_group(struct helping *helping, struct ringpool_group *group)
{
	struct members *const members = &group->members[RINGPOOL_TASK_CREW];
	enum unqueued result = NOT_QUEUED;

	lock_take(&members->lock);
	struct member *const member = members_peek(members, &helping->cursor);
	struct job *const job = member && member->role == MEMBER_JOB
					? container_of(member, struct job, member)
					: NULL;
	struct job_queue *const list = job ? load_acquire(&job->queue) : NULL;
	struct crew *const crew = job ? own_crew_of(list) : NULL;
	const bool too_deep = crew && !helping->may_nest && !job_or_group_is_cancelled(job);

	helping->met_others |= member && !(job && self_seat_in(job_crew(job)));
	if (crew && helping->may_nest)
		result = take_from_lane(list, job);
	if (member && result != QUEUE_BUSY)
		members_pass(members, &helping->cursor, member);
	lock_release(&members->lock);

	if (crew)
		carry_on(helping, crew, job, result);
	if (too_deep)
		return -EDEADLK;
	return member ? 0 : HELP_NOTHING;
}

void help_leave_group(struct helping *helping, struct ringpool_group *group)
{
	struct members *const members = &group->members[RINGPOOL_TASK_CREW];

	lock_take(&members->lock);
	list_remove(&helping->cursor.link);
	lock_release(&members->lock);
	atomic_fetch_sub(&group->helpers, 1);
}
