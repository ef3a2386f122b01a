/* One thread's io_uring. Only that thread may make, use or close it: the kernel cancels a thread's
 * requests when it exits, and closing a ring can interrupt a later call on a thread that used it.
 */
#pragma once

#include "driver/driver.h"

#include <liburing.h>

/* The most kernel threads that one ring's blocking operations get: on files, and on the rest. */
#define RING_FILE_THREADS 16
#define RING_OTHER_THREADS 64

#define RING_MAX_SUBMISSIONS 256

/* A cancel misses a request on its way from a kernel thread to a poll, so it is repeated. */
#define CANCEL_AGAIN (100 * MILLISECOND)

enum ring_use {
	RING_FOR_TASKS,
	RING_FOR_HOMES,
	RING_FOR_HELPERS, /* its bell also interrupts a request that blocks the thread */
};

struct ring {
	struct io_uring uring;
	struct bell *bell;
	unsigned enter_flags;
	unsigned enters;
	bool may_have_more; /* whether the kernel may hold completions that it has not flagged */
	bool bell_armed;
	bool valgrind;
};

/* The `user_data` of any other entry must be more than these. */
#define TAG_CANCEL 0
#define TAG_BELL 1

struct ring_event {
	uint64_t tag;
	int32_t result;
	uint32_t flags; /* IORING_CQE_F_ */
};

/* Opens the bell too. */
int ring_open(struct ring *ring, enum ring_use use, struct bell *bell) SYMBOL(ring_open);
void ring_close(struct ring *ring) SYMBOL(ring_close);

uint64_t ring_features(struct ring *ring) SYMBOL(ring_features);

static inline unsigned ring_backlog(const struct ring *ring)
{
	return io_uring_sq_ready(&ring->uring);
}

/* Makes room for an entry. It fails only while the kernel takes none. */
bool ring_reserve(struct ring *ring) SYMBOL(ring_reserve);

/* An entry that has been reserved. */
static inline struct io_uring_sqe *ring_entry(struct ring *ring)
{
	struct io_uring_sqe *const sqe = io_uring_get_sqe(&ring->uring);

	if (!sqe)
		__builtin_unreachable();
	return sqe;
}

/* Queues a cancel of the requests with that tag: of one, or with `all`, of each. It runs in queue
 * order, so it cannot hit a later one. It fails as ring_reserve() does. */
bool ring_cancel(struct ring *ring, uint64_t tag, bool all) SYMBOL(ring_cancel);

/* These do as their namesakes in driver/driver.h. */
bool ring_submit(struct ring *ring) SYMBOL(ring_submit);
void ring_flush(struct ring *ring) SYMBOL(ring_flush);
void ring_sleep(struct ring *ring, uint64_t deadline, const struct sleep_condition *unless)
	SYMBOL(ring_sleep);
void ring_pause(struct ring *ring, uint64_t deadline) SYMBOL(ring_pause);
bool ring_reap(struct ring *ring, struct ring_event *event) SYMBOL(ring_reap);
