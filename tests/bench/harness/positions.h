/* The workloads at offset -1, a descriptor's own position. */
#ifndef BENCH_POSITIONS_H
#define BENCH_POSITIONS_H

#include <stdbool.h>
#include <stdint.h>

/* Its bytes depend on its job's number. */
struct record {
	uint32_t words[25];
};

/* Begins a job, and fills in the record that it writes. */
void record_begin(struct record *record, uint64_t id);

/* Checks a transfer's result and its record, and ends the job. */
void record_done(const struct record *record, uint64_t id, int64_t result);

/* Creates `file`, which must not exist, and takes its name away again. Returns the descriptor. */
int records_open(void);

/* Fails unless the file holds each job's record once, in any order. Closes it. */
void records_check(int fd);

/* A scan reads `file`, as reads.h describes it, from its start to its end, again and again. */
#define SCAN_SIZE 65536

struct scan {
	int fd;
	uint64_t id, reads_in_file;
	uint64_t *buffer;
};

void scan_open(struct scan *scan);

/* Begins the next job. Returns false after the last. */
bool scan_next(struct scan *scan);

/* Checks the read's result and data, and ends the job. */
void scan_done(const struct scan *scan, int64_t result);

#endif
