#include "harness.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NS_PER_SECOND 1000000000

struct thread {
	pthread_t id;
	void (*fn)(unsigned index);
	unsigned index;
};

void fail(const char *format, ...)
{
	va_list args;

	fprintf(stderr, "%s: ", program_invocation_short_name);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	_Exit(EXIT_FAILURE); /* exit handlers would wait for the workers */
}

void must(int64_t result, const char *what)
{
	if (result < 0)
		fail("%s: %s", what, strerror((int)-result));
}

void *allocate(size_t count, size_t size)
{
	void *memory;
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes) || posix_memalign(&memory, 4096, bytes))
		fail("out of memory");
	return memset(memory, 0, bytes);
}

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

void sleep_until(uint64_t ns)
{
	const struct timespec until = {.tv_sec = ns / NS_PER_SECOND, .tv_nsec = ns % NS_PER_SECOND};

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
		;
}

static void *thread_main(void *arg)
{
	const struct thread *thread = arg;

	thread->fn(thread->index);
	return NULL;
}

void run_threads(unsigned count, void (*fn)(unsigned index))
{
	struct thread *threads = allocate(count, sizeof(*threads));

	for (unsigned i = 0; i < count; i++) {
		threads[i] = (struct thread){.fn = fn, .index = i};
		must(-pthread_create(&threads[i].id, NULL, thread_main, &threads[i]), "thread");
	}
	for (unsigned i = 0; i < count; i++)
		pthread_join(threads[i].id, NULL);
	free(threads);
}

uint64_t scramble(uint64_t n)
{
	const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);

	for (int round = 0; round < 2; round++) {
		n *= golden_ratio;
		n ^= n >> 32;
	}
	return n;
}
