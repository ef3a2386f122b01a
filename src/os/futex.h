/* Sleeping on a word of memory, and waiting out another thread's last few steps. */
#pragma once

#include "os/clock.h"

#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's ABI. <linux/futex.h> cannot share a translation unit with a liburing that was built
 * on headers from before Linux 5.16: both define struct futex_waitv. */
#ifndef FUTEX_WAKE_PRIVATE
#define FUTEX_WAKE_PRIVATE (1 | 128)
#define FUTEX_WAIT_BITSET_PRIVATE (9 | 128)
#define FUTEX_BITSET_MATCH_ANY 0xffffffff
#endif

/* How often to look at something that a running thread is about to change: about 2 µs. */
#define BRIEF_SPINS 64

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
static inline void futex_wake_some(_Atomic uint32_t *word, int count)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count, NULL, NULL, 0);
}

static inline void futex_wake(_Atomic uint32_t *word)
{
	futex_wake_some(word, INT_MAX);
}

/* One round of waiting for a thread that is a few steps from done, but may have lost its CPU. It
 * ends by sleeping: a yield lets no thread of lower priority run, and gives a busy one a whole time
 * slice. It is not a cancellation point. */
static inline void back_off(unsigned *round)
{
	_Atomic uint32_t unwatched = 0;

	if (++*round < BRIEF_SPINS)
		cpu_relax();
	else
		futex_wait(&unwatched, 0, deadline_after(50 * MICROSECOND));
}
