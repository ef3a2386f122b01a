#include "os/lock.h"

/* While a pool's thread sleeps, the lock may pass to one of the host's. It finds out this soon. */
#define LOOK_AT_HOLDER MILLISECOND

/* The pauses double, so that the holder gets a run of work with the cache line to itself. */
bool lock_spin(struct lock *lock)
{
	for (unsigned pauses = 2; pauses <= BRIEF_SPINS; pauses *= 2) {
		for (unsigned i = 0; i < pauses; i++)
			cpu_relax();
		if (!load_relaxed(&lock->word) && lock_try_as(lock, thread_tag()))
			return true;
	}
	return false;
}

/* An unlock wakes one sleeper, which cannot know whether there are more. So it leaves LOCK_SLEEPERS
 * set, whether it takes the lock or gives up. */
bool lock_wait(struct lock *lock, bool even_for_the_host)
{
	while (!lock_try_as(lock, thread_tag() | LOCK_SLEEPERS)) {
		uint32_t word = load_relaxed(&lock->word);

		if (!word ||
		    !atomic_compare_exchange_strong(&lock->word, &word, word | LOCK_SLEEPERS))
			continue;
		if ((word & TAG_HOST) && !even_for_the_host)
			return false;
		futex_wait(&lock->word, word | LOCK_SLEEPERS,
			   even_for_the_host ? NEVER : deadline_after(LOOK_AT_HOLDER));
	}
	return true;
}
