#include "crew/complete.h"

#include "crew/admission.h"
#include "crew/callback.h"
#include "crew/homes.h"
#include "crew/take.h"
#include "job/group.h"
#include "job/inbox.h"

#define ABANDON_BATCH 256

static const int64_t result_of[] = {
	[RINGPOOL_CANCELLED] = -ECANCELED,
	[RINGPOOL_EXPIRED] = -ETIMEDOUT,
	[RINGPOOL_DISCARDED] = -ENOBUFS,
};

static inline void record_outcome(struct job *job, struct tally *tally,
				  enum ringpool_outcome outcome, int64_t result)
{
	job_mark(job, JOB_ENDED);
	happens_after(job);
	if (unlikely(job->is.nudged))
		mailbox_forget_nudge(&job_home(job)->mailbox, job);
	job->pub.outcome = outcome;
	job->pub.result = outcome == RINGPOOL_RAN ? result : result_of[outcome];
	if (!job->is.started)
		tally_add(tally, COUNT_SKIPPED, 1);
	else if (unlikely(job->since))
		stopwatch_end_run(tally, job->since);
	CREW_PROBE(complete, job->crew, job, outcome, job->pub.result);
	tally_add(tally, (enum count)outcome, 1);
	if (unlikely(job->is.awaited))
		latch_open(job->on_end);
}

/* A task's place may go back on any tally, so it goes on the caller's own. A home's is its load. */
static inline void give_back_place(const struct job *job, struct tally *tally)
{
	struct crew *const crew = job->crew;

	if (job_is_task(job) && job->place == &crew->shared.places)
		crew_give_back(crew, &tally->places);
	else if (job->place)
		crew_give_back(crew, job->place);
}

/* Whoever sees a job complete must find it finished too, and whoever finds the pool idle must see
 * all its jobs complete. So the count comes first, and an idle pool waits out the publishing. */
static void begin_publishing(struct crew *crew, struct tally *tally)
{
	tally_add(tally, COUNT_PUBLISHING, 1);
	tally_add(tally, COUNT_FINISHED, 1);
	race_point();
	/* The pool's own workers give this hint when they run out of work. */
	if (!self.seat || self.seat->crew->commons != crew->commons)
		commons_hint_idle(crew->commons);
}

static void end_publishing(struct crew *crew, struct tally *tally)
{
	happens_before(crew->commons);
	tally_add(tally, COUNT_PUBLISHING, -1);
}

static void hand_over(struct job *job, struct tally *tally)
{
	struct crew *const crew = job->crew;

	if (job->done && !job->pub.inbox) {
		if (job_home(job))
			mailbox_post(&job_home(job)->mailbox, job);
		else
			post_to_any_home(crew->commons->io, job,
					 self.seat ? self.seat->number - 1 : 0);
		return;
	}
	give_back_place(job, tally);
	begin_publishing(crew, tally);
	if (job->done)
		inbox_post(job->pub.inbox, job);
	else if (job->pub.group)
		group_leave(job->pub.group, job);
	else
		job_let_go(job);
	end_publishing(crew, tally);
}

void job_end(struct job *job, enum ringpool_outcome outcome, int64_t result)
{
	struct tally *const tally = self_tally(job->crew);

	record_outcome(job, tally, outcome, result);
	hand_over(job, tally);
}

/* Returns the job's group, for the caller to leave. */
static inline struct ringpool_group *invoke_callback(struct job *job)
{
	struct ringpool_group *const group = job->pub.group;
	ringpool_done_fn *const done = job->done;
	const int64_t result = job->pub.result;

	if (group)
		group_begin_callback(group, job);
	job_let_go(job);
	done(&job->pub, result);
	return group;
}

void job_call_back(struct job *job)
{
	struct crew *const crew = job->crew;
	struct seat *const home = self_seat();
	struct tally *const tally = self_tally(crew);

	if (job_is_owed(job))
		atomic_fetch_sub(&job_home(job)->owed, 1);
	give_back_place(job, tally);

	self.free_pass = !job_is_task(job);
	callback_begin(home, job->pub.label);
	struct ringpool_group *const group = invoke_callback(job);

	callback_end(home);
	self.free_pass = false;

	if (group) {
		begin_publishing(crew, tally);
		group_end_callback(group);
		end_publishing(crew, tally);
	} else {
		happens_before(crew->commons);
		tally_add(tally, COUNT_FINISHED, 1);
	}
}

void job_end_at_home(struct job *job, enum ringpool_outcome outcome, int64_t result)
{
	struct tally *const tally = self_tally(job->crew);

	record_outcome(job, tally, outcome, result);
	if (likely(job->done && !job->pub.inbox))
		job_call_back(job);
	else
		hand_over(job, tally);
}

/* A sequence completes in order and may hold a close, so it goes through a worker all the same. */
void job_drop(struct job *job, enum ringpool_outcome outcome)
{
	if (!job->next && !job_must_run(job)) {
		job_end(job, outcome, 0);
		return;
	}

	struct seat *const home = first_home(job->crew);

	for (struct job *member = job; member; member = member->next) {
		const bool in_time =
			outcome == RINGPOOL_EXPIRED && !deadline_passed(member->deadline);

		if (!job_must_run(member))
			member->is.stop = in_time ? RINGPOOL_CANCELLED : outcome;
	}
	mailbox_post(&home->mailbox, job);
}

void cell_finish(struct crew *crew)
{
	struct tally *const tally = self_tally(crew);

	begin_publishing(crew, tally);
	end_publishing(crew, tally);
}

bool abandon_cells(struct crew *tasks)
{
	void (*const on_abandon)(void (*)(void *), void *) = tasks->commons->options.on_abandon;
	struct cell cell;
	bool cancelled;

	for (unsigned i = 0; i < ABANDON_BATCH; i++) {
		if (!crew_take_abandoned(tasks, &cell, &cancelled))
			return false;
		if (cancelled) {
			CREW_PROBE(complete, tasks, NULL, RINGPOOL_CANCELLED, -ECANCELED);
			tally_add(&tasks->shared, COUNT_SKIPPED, 1);
			tally_add(&tasks->shared, COUNT_CANCELLED, 1);
		}
		crew_give_back(tasks, cancelled ? &tasks->shared.places : &tasks->discards);
		if (on_abandon) {
			callback_begin(self.seat, NULL);
			on_abandon(cell.fn, cell.arg);
			callback_end(self.seat);
		}
		cell_finish(tasks);
	}
	return true;
}

int ringpool_inbox_drain(struct ringpool_inbox *inbox, unsigned max)
{
	if (!inbox)
		return -EINVAL;
	if (self.must_not_wait)
		return -EDEADLK;

	if (!inbox_begin_drain(inbox))
		return -EBUSY;

	int count = 0;

	self.must_not_wait = self.draining = true;
	for (struct job *job; count < (int)min_u64(max, INT_MAX) && (job = inbox_pop(inbox));
	     count++) {
		struct ringpool_group *const group = invoke_callback(job);

		if (group)
			group_end_callback(group);
	}
	self.must_not_wait = self.draining = false;
	inbox_end_drain(inbox);
	return count;
}
