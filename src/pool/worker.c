#include "pool/worker.h"

#include "crew/roster.h"
#include "homes/loop.h"
#include "os/thread.h"
#include "tasks/loop.h"
#include "tasks/task.h"

#include <signal.h>

#define STACK_RESERVE (32 << 10)

static void run_hook(void (*hook)(enum ringpool_crew, uint32_t, void *), const struct seat *seat)
{
	self.must_not_wait = true;
	if (hook)
		hook(seat->crew->id, seat->number, seat->crew->commons->options.hook_arg);
	self.must_not_wait = false;
}

static void take_trace_signal(int signal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

static void sit_down(struct flight *flight, uintptr_t stack_top)
{
	struct seat *const seat = flight->seat;
	struct crew *const crew = seat->crew;
	const struct ringpool_options *const options = &crew->commons->options;
	const bool io = crew->id == RINGPOOL_IO_CREW;

	thread_set_name(options->name, io ? "io" : "t", seat->number);
	CREW_PROBE(worker_start, crew, seat->number);
	run_hook(options->on_worker_start, seat);
	self = (struct self){.seat = seat, .flight = flight, .must_not_wait = io};
	if (options->stack_size)
		self.stack_floor = stack_top - (uintptr_t)options->stack_size + STACK_RESERVE;
	if (!io && options->trace_signal)
		take_trace_signal(options->trace_signal);

	mailbox_attend(&seat->mailbox);
	crew_lock(crew);
	seat->tid = gettid();
	crew_seat_working(seat);
	crew_unlock(crew);
}

/* Also runs when a task calls pthread_exit(). The supervisor then replaces the worker. */
static void stand_up(void *arg)
{
	struct flight *const flight = arg;
	struct seat *const seat = flight->seat;
	struct crew *const crew = seat->crew;

	task_cut_short();
	crew_lock_both(crew);
	if (seat->state == SEAT_WORKING)
		crew_seat_leaving(seat);
	crew_unlock_both(crew);
	self_hint_idle();

	self = (struct self){0};
	run_hook(crew->commons->options.on_worker_stop, seat);
	CREW_PROBE(worker_stop, crew, seat->number);
	flight_close(flight);

	crew_lock(crew);
	crew_seat_gone(seat);
	crew_unlock(crew);
}

void *worker_main(void *arg)
{
	struct seat *const seat = arg;
	const bool io = seat->crew->id == RINGPOOL_IO_CREW;
	struct flight flight;
	struct frame frame;
	const int err = flight_open(&flight, seat, io ? RING_LARGE : RING_SMALL);

	if (err) {
		crew_lock(seat->crew);
		crew_seat_failed(seat, err);
		crew_seat_gone(seat);
		crew_unlock(seat->crew);
		return NULL;
	}
	sit_down(&flight, (uintptr_t)__builtin_frame_address(0));
	pthread_cleanup_push(stand_up, &flight);
	if (io)
		io_loop(&flight);
	else
		task_loop(&flight, &frame);
	pthread_cleanup_pop(true);
	return NULL;
}
