/* How threads that are not workers wait. */
#pragma once

#include "os/clock.h"

#include <limits.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's ABI. <linux/futex.h> cannot share a translation unit with a liburing that was built
 * on headers from before Linux 5.16: both define struct futex_waitv. */
#ifndef FUTEX_WAKE_PRIVATE
#define FUTEX_WAKE_PRIVATE (1 | 128)
#define FUTEX_WAIT_BITSET_PRIVATE (9 | 128)
#define FUTEX_BITSET_MATCH_ANY 0xffffffff
#endif

/* Sleeps while `*word` is `seen`, and may return early. False once the deadline has passed. */
static inline bool futex_wait(_Atomic uint32_t *word, uint32_t seen, uint64_t deadline)
{
	const struct timespec until = to_timespec(deadline);

	if (deadline_passed(deadline))
		return false;
	syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, seen, deadline == NEVER ? NULL : &until,
		NULL, FUTEX_BITSET_MATCH_ANY);
	return true;
}

/* The word may be freed already: the kernel only hashes its address, and waits tolerate strays. */
static inline void futex_wake(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static inline void spin_until(uint64_t deadline)
{
	while (clock_now() < deadline)
		cpu_relax();
}

/* It may end early, and is not a cancellation point. */
static inline void doze_until(uint64_t deadline)
{
	_Atomic uint32_t unwatched = 0;

	futex_wait(&unwatched, 0, deadline);
}

/* The shortest sleep that is worth a switch of threads. */
static inline void nap(void)
{
	doze_until(deadline_after(50 * MICROSECOND));
}

/* One round of waiting for a thread that is a few steps from done, but may have been preempted. It
 * ends by sleeping, since a yield does not let a thread of lower priority run. */
static inline void back_off(unsigned *round)
{
	if (++*round < 64)
		cpu_relax();
	else if (*round < 72)
		sched_yield();
	else
		nap();
}
