/* A signal that is given once, to one thread. It may live on that thread's stack. */
#pragma once

#include "os/futex.h"
#include "os/tools.h"

struct latch {
	_Atomic uint32_t open;
};

static inline void latch_open(struct latch *latch)
{
	happens_before(latch);
	store_release(&latch->open, 1);
	futex_wake(&latch->open);
}

static inline bool latch_wait(struct latch *latch, uint64_t deadline)
{
	while (!load_acquire(&latch->open))
		if (!futex_wait(&latch->open, 0, deadline))
			return false;
	happens_after(latch);
	return true;
}
