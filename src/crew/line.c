#include "crew/line.h"

#include "crew/admission.h"
#include "crew/interrupt.h"

/* A thread that keeps getting notes has other things to do, and hands over to the supervisor. */
#define MOST_ROUNDS 4

/* Waking a submitter for each free place costs more than a short task. So with a long queue it
 * sleeps on, although its job has entered. The benchmark's row "tasks-1us" shows the worth. */
#define LONG_QUEUE 256
#define LONGEST_DEFERRED_WAKE (2 * MILLISECOND)

struct blocked_submit {
	struct blocked_member in_group; /* its latch opens with the answer */
	const struct arrival *arrival;
	struct list link;
	int result;

	/* the line's lock */
	bool in_line;
	enum job_class rank; /* whose list it is in */
	uint64_t ticket;
};

static bool has_place(const struct blocked_submit *blocked)
{
	return blocked->rank != CLASS_BACKGROUND;
}

static void link_blocked(struct crew *crew, struct blocked_submit *blocked, enum job_class rank)
{
	struct line *const line = &crew->line;

	lock_assert_held(&line->lock);
	blocked->in_line = true;
	blocked->rank = rank;
	blocked->ticket = line->tickets++;
	if (has_place(blocked))
		places_force(crew);
	list_append(&line->blocked[rank], &blocked->link);
	atomic_fetch_add(&line->lengths, UINT64_C(1) << rank * LINE_BITS);
}

static void unlink_blocked(struct line *line, struct blocked_submit *blocked)
{
	lock_assert_held(&line->lock);
	list_remove(&blocked->link);
	blocked->in_line = false;
	atomic_fetch_sub(&line->lengths, UINT64_C(1) << blocked->rank * LINE_BITS);
}

static struct blocked_submit *first_of(const struct line *line, enum job_class rank)
{
	lock_assert_held(&line->lock);
	return list_is_empty(&line->blocked[rank])
		       ? NULL
		       : container_of(line->blocked[rank].next, struct blocked_submit, link);
}

/* For one that has left the line and will not enter. */
static void give_up_place(struct crew *crew, const struct blocked_submit *blocked)
{
	if (has_place(blocked))
		crew_return_place(crew, blocked->arrival->work.job);
	else
		places_offer(crew);
}

static void answer(struct blocked_submit *blocked, int result)
{
	blocked->result = result;
	latch_raise(&blocked->in_group.latch, LATCH_OPEN);
}

/* Under the lock the length and the places agree. Without it, this is a hint. */
static bool has_room_for_first(const struct crew *crew)
{
	const uint32_t length = line_places(&crew->line);

	return length && places_free(crew) + length > 0;
}

/* A hint, which may be too hopeful. */
static bool has_quota_for_first(const struct crew *crew, enum job_class rank)
{
	return line_count(&crew->line, rank) &&
	       (quota_left(crew, rank) > 0 || atomic_load(&crew->quotas.background_behind_keys));
}

/* Unlinks the first of a class, if it gets a part of that class's quota. */
static struct blocked_submit *first_with_quota(struct crew *crew, enum job_class rank)
{
	struct blocked_submit *const first = first_of(&crew->line, rank);

	if (!first || !quota_take(crew, first->arrival->work.job))
		return NULL;
	unlink_blocked(&crew->line, first);
	return first;
}

static struct blocked_submit *first_with_room(struct crew *crew)
{
	struct blocked_submit *const urgent = first_of(&crew->line, CLASS_URGENT);
	struct blocked_submit *first = first_of(&crew->line, CLASS_ORDINARY);

	if (!first || (urgent && urgent->ticket < first->ticket))
		first = urgent;
	if (!first || !has_room_for_first(crew))
		return NULL;
	unlink_blocked(&crew->line, first);
	return first;
}

/* If a thread of the host's has the lock, it will look for room when it lets go. */
static struct blocked_submit *next_to_enter(struct crew *crew)
{
	struct line *const line = &crew->line;
	struct blocked_submit *first;

	if (!atomic_load(&line->lengths) || !lock_take_or_skip(&line->lock))
		return NULL;
	while ((first = first_with_quota(crew, CLASS_BACKGROUND)))
		link_blocked(crew, first, CLASS_ORDINARY);
	first = first_with_room(crew);
	if (!first && (first = first_with_quota(crew, CLASS_URGENT)))
		places_return_quietly(crew); /* it needs no other */
	lock_release(&line->lock);
	return first;
}

void line_serve(struct crew *crew)
{
	struct line *const line = &crew->line;

	if (thread_is_hosts()) {
		pool_call_supervisor(crew->pool);
		return;
	}
	if (atomic_fetch_add(&line->notes, 1))
		return;
	for (uint32_t round = 0, notes = 1, read = 0; round < MOST_ROUNDS; round++) {
		for (struct blocked_submit *first; (first = next_to_enter(crew));)
			answer(first, admit_with_place(crew, first->arrival));
		rooms_offer(crew, notes - read);
		read = notes;
		if (atomic_compare_exchange_strong(&line->notes, &notes, 0))
			return;
	}
	atomic_store(&line->notes, 0);
	pool_call_supervisor(crew->pool);
}

bool line_dismiss(struct crew *crew)
{
	struct line *const line = &crew->line;
	struct list refused;

	if (!lock_take_or_skip(&line->lock))
		return false;
	list_init(&refused);
	for (enum job_class rank = 0; rank < CLASSES; rank++) {
		list_for_each (link, &line->blocked[rank]) {
			struct blocked_submit *const blocked =
				container_of(link, struct blocked_submit, link);

			blocked->result = arrival_refusal(pool_phase(crew->pool), blocked->arrival);
			if (blocked->result) {
				unlink_blocked(line, blocked);
				list_append(&refused, link);
			}
		}
	}
	lock_release(&line->lock);
	for (struct list *link; (link = list_pop(&refused));) {
		struct blocked_submit *const blocked =
			container_of(link, struct blocked_submit, link);

		give_up_place(crew, blocked);
		answer(blocked, blocked->result);
	}
	return true;
}

static bool is_half_drained(const struct crew *crew)
{
	return places_free(crew) >= load_relaxed(&crew->limits.queue_limit) / 2;
}

ALWAYS_INLINE void line_wake_if_drained(struct crew *crew, bool idle)
{
	if (unlikely(atomic_load(&crew->line.drained) & EVENT_SLEEPER) &&
	    (idle || is_half_drained(crew)))
		event_notify(&crew->line.drained);
}

/* Until half of the queue has drained, or a worker has run out of work. */
static void sleep_until_drained(struct crew *crew, uint64_t deadline)
{
	const uint32_t seen = atomic_fetch_or(&crew->line.drained, EVENT_SLEEPER) | EVENT_SLEEPER;

	if (!is_half_drained(crew))
		futex_wait(&crew->line.drained, seen,
			   min_u64(deadline, deadline_after(LONGEST_DEFERRED_WAKE)));
}

/* Join, then count. Pairs with return-then-look in places_offer(). */
static void line_join(struct crew *crew, struct blocked_submit *blocked)
{
	struct line *const line = &crew->line;

	lock_take(&line->lock);
	link_blocked(crew, blocked, job_class(blocked->arrival->work.job));
	self_count(crew, COUNT_BLOCKED);
	lock_release(&line->lock);
	if (has_room_for_first(crew) || has_quota_for_first(crew, CLASS_URGENT) ||
	    has_quota_for_first(crew, CLASS_BACKGROUND))
		line_serve(crew);
}

/* False if it is too late, and an answer is on its way. */
static bool line_leave(struct crew *crew, struct blocked_submit *blocked)
{
	lock_take(&crew->line.lock);
	const bool leaves = blocked->in_line;

	if (leaves)
		unlink_blocked(&crew->line, blocked);
	lock_release(&crew->line.lock);
	if (leaves)
		give_up_place(crew, blocked);
	else
		line_serve(crew);
	return leaves;
}

static bool is_answered_or_cancelled(struct waiter *waiter, uint32_t seen)
{
	(void)waiter;
	return seen & (LATCH_OPEN | LATCH_CANCEL);
}

/* The refusal is looked up first: once in line, the job may be admitted, run and freed. */
static int stand_in_line(struct crew *crew, struct blocked_submit *blocked, uint64_t deadline)
{
	_Atomic uint32_t *const latch = &blocked->in_group.latch;
	const enum phase phase = pool_phase(crew->pool);
	const bool defers_wake = crew->type->defers_wakes &&
				 job_class(blocked->arrival->work.job) == CLASS_ORDINARY &&
				 load_relaxed(&crew->limits.queue_limit) >= LONG_QUEUE;
	int err = arrival_refusal(phase, blocked->arrival);

	if (err)
		return err;
	line_join(crew, blocked);
	if (pool_phase(crew->pool) != phase) {
		/* Only accepted work can be sure that there still is a supervisor. */
		if (!blocked->arrival->inside && line_leave(crew, blocked))
			return -ESHUTDOWN;
		pool_ask_for_sweep(crew->pool);
	} else if (defers_wake) {
		sleep_until_drained(crew, deadline);
	}

	err = waiter_wait(&(struct waiter){latch, deadline}, is_answered_or_cancelled,
			  waiter_sleep);
	if (!(atomic_load(latch) & LATCH_OPEN) && line_leave(crew, blocked))
		return err ? err : -ECANCELED;
	latch_wait(latch);
	return blocked->result == -EBUSY ? admit_with_place(crew, blocked->arrival)
					 : blocked->result;
}

/* The job is not live yet, so the stop of a task that runs it must come by way of the latch. */
static int stand_unless_interrupted(struct crew *crew, struct blocked_submit *blocked,
				    uint64_t deadline)
{
	const struct job *const job = blocked->arrival->work.job;

	if (!job || !job->is.interruptible)
		return stand_in_line(crew, blocked, deadline);

	const uint64_t stops_at = self.task->job->deadline;

	interrupt_show_latch(&blocked->in_group.latch);

	const int err = stand_in_line(crew, blocked, min_u64(deadline, stops_at));

	interrupt_show_latch(NULL);
	return err == -ETIMEDOUT && stops_at < deadline ? -ECANCELED : err;
}

int line_wait(struct crew *crew, const struct arrival *arrival, uint64_t deadline)
{
	struct blocked_submit blocked = {.in_group.member.role = MEMBER_BLOCKED,
					 .arrival = arrival};
	const struct job *const job = arrival->work.job;
	struct ringpool_group *const group = job && !kind_of(job)->must_run ? job->pub.group : NULL;

	if (!group)
		return stand_unless_interrupted(crew, &blocked, deadline);

	struct members *const members = &group->members[RINGPOOL_TASK_CREW];

	group_ref(group);
	members_add(members, &blocked.in_group.member);

	const int err = stand_unless_interrupted(crew, &blocked, deadline);

	lock_take(&members->lock);
	members_remove(members, &blocked.in_group.member);
	lock_release(&members->lock);
	group_unref(group);
	return err;
}
