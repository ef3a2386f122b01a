#include "tasks/help.h"

#include "os/stack.h"
#include "tasks/run_queue.h"
#include "tasks/task.h"

/* A task that runs inside another gets a quarter of the thread's stack, and at least this much. */
#define LEAST_STACK (32 << 10)
#define OWN_FRAMES (8 << 10) /* between the check and the task, with a sanitizer too */

/* The pause between two looks doubles from the first to the last. A large group's is longer, so
 * that walking it takes a small part of the time. */
#define FIRST_PAUSE (100 * MICROSECOND)
#define LAST_PAUSE (10 * MILLISECOND)
#define PAUSE_FOR_EACH_MEMBER (2 * MICROSECOND)

#define CHECK_FOR_CYCLE_EVERY (100 * MILLISECOND)

/* What the caller has found where a job waits. */
struct find {
	enum {
		FOUND_NOT_QUEUED,
		FOUND_TAKEN,   /* `task` is the caller's to run: the job, or its key's holder */
		FOUND_BUSY,    /* it is on its way, or a thread of the host's has the lock */
		FOUND_LATER,   /* it waits for its time, or for a holder that is running */
		FOUND_BLOCKED, /* the caller may not nest, or has the key */
	} what;
	struct job *task;
	uint64_t key; /* with FOUND_LATER, or 0 */
};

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

bool help_holds_key(const struct crew *crew, uint64_t key)
{
	for (const struct frame *frame = self.task; frame; frame = frame->outer)
		if (frame->crew == crew && frame->job && frame->job->pub.key == key)
			return true;
	return false;
}

/* The crew that this list belongs to, if the caller runs one of its tasks. Such a crew is alive. */
static struct crew *own_crew_of(const struct job_queue *list)
{
	for (const struct frame *frame = list ? self.task : NULL; frame; frame = frame->outer) {
		const struct run_queue *const queue = run_queue_of(frame->crew);

		if ((uintptr_t)list - (uintptr_t)queue < sizeof(*queue))
			return pool_check(frame->crew->pool) ? NULL : frame->crew;
	}
	return NULL;
}

/* The caller then calls run_queue_summon(), as in crew_unlock_queue(). */
static ALWAYS_INLINE struct find take_ready(struct job_queue *list, struct job *job)
{
	if (!lock_take_or_skip(&list->lock))
		return (struct find){.what = FOUND_BUSY};

	const enum unqueued result = job_queue_remove(list, job, &job);

	lock_release(&list->lock);
	if (result == UNQUEUED)
		return (struct find){.what = FOUND_TAKEN, .task = job};
	return (struct find){.what = result == QUEUE_BUSY ? FOUND_BUSY : FOUND_NOT_QUEUED};
}

/* The shard's lock keeps the holder from ending. */
static struct find take_holder(struct run_queue *queue, const struct key_shard *shard, uint64_t key)
{
	struct job *const holder = key_table_holder(&shard->table, key);

	if (!holder) /* the job has yet to be put into the table */
		return (struct find){.what = FOUND_BUSY};
	if (help_holds_key(&queue->crew, key))
		return (struct find){.what = FOUND_BLOCKED};

	struct job_queue *const list = load_acquire(&holder->queue);
	const struct find find = list && run_queue_list_is_ready(queue, list)
					 ? take_ready(list, holder)
					 : (struct find){.what = FOUND_NOT_QUEUED};

	return find.what == FOUND_NOT_QUEUED ? (struct find){.what = FOUND_LATER, .key = key}
					     : find;
}

static struct find take_for(const struct helping *helping, struct run_queue *queue,
			    struct job_queue *list, struct job *job)
{
	struct key_shard *const shard = keys_shard_with(&queue->keys, list);
	struct find find = {.what = FOUND_BUSY};

	if (list == &queue->timetable)
		return (struct find){.what = FOUND_LATER};
	if (!helping->may_nest)
		return (struct find){.what = FOUND_BLOCKED};
	if (!shard)
		return take_ready(list, job);
	if (lock_take_or_skip(&list->lock)) {
		job_queue_gather(list);
		if (load_acquire(&job->queue) == list && job->link.prev)
			find = take_holder(queue, shard, job->pub.key);
		lock_release(&list->lock);
	}
	return find;
}

/* A background task needs no worker of its own then, and makes room for one that does. */
static ALWAYS_INLINE void run_inside(struct crew *crew, struct job *job)
{
	if (unlikely(job->is.quota == QUOTA_BACKGROUND))
		quota_return(crew, job);
	task_run_here(crew, &(struct work){.job = job});
}

static void carry_on(struct helping *helping, struct crew *crew, struct find find)
{
	run_queue_summon(crew);
	if (find.what == FOUND_TAKEN) {
		helping->pause = 0;
		run_inside(crew, find.task);
	} else if (find.what == FOUND_BUSY) {
		back_off(&helping->round);
	}
}

/* Of several keys, each gets the same chance to be followed. `time` was before the find. */
static void look_again_later(struct helping *helping, const struct crew *crew, uint64_t key,
			     uint64_t time)
{
	helping->looks_again = true;
	helping->met_others |= !key;
	if (key && crew == self.task->crew && key_hash(key, time) % ++helping->keys == 0) {
		helping->wait.key = key;
		helping->wait.key_seen_at = time;
	}
}

static void begin_look(struct helping *helping)
{
	helping->looks_again = helping->look_is_due = false;
	helping->members = helping->keys = 0;
	helping->wait.key = 0;
}

/* Only a task behind a key needs the time. */
static uint64_t time_before_find(struct crew *crew, struct job_queue *list)
{
	return keys_shard_with(&run_queue_of(crew)->keys, list) ? clock_now() : 0;
}

ALWAYS_INLINE bool help_at_once(struct job *job)
{
	struct job_queue *const list = load_acquire(&job->queue);
	struct crew *const crew = own_crew_of(list);

	if (!crew || !run_queue_list_is_ready(run_queue_of(crew), list))
		return false;

	const bool taken = take_ready(list, job).what == FOUND_TAKEN;

	run_queue_summon(crew);
	if (taken)
		run_inside(crew, job);
	return taken;
}

int help_with_job(struct helping *helping, struct job *job, uint32_t state)
{
	struct job_queue *const list = load_acquire(&job->queue);
	struct crew *const crew = own_crew_of(list);

	begin_look(helping);
	if (state & JOB_SCHEDULED)
		look_again_later(helping, NULL, 0, 0);
	if (!crew)
		return HELP_NOTHING;

	const uint64_t time = time_before_find(crew, list);
	const struct find find = take_for(helping, run_queue_of(crew), list, job);

	carry_on(helping, crew, find);
	if (find.what != FOUND_LATER && find.what != FOUND_BLOCKED)
		return 0;
	if (state & JOB_CANCEL)
		return HELP_NOTHING; /* whoever cancelled it will end it */
	look_again_later(helping, crew, find.key, time);
	return find.what == FOUND_BLOCKED ? -EDEADLK : HELP_NOTHING;
}

void help_join_group(struct helping *helping, struct ringpool_group *group)
{
	struct members *const members = &group->members[RINGPOOL_TASK_CREW];

	helping->cursor.role = MEMBER_CURSOR;
	atomic_fetch_add(&group->helping, 1);
	lock_take(&members->lock);
	list_prepend(&members->list, &helping->cursor.link);
	lock_release(&members->lock);
}

/* Each call looks at one member. The group's lock keeps it from ending until it is the caller's. */
int help_with_group(struct helping *helping, struct ringpool_group *group)
{
	struct members *const members = &group->members[RINGPOOL_TASK_CREW];
	struct find find = {.what = FOUND_NOT_QUEUED};

	lock_take(&members->lock);
	if (unlikely(helping->look_is_due)) {
		list_remove(&helping->cursor.link);
		list_prepend(&members->list, &helping->cursor.link);
		begin_look(helping);
	}

	struct member *const member = members_peek(members, &helping->cursor);
	struct job *const job = member && member->role == MEMBER_JOB
					? container_of(member, struct job, member)
					: NULL;
	struct job_queue *const list = job ? load_acquire(&job->queue) : NULL;
	struct crew *const crew = job ? own_crew_of(list) : NULL;

	helping->met_others |= member && !(job && self_seat_in(job_crew(job)));
	if (job && unlikely(job->kind == KIND_SCHEDULED))
		look_again_later(helping, NULL, 0, 0);
	if (crew) {
		const uint64_t time = time_before_find(crew, list);

		find = take_for(helping, run_queue_of(crew), list, job);
		if (find.what == FOUND_LATER)
			look_again_later(helping, crew, find.key, time);
	}

	const bool blocked = find.what == FOUND_BLOCKED && !job_or_group_is_cancelled(job);

	if (member && find.what != FOUND_BUSY && (find.what != FOUND_TAKEN || find.task == job)) {
		members_pass(members, &helping->cursor, member);
		helping->members += find.what != FOUND_TAKEN;
	}
	lock_release(&members->lock);

	if (crew)
		carry_on(helping, crew, find);
	if (blocked)
		return -EDEADLK;
	return member ? 0 : HELP_NOTHING;
}

void help_leave_group(struct helping *helping, struct ringpool_group *group)
{
	struct members *const members = &group->members[RINGPOOL_TASK_CREW];

	lock_take(&members->lock);
	list_remove(&helping->cursor.link);
	lock_release(&members->lock);
	atomic_fetch_sub(&group->helping, 1);
}

/* NEVER if there is nothing to look for. */
static uint64_t next_look(struct helping *helping)
{
	if (!helping->looks_again)
		return NEVER;
	if (!helping->look_at) {
		helping->pause = min_u64(max_u64(2 * helping->pause, FIRST_PAUSE), LAST_PAUSE);
		helping->look_at =
			deadline_after(helping->pause + helping->members * PAUSE_FOR_EACH_MEMBER);
	}
	return helping->look_at;
}

static bool is_time_to_check(struct helping *helping)
{
	const uint64_t now = clock_now();

	if (now < max_u64(helping->check_at, helping->wait.since + CHECK_FOR_CYCLE_EVERY))
		return false;
	helping->check_at = now + CHECK_FOR_CYCLE_EVERY;
	return true;
}

int help_sleep(struct helping *helping, struct waiter *waiter, uint32_t seen)
{
	struct run_queue *const queue = run_queue_of(self.task->crew);
	struct task_wait *const wait = &helping->wait;
	const bool registers = seen & EVENT_SLEEPER; /* otherwise it only announces the sleep */

	if (registers)
		cycles_register(&queue->waits, wait, waiter, seen);

	const bool deadlocked = registers && wait->key && is_time_to_check(helping) &&
				cycles_break(&queue->waits, wait);

	if (!deadlocked && event_sleep(waiter->event, seen, next_look(helping))) {
		helping->look_at = 0;
		helping->look_is_due = true;
	}
	if (registers)
		cycles_unregister(&queue->waits, wait);
	return deadlocked ? -EDEADLK : 0;
}
