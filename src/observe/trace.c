#include "observe/trace.h"

#include "crew/self.h"

#include <signal.h>

#if HAVE_BACKTRACE
#include <execinfo.h>

#define HANDLER_FRAMES 2 /* the handler, and the kernel's return from it */

static void on_signal(int signal)
{
	void *frames[HANDLER_FRAMES + TRACE_DEPTH];
	const int saved = errno;

	(void)signal;
	if (!self.seat)
		return;

	struct activity *const activity = &self.seat->activity;
	/* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): safe after load_unwinder() */
	const int depth = backtrace(frames, ARRAY_SIZE(frames)) - HANDLER_FRAMES;

	for (int i = 0; i < depth; i++)
		store_relaxed(&activity->trace[i], frames[HANDLER_FRAMES + i]);
	if (depth > 0)
		store_release(&activity->traced, (uint32_t)depth);
	futex_wake(&activity->traced);
	errno = saved;
}

/* The first backtrace() loads it, which a handler must not do. */
static void load_unwinder(void)
{
	void *frame;

	backtrace(&frame, 1);
}

void trace_ask(struct seat *seat, int signal)
{
	store_relaxed(&seat->activity.traced, 0);
	tgkill(getpid(), atomic_load(&seat->tid), signal);
}

char **trace_symbols(void *const *frames, uint32_t depth)
{
	return backtrace_symbols(frames, (int)depth);
}
#else
static void on_signal(int signal)
{
	(void)signal;
}

static void load_unwinder(void)
{
}

void trace_ask(struct seat *seat, int signal)
{
	(void)seat;
	(void)signal;
}

char **trace_symbols(void *const *frames, uint32_t depth)
{
	(void)frames;
	(void)depth;
	return NULL;
}
#endif

/* Also without traces: task workers unblock the signal, and a stray one would end the process. */
void trace_install(int signal)
{
	const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};

	load_unwinder();
	sigaction(signal, &action, NULL);
}
