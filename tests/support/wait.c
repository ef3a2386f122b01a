/* Clocks, hang limits, gates and threads. */
#include "harness.h"

#include <sys/eventfd.h>
#include <time.h>

#define NS_PER_S RINGPOOL_MS(1000)

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

void pause_ns(uint64_t ns)
{
	struct timespec left = {(time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S)};

	while (nanosleep(&left, &left) != 0)
		require_eq(errno, EINTR);
}

void spin_ns(uint64_t ns)
{
	for (const uint64_t start = now_ns(); now_ns() - start < ns;)
		continue;
}

uint64_t hang_ns(void)
{
	const char *text = getenv("CK_TIMEOUT_MULTIPLIER");
	const double multiplier = text ? strtod(text, NULL) : 1;

	/* To Check, 0 means no limit. */
	return multiplier > 0 ? (uint64_t)(multiplier * 10 * NS_PER_S) : AN_HOUR;
}

void await_again(uint64_t start, const char *what, const char *file, int line)
{
	if (now_ns() - start > hang_ns())
		fail_at(file, line, "never came true: %s", what);
	pause_ns(RINGPOOL_MS(0.1));
}

void gate_init(struct gate *gate)
{
	*gate = (struct gate){.fd = eventfd(0, EFD_CLOEXEC)};
	require(gate->fd >= 0);
}

void gate_open(struct gate *gate)
{
	const int fd = gate->fd;

	gate->open = true;
	require_eq(eventfd_write(fd, 1), 0);
}

void gate_pass(struct gate *gate)
{
	struct pollfd ready = {.fd = gate->fd, .events = POLLIN};

	gate->arrived++;
	while (!gate->open)
		require(poll(&ready, 1, -1) == 1 || errno == EINTR);
}

int64_t gate_task(void *gate)
{
	gate_pass(gate);
	return GATE_PASSED;
}

pthread_t thread_start(void *(*fn)(void *), void *arg)
{
	pthread_t thread;

	require_eq(pthread_create(&thread, NULL, fn, arg), 0);
	return thread;
}

void thread_join(pthread_t thread)
{
	require_eq(pthread_join(thread, NULL), 0);
}
