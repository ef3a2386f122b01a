/*
 * Moving the bytes: spans of files, through reads and writes on one IO worker's ring.
 *
 * A transfer has --depth lanes, each a job and a buffer. A lane takes the next block of the next
 * span, reads it, writes it and takes another. One big file and many small ones both keep all the
 * lanes busy.
 */
#ifndef CP_TRANSFER_H
#define CP_TRANSFER_H

#include <ringpool.h>

/* A source and its copy. It belongs to the IO worker during transfer_run(). */
struct flow {
	int in, out;
	bool ordered;     /* uses the descriptors' own positions, so it is one empty, last span */
	int64_t length;   /* the earliest end of file seen; starts as INT64_MAX */
	int error;        /* the first, as -errno */
	bool read_failed; /* the error is the source's */
	bool changed;     /* some of what `out` held may be gone */
};

struct span {
	struct flow *flow;
	int64_t start, end;
	bool last; /* goes on past `end` to the end of file, because sizes lie and files grow */
};

struct transfer;

struct transfer *transfer_create(struct ringpool *pool);
void transfer_destroy(struct transfer *transfer);

/* Queues a span. If the queue is full, runs it first. */
void transfer_add(struct transfer *transfer, struct span span);

/* Copies the queued spans, and waits. The outcome is in their flows. */
void transfer_run(struct transfer *transfer);

#endif
