/* Time, in nanoseconds of CLOCK_MONOTONIC. */
#pragma once

#include "os/base.h"

#include <time.h>

#define NEVER UINT64_MAX
#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

/* 0 if the clock is that of a thread that has gone. */
static inline uint64_t clock_read(clockid_t clock)
{
	struct timespec time;

	if (clock_gettime(clock, &time))
		return 0;
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

/* Up to a scheduler tick behind, and several times cheaper. */
static inline uint64_t clock_coarse(void)
{
	return clock_read(CLOCK_MONOTONIC_COARSE);
}

static inline uint64_t time_add(uint64_t time, uint64_t ns)
{
	return ns > NEVER - time ? NEVER : time + ns;
}

/* For a timeout that is an argument, where 0 polls. */
static inline uint64_t deadline_after(uint64_t timeout_ns)
{
	return timeout_ns == NEVER ? NEVER : time_add(clock_now(), timeout_ns);
}

/* For a timeout that is a field, where 0 means none. */
static inline uint64_t deadline_if_set(uint64_t timeout_ns)
{
	return timeout_ns ? deadline_after(timeout_ns) : NEVER;
}

static inline bool deadline_passed(uint64_t deadline)
{
	return deadline != NEVER && clock_now() >= deadline;
}

static inline struct timespec to_timespec(uint64_t ns)
{
	return (struct timespec){.tv_sec = (time_t)(ns / SECOND), .tv_nsec = (long)(ns % SECOND)};
}
