/* An IO worker's loop. */
#include "homes/loop.h"
#include "crew/complete.h"
#include "crew/roster.h"
#include "crew/take.h"

/* When tasks end in a flood, waking for each few callbacks costs the task workers more than the
 * tasks do. After a batch this large, the mail waits a moment. Completions do not. */
#define FLOOD 32
#define FLOOD_PAUSE (50 * MICROSECOND)

struct io_worker {
	struct flight *flight;
	struct seat *home;
	uint64_t idle_since; /* 0 while it has work */
	uint64_t retire_at;
	unsigned callbacks; /* that came by mail in this turn */
};

static void take_queued_jobs(const struct io_worker *worker)
{
	struct seat *const home = worker->home;
	struct list jobs;

	if (!load_relaxed(&home->looking) && !load_relaxed(&home->crew->queue.stocked))
		return;
	list_init(&jobs);
	crew_take_io(home, &jobs);

	for (struct job *job; (job = job_pop(&jobs));)
		flight_make_ready(worker->flight, job);
}

static void open_mail(struct io_worker *worker, struct list *mail)
{
	struct seat *const home = worker->home;

	for (struct job *job; (job = job_pop(mail)); worker->idle_since = 0) {
		if (load_relaxed(&job->state) & JOB_ENDED) {
			worker->callbacks++;
			job_call_back(job);
		} else {
			flight_make_ready(worker->flight, job);
		}
	}
	flight_attend(worker->flight);

	struct crew *const tasks = home->crew->commons->tasks;

	if (home->number == 1 &&
	    (atomic_load(&tasks->discards) || worker->flight->phase == PHASE_STOPPING) &&
	    abandon_cells(tasks))
		bell_ring(&home->mailbox.bell);
}

/* The mail is collected before the queue and opened after it, so that a close, which comes by mail,
 * never overtakes the queued jobs that it is to cancel. */
static void take_new_jobs(struct io_worker *worker)
{
	const bool rung = bell_take(&worker->home->mailbox.bell);
	struct list mail;

	worker->callbacks = 0;
	list_init(&mail);
	if (rung)
		mailbox_collect(&worker->home->mailbox, &mail);

	take_queued_jobs(worker);

	if (rung)
		open_mail(worker, &mail);
	if (!flight_is_empty(worker->flight))
		worker->idle_since = 0;
}

/* Otherwise it sets `retire_at`. */
static bool retires(struct io_worker *worker)
{
	struct seat *const home = worker->home;

	if (!flight_is_empty(worker->flight)) {
		worker->retire_at = NEVER;
		return false;
	}
	self_hint_idle();
	if (worker->flight->phase >= PHASE_CLOSING)
		return crew_retire(home, 0);
	if (home->number == 1 || load_relaxed(&home->owed)) {
		worker->retire_at = NEVER;
		return false;
	}
	if (!worker->idle_since)
		worker->idle_since = clock_now();
	worker->retire_at = crew_retirement(home, worker->idle_since);
	return deadline_passed(worker->retire_at) && crew_retire(home, worker->idle_since);
}

/* Returns whether the home is full. A submitter may have counted on the room that follow-ups have
 * taken since, so then it finds another worker for the queue. */
static bool pass_on_queue(struct seat *home)
{
	const bool full = home_room(home) <= 0;

	if (full && atomic_load(&home->crew->queue.stocked))
		crew_take_io(home, NULL);
	return full;
}

static void sleep_in_ring(const struct io_worker *worker)
{
	if (worker->callbacks >= FLOOD) {
		flight_sleep(worker->flight, deadline_after(FLOOD_PAUSE), NULL, true);
		return;
	}
	flight_sleep(worker->flight, worker->retire_at,
		     pass_on_queue(worker->home) ? NULL : &worker->home->crew->queue.stocked,
		     false);
}

void io_loop(struct flight *flight)
{
	struct io_worker worker = {.flight = flight, .home = flight->seat};

	for (;;) {
		take_new_jobs(&worker);
		flight_advance(flight);
		if (!flight_submit(flight)) {
			if (retires(&worker))
				return;
			sleep_in_ring(&worker);
		}
		flight_reap(flight);
	}
}
