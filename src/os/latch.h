/* A signal that is given once, to one thread. It may live on that thread's stack. */
#pragma once

#include "os/futex.h"
#include "os/tools.h"

struct latch {
	_Atomic uint32_t open;
};

/* Returns the word to wake, which may wait until the caller has let go of a lock. */
static inline _Atomic uint32_t *latch_set(struct latch *latch)
{
	happens_before(latch);
	store_release(&latch->open, 1);
	return &latch->open;
}

static inline void latch_open(struct latch *latch)
{
	futex_wake(latch_set(latch));
}

static inline bool latch_wait(struct latch *latch, uint64_t deadline)
{
	while (!load_acquire(&latch->open))
		if (!futex_wait(&latch->open, 0, deadline))
			return false;
	happens_after(latch);
	return true;
}
