/* A worker's thread, from its start to its end. The loop in between is its crew's. */
#include "pool/worker.h"

#include "io/flight.h"
#include "os/thread.h"

#include <signal.h>

static void run_hook(void (*hook)(enum ringpool_crew, uint32_t, void *), const struct seat *seat)
{
	self.must_not_wait = true;
	if (hook)
		hook(seat->crew->id, seat->number, seat->crew->pool->options.hook_arg);
	self.must_not_wait = false;
}

static void unblock_signals(const struct crew *crew)
{
	const struct ringpool_options *const options = &crew->pool->options;
	sigset_t set;

	sigemptyset(&set);
	if (options->trace_signal && crew == crew->pool->tasks)
		sigaddset(&set, options->trace_signal);
	if (options->flags & RINGPOOL_PROFILING) {
		sigaddset(&set, SIGPROF);
		sigaddset(&set, SIGVTALRM);
	}
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

static void enter_seat(struct flight *flight)
{
	struct seat *const seat = flight->seat;
	struct crew *const crew = seat->crew;
	const struct crew_type *const type = crew->type;

	thread_mark_as_pools();
	self.pool = crew->pool;
	self.stripe = (uint8_t)(type->first_stripe + (seat->number - 1) % type->stripes + 1);
	thread_set_name(crew->pool->name, type->role, seat->number);
	CREW_PROBE(worker_start, crew, seat->number);
	run_hook(crew->pool->options.on_worker_start, seat);
	self.seat = seat;
	self.flight = flight;
	self.must_not_wait = type->multiplexes;
	unblock_signals(crew);
	mailbox_attend(&seat->mailbox);
	roster_begin_work(seat);
}

/* Also runs when a task calls pthread_exit(). The supervisor then replaces the worker. */
static void leave_seat(void *arg)
{
	struct flight *const flight = arg;
	struct seat *const seat = flight->seat;
	struct crew *const crew = seat->crew;

	if (seat_is_working(seat))
		roster_leave(seat, 0);
	self_hint_idle();

	self = (struct self){0};
	thread_mark_as_hosts();
	run_hook(crew->pool->options.on_worker_stop, seat);
	CREW_PROBE(worker_stop, crew, seat->number);
	flight_close(flight);
	roster_gone(seat);
}

void *worker_main(void *arg)
{
	struct seat *const seat = arg;
	struct flight flight;
	const int err = flight_open(&flight, seat);

	if (err) {
		roster_fail(seat, err);
		roster_gone(seat);
		return NULL;
	}
	enter_seat(&flight);
	pthread_cleanup_push(leave_seat, &flight);
	seat->crew->type->work(&flight);
	pthread_cleanup_pop(true);
	return NULL;
}
