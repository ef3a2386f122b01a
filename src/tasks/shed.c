#include "tasks/shed.h"

#include "crew/complete.h"
#include "tasks/run_queue.h"

/* In targets. */
#define INTERVAL 20
#define SHED_AFTER 2
#define CALM_PACE 5 /* between two looks at a queue that is short */

#define QUICKEST_PACE (100 * MICROSECOND)
#define SHED_BATCH 256 /* for each time that a lane's lock is taken */

/* What a look at the lanes has found. */
struct survey {
	uint64_t oldest; /* when the oldest task that is left was queued, or NEVER */
	bool has_more;   /* to shed at once */
	bool incomplete; /* a thread of the host's had a lane */
};

/* Push, then look. Pairs with stop-then-look in look_at_queue(). It rings even if someone has asked
 * already, unless the supervisor has answered: that one may have lost its CPU. */
ALWAYS_INLINE void shed_watch(struct run_queue *queue)
{
	if (unlikely(!atomic_load(&queue->shedder.watched)))
		pool_call_supervisor(queue->crew.pool);
}

bool shed_instead(struct crew *tasks, const struct job *job)
{
	if (likely(!load_relaxed(&tasks->overloaded)))
		return false;

	const uint64_t target = load_relaxed(&tasks->limits.target_wait_ns);

	if (!target || clock_now() < job->task.queued_at + SHED_AFTER * target)
		return false;
	self_count(tasks, COUNT_SHED);
	return true;
}

static bool is_sheddable(const struct job *job)
{
	return job->is.sheddable;
}

/* Sheds the lane's tasks that were queued by `cutoff`. */
static void survey_lane(struct crew *tasks, struct job_queue *list, uint64_t cutoff,
			struct survey *survey)
{
	struct list late;
	struct job *job;
	unsigned count = 0;

	if (job_queue_is_empty(list))
		return;
	if (!lock_take_or_skip(&list->lock)) {
		survey->incomplete = true;
		return;
	}
	list_init(&late);
	while ((job = job_queue_find(list, CLASS_ORDINARY, is_sheddable)) &&
	       job->task.queued_at <= cutoff && count++ < SHED_BATCH) {
		job_queue_unlink(list, job);
		list_append(&late, &job->link);
	}
	if (job)
		survey->oldest = min_u64(survey->oldest, job->task.queued_at);
	survey->has_more |= count > SHED_BATCH;
	crew_unlock_queue(tasks, list);
	while ((job = job_pop(&late))) {
		const enum ringpool_outcome stop = job_stop_reason(job);

		if (!stop)
			self_count(tasks, COUNT_SHED);
		job_drop(job, stop ? stop : RINGPOOL_DISCARDED);
	}
}

static struct survey survey_lanes(struct run_queue *queue, uint64_t cutoff)
{
	struct survey survey = {.oldest = NEVER};

	stripe_set_for_each (number, &queue->crew.pool->used_stripes)
		survey_lane(&queue->crew, &queue->lanes[number].jobs, cutoff, &survey);
	return survey;
}

static void set_overloaded(struct run_queue *queue, bool overloaded, uint64_t now)
{
	queue->shedder.changed_at = now;
	atomic_store(&queue->crew.overloaded, overloaded);
	run_queue_summon(&queue->crew); /* growth depends on it */
}

/* Each of these three returns when to look again. */
static uint64_t keep_short(struct run_queue *queue, uint64_t now)
{
	struct shedder *const shedder = &queue->shedder;
	const uint64_t longest = SHED_AFTER * shedder->target;
	const struct survey survey = survey_lanes(queue, sub_or_zero(now, longest));
	const uint64_t shed = crew_count(&queue->crew, COUNT_SHED);

	if (shed != shedder->shed)
		shedder->changed_at = now;
	shedder->shed = shed;
	if (now - shedder->changed_at >= INTERVAL * shedder->target)
		set_overloaded(queue, false, now);
	if (survey.has_more)
		return now;
	return max_u64(min_u64(survey.oldest, now) + longest,
		       now + max_u64(shedder->target / 4, QUICKEST_PACE));
}

/* Unless the oldest task was already past the target at the last look, the queue may have been
 * short since, for as long as that task was not. */
static uint64_t watch_for_standing_queue(struct run_queue *queue, uint64_t oldest, uint64_t now)
{
	struct shedder *const shedder = &queue->shedder;
	const uint64_t short_until = time_add(oldest, shedder->target);

	if (short_until > shedder->looked_at)
		shedder->changed_at = min_u64(short_until, now);
	if (short_until >= now)
		return now + max_u64(CALM_PACE * shedder->target, QUICKEST_PACE);
	if (now - shedder->changed_at < INTERVAL * shedder->target)
		return now + max_u64(shedder->target / 2, QUICKEST_PACE);
	set_overloaded(queue, true, now);
	return now;
}

static uint64_t look_at_queue(struct run_queue *queue, uint64_t now)
{
	struct shedder *const shedder = &queue->shedder;

	if (load_relaxed(&queue->crew.overloaded))
		return keep_short(queue, now);

	struct survey survey = survey_lanes(queue, 0);

	if (survey.oldest == NEVER && !survey.incomplete) {
		/* Stop watching, then look. Pairs with push-then-look in shed_watch(). */
		atomic_store(&shedder->watched, false);
		race_point();
		survey = survey_lanes(queue, 0);
		if (survey.oldest == NEVER && !survey.incomplete)
			return NEVER;
		atomic_store(&shedder->watched, true);
	}
	return watch_for_standing_queue(queue, survey.oldest, now);
}

/* Any call may be a submitter's. The first look waits, so that tasks which come and go call the
 * supervisor only once in that time. */
uint64_t shed_supervise(struct run_queue *queue)
{
	struct shedder *const shedder = &queue->shedder;
	const uint64_t target = atomic_load(&queue->crew.limits.target_wait_ns);

	if (!target && !shedder->target)
		return NEVER;

	const uint64_t now = clock_now();

	if (target != shedder->target) {
		shedder->target = target;
		shedder->next_at = NEVER;
		set_overloaded(queue, false, now);
	}
	if (!target)
		return NEVER;
	if (shedder->next_at == NEVER) {
		atomic_store(&shedder->watched, true);
		shedder->looked_at = 0;
		shedder->next_at = now + max_u64(CALM_PACE * target, QUICKEST_PACE);
	} else if (now >= shedder->next_at) {
		shedder->next_at = look_at_queue(queue, now);
		shedder->looked_at = now;
	}
	return shedder->next_at;
}
