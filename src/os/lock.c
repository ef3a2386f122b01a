#include "os/lock.h"

#include "os/futex.h"

#define FIRST_PAUSE 250
#define LAST_PAUSE (4 * MICROSECOND) /* a holder that takes longer has probably lost its CPU */
#define TRIES 4                      /* the lock is free between two jobs, so look a few times */

static bool try_briefly(struct lock *lock)
{
	for (int i = 0; i < TRIES; i++, cpu_relax())
		if (!load_relaxed(&lock->held) && lock_try(lock))
			return true;
	return false;
}

void lock_wait(struct lock *lock)
{
	for (uint64_t pause = FIRST_PAUSE; pause <= LAST_PAUSE; pause *= 2) {
		spin_until(clock_now() + pause);
		if (try_briefly(lock))
			return;
	}
	do
		nap();
	while (!try_briefly(lock));
}
