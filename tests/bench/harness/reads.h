/*
 * The read workloads: `depth` readers each keep one random block of `file` in flight, with O_DIRECT
 * if `direct` is 1. Every block of the file starts with its own number, which proves the read.
 */
#ifndef BENCH_READS_H
#define BENCH_READS_H

#include "harness.h"

#include <stdbool.h>

#define READ_SIZE 4096

struct APART reader {
	uint64_t id, next_id;
	int64_t offset;
	uint64_t *buffer;
};

struct reads {
	int fd;
	unsigned depth;
	uint64_t blocks;
	struct reader *readers;
	char *buffers; /* the readers', in one piece */
};

/* Fixed by reads_open(), for the life of the program. */
extern struct reads reads;

void reads_open(void);

/* Begins the reader's next job and sets its offset. Returns false after its last. */
bool reader_next(struct reader *reader);

/* Checks the read's result and data, and ends the job. */
void reader_done(const struct reader *reader, int64_t result);

/* Does the reader's present job with pread(2). */
void reader_pread(const struct reader *reader);

#endif
