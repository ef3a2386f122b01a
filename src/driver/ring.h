/* One thread's io_uring. Only that thread may make, use or close it: the kernel cancels a thread's
 * requests when it exits, and closing a ring can interrupt a later call on a thread that used it.
 */
#pragma once

#include "driver/op.h"
#include "os/bell.h"

/* The most kernel threads that one ring's blocking operations get: on files, and on the rest. */
#define RING_FILE_THREADS 16
#define RING_OTHER_THREADS 64

struct ring;

enum ring_size {
	RING_SMALL, /* to sleep in, and for one job at a time */
	RING_LARGE,
};

#define NO_BUFFER (-1)

struct completion {
	void *tag;
	int32_t result;
	int32_t buffer; /* the slot of a shared buffer that it filled, or NO_BUFFER */
	bool more;      /* the request goes on */
	bool notice;    /* no result: a zero-copy send has let go of its buffer */
};

struct sleep_condition {
	bool (*holds)(const void *arg);
	const void *arg;
};

/* Opens the bell too. */
int ring_open(struct ring **out, struct bell *bell, enum ring_size size) SYMBOL(ring_open);
void ring_close(struct ring *ring) SYMBOL(ring_close);

/* The kernel's RINGPOOL_FEATURE_ bits. */
uint64_t ring_features(struct ring *ring) SYMBOL(ring_features);

/* These two queue a request, and fail only while the kernel takes none. Try again after a reap. */
bool ring_push(struct ring *ring, const struct op *op, struct attempt attempt, uint64_t done,
	       void *tag) SYMBOL(ring_push);
bool ring_push_cancel(struct ring *ring, void *tag) SYMBOL(ring_push_cancel);

/* How many requests are queued and not submitted. */
unsigned ring_backlog(const struct ring *ring) SYMBOL(ring_backlog);

/* Submits. */
void ring_submit(struct ring *ring) SYMBOL(ring_submit);

/* Submits, and collects what has completed. False if that can only be what completed inline. */
bool ring_enter(struct ring *ring) SYMBOL(ring_enter);

/* The same, but first sleeps until there is a completion, the bell rings, the deadline passes or
 * `unless` holds. It may return early. Whoever makes `unless` hold must then ring a bell that is
 * asleep. */
void ring_sleep(struct ring *ring, uint64_t deadline, const struct sleep_condition *unless)
	SYMBOL(ring_sleep);

/* As ring_sleep(), but deaf to the bell, which costs its ringers no system call meanwhile. */
void ring_wait(struct ring *ring, uint64_t deadline) SYMBOL(ring_wait);

/* Takes the next completion. False if none has been collected. */
bool ring_reap(struct ring *ring, struct completion *completion) SYMBOL(ring_reap);

/* Shares `entries` buffer slots with the kernel, until the ring is closed. */
int ring_share_buffers(struct ring *ring, void *slots, unsigned entries) SYMBOL(ring_share_buffers);
