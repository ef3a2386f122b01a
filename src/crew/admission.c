#include "crew/admission.h"

#include "crew/homes.h"

static bool has_room(struct crew *crew)
{
	if (crew->id == RINGPOOL_TASK_CREW && likely(crew_places_at_most(crew) < crew->capacity))
		return true;
	return crew_count_places(crew) < crew->capacity;
}

/* Returns 0, -ESHUTDOWN or -ECANCELED. */
static int refusal(const struct crew *crew, const struct request *request)
{
	const struct job *const job = request->work.job;

	if (phase_refuses(commons_phase(crew->commons), job, request->inside))
		return -ESHUTDOWN;
	return job && job_is_cancelled(job) && !job_must_run(job) ? -ECANCELED : 0;
}

int crew_enqueue(struct crew *crew, const struct request *request)
{
	struct job *const job = request->work.job;

	if (!job && !cells_reserve(&crew->queue.writer))
		return -ENOMEM;

	if (job && job->is.roams && !job_is_task(job))
		home_force(least_loaded_home(crew, false), job);
	else
		crew_push(crew, &request->work);
	return 0;
}

int crew_admit(struct crew *crew, const struct request *request)
{
	const int err = refusal(crew, request);

	if (err)
		return err;
	if (!list_is_empty(&crew->blocked))
		crew_share_room(crew);
	if (!list_is_empty(&crew->blocked) || !has_room(crew))
		return -EAGAIN;
	return crew_enqueue(crew, request);
}

static void answer(struct crew *crew, struct petition *petition, int result)
{
	list_remove(&petition->link);
	petition->result = result;
	petition->answered = true;
	if (crew->answered)
		futex_wake(crew->answered);
	crew->answered = latch_set(&petition->latch);
}

static bool dismiss(struct crew *crew, struct petition *petition)
{
	const int err = refusal(crew, petition->request);

	if (err)
		answer(crew, petition, err);
	return err;
}

void crew_share_room(struct crew *crew)
{
	list_for_each (link, &crew->blocked) {
		struct petition *const petition = container_of(link, struct petition, link);

		if (dismiss(crew, petition))
			continue;
		if (!has_room(crew))
			return;
		answer(crew, petition, crew_enqueue(crew, petition->request));
	}
	if (!list_is_empty(&crew->room_jobs) && !has_room(crew))
		return;
	for (struct list *link; (link = list_pop(&crew->room_jobs));) {
		struct job *const job = container_of(link, struct job, for_room);

		list_init(link);
		mailbox_nudge(&job_home(job)->mailbox, job);
	}
	atomic_store(&crew->room_wanted, false);
}

void crew_dismiss_blocked(struct crew *crew)
{
	list_for_each (link, &crew->blocked)
		dismiss(crew, container_of(link, struct petition, link));
}

void crew_petition(struct crew *crew, struct petition *petition)
{
	list_append(&crew->blocked, &petition->link);
	dismiss(crew, petition);
	/* Ask, then count. Pairs with give-back-then-look in crew_give_back(). */
	atomic_store(&crew->room_wanted, true);
	crew_share_room(crew);
}

bool crew_await_room(struct crew *crew, struct job *job)
{
	crew_lock(crew);
	atomic_store(&crew->room_wanted, true); /* as in crew_petition() */

	const bool waits = !list_is_empty(&crew->blocked) || !has_room(crew);

	list_init(&job->for_room);
	if (waits)
		list_append(&crew->room_jobs, &job->for_room);
	else
		crew_share_room(crew);
	crew_unlock(crew);
	return waits;
}

void crew_forget_room(struct crew *crew, struct job *job)
{
	crew_lock(crew);
	list_remove(&job->for_room);
	crew_unlock(crew);
}
