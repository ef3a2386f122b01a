/* A home's loop: it takes new jobs and mail, advances its IO, and sleeps in its driver. */
#include "homes/loop.h"

#include "crew/complete.h"
#include "homes/choose.h"
#include "homes/queue.h"
#include "io/flight.h"

/* When tasks end in a flood, waking for each few callbacks costs the task workers more than the
 * tasks do. After a batch this large, the mail waits a moment. Completions do not. The benchmark's
 * rows with a callback show the worth. */
#define FLOOD 32
#define FLOOD_PAUSE (50 * MICROSECOND)

/* Callbacks are slow if they take this long in two samples running, since one may be a preemption.
 * Quick ones are sampled seldom, because the clock costs as much as they do. */
#define SLOW_CALLBACK (10 * MICROSECOND)
#define SHORT_SAMPLE 2
#define LONG_SAMPLE 32

/* A home above the maximum stays just long enough not to start a thread for each message. */
#define SURPLUS_LINGER (20 * MILLISECOND)

struct io_worker {
	struct flight *flight;
	struct seat *home;
	struct list mail;    /* collected, and not yet opened */
	uint64_t idle_since; /* 0 while it has work */
	uint64_t retire_at;
	unsigned callbacks; /* that came by mail in this turn */
};

struct pace {
	uint64_t at;
	unsigned sample, left; /* callbacks */
	unsigned slow_samples;
};

/* Returns true once, when the callbacks of this batch of mail turn out to be slow. */
static bool finds_callbacks_slow(struct pace *pace)
{
	if (--pace->left)
		return false;

	const uint64_t now = clock_now();
	const bool slow = pace->at && now - pace->at >= pace->sample * SLOW_CALLBACK;

	pace->slow_samples = slow ? pace->slow_samples + 1 : 0;
	pace->sample = slow || !pace->at ? SHORT_SAMPLE : LONG_SAMPLE;
	pace->left = pace->slow_samples < 2 ? pace->sample : UINT_MAX;
	pace->at = now;
	return pace->slow_samples == 2;
}

static void open_mail(struct io_worker *worker)
{
	struct seat *const home = worker->home;
	struct crew *const tasks = home->crew->pool->tasks;
	const bool may_spread = load_relaxed(&home->crew->limits.max_workers) > 1;
	struct pace pace = {.left = may_spread ? SHORT_SAMPLE : UINT_MAX};
	struct job *job;

	for (unsigned n = 0; n < TURN && (job = job_pop(&worker->mail)); n++) {
		worker->idle_since = 0;
		if (!job_has_ended(job)) {
			flight_make_ready(worker->flight, job);
			continue;
		}
		worker->callbacks++;
		job_call_back(job);
		if (finds_callbacks_slow(&pace))
			home_deal_callbacks(home, &worker->mail);
	}
	flight_attend(worker->flight);
	if ((home->number == 1 && tasks->type->abandon(tasks)) || !list_is_empty(&worker->mail))
		bell_ring(&home->mailbox.bell);
}

static void take_queued_jobs(const struct io_worker *worker)
{
	struct list jobs;

	worker->flight->queue_unseen = false;
	if (!io_queue_has_jobs(worker->home->crew))
		return;
	list_init(&jobs);
	worker->flight->queue_unseen = !io_queue_take(worker->home, &jobs);
	for (struct job *job; (job = job_pop(&jobs));)
		flight_make_ready(worker->flight, job);
}

/* The mail is collected before the queue and opened after it, so that a close, which comes by mail,
 * never overtakes the queued jobs that it is to cancel. */
static void take_new_jobs(struct io_worker *worker)
{
	const bool rung = bell_take(&worker->home->mailbox.bell);

	worker->callbacks = 0;
	if (rung)
		intake_drain(&worker->home->mailbox.jobs, &worker->mail);
	take_queued_jobs(worker);
	if (rung)
		open_mail(worker);
	if (!flight_is_empty(worker->flight))
		worker->idle_since = 0;
}

/* Take the bell, then look. Pairs with change-then-ring in crew_configure() and job_refuse(). */
static uint64_t retirement(struct io_worker *worker)
{
	const struct seat *const home = worker->home;
	const struct crew *const io = home->crew;

	if (worker->flight->phase >= PHASE_CLOSING)
		return 0;
	if (home->number <= roster_core(io) || atomic_load(&home->owed))
		return NEVER;
	if (!worker->idle_since)
		worker->idle_since = clock_now();

	const uint64_t deadline = crew_idle_deadline(io, worker->idle_since);

	return home->number > atomic_load(&io->limits.max_workers)
		       ? min_u64(deadline, worker->idle_since + SURPLUS_LINGER)
		       : deadline;
}

/* Otherwise it sets `retire_at`. */
static bool retires(struct io_worker *worker)
{
	struct seat *const home = worker->home;

	worker->retire_at = NEVER;
	if (!flight_is_empty(worker->flight) || !list_is_empty(&worker->mail))
		return false;
	self_hint_idle();
	worker->retire_at = retirement(worker);
	if (!deadline_passed(worker->retire_at) ||
	    (home_room(home) > 0 && io_queue_offers_work(home->crew)))
		return false;
	if (mailbox_leave(&home->mailbox))
		return roster_leave(home, 0);
	bell_ring(&home->mailbox.bell); /* whoever left the mail may be slow to */
	return false;
}

static void sleep_in_driver(const struct io_worker *worker)
{
	struct crew *const io = worker->home->crew;

	if (worker->callbacks >= FLOOD && list_is_empty(&worker->mail)) {
		flight_pause(worker->flight, deadline_after(FLOOD_PAUSE));
	} else if (home_room(worker->home) > 0) {
		flight_sleep(worker->flight, worker->retire_at,
			     &(struct sleep_condition){io_queue_offers_work, io});
	} else {
		/* A submitter may have counted on the room that follow-ups have taken since. */
		io_queue_summon(io);
		flight_sleep(worker->flight, worker->retire_at, NULL);
	}
}

static void home_loop(struct flight *flight)
{
	struct io_worker worker = {.flight = flight, .home = flight->seat};

	list_init(&worker.mail);
	list_splice(&worker.mail, &worker.home->early_mail);
	for (;;) {
		take_new_jobs(&worker);
		flight_advance(flight);
		if (!flight_submit(flight)) {
			if (retires(&worker))
				return;
			sleep_in_driver(&worker);
		}
		flight_reap(flight);
	}
}

const struct crew_type io_crew_type = {
	.id = RINGPOOL_IO_CREW,
	.name = "io",
	.role = "io",
	.driver_use = DRIVER_FOR_HOMES,
	.first_stripe = HOST_STRIPES,
	.stripes = HOME_STRIPES,
	.permanent_workers = 1, /* callbacks always have somewhere to go */
	.addressed = true,
	.multiplexes = true,
	.work = home_loop,
	.enqueue = io_queue_push,
	.has_queued = io_queue_has_jobs,
	.summon = io_queue_summon,
	.evict = io_queue_evict,
	.next_queue = io_queue_next_list,
};
