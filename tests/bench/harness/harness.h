/*
 * A contestant is a program that runs one workload and prints its figures as a line of JSON:
 *
 *     bench-ringpool execute producers=1 workers=2 count=2000000
 *
 * The harness supplies main(). Any error ends the program.
 */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <stddef.h>
#include <stdint.h>

/* Two lines, since processors fetch them in pairs. */
#define APART __attribute__((aligned(128)))

struct workload {
	const char *name;
	void (*run)(void);
};

/* Each contestant defines this, with an empty entry last. */
extern const struct workload workloads[];

/* The NAME=VALUE arguments. One that nothing asks for is an error. Main thread only. */
uint64_t setting(const char *name, uint64_t fallback);
uint64_t setting_positive(const char *name, uint64_t fallback);
const char *setting_text(const char *name);

__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);

/* Fails if `result` is -errno. */
void must(int64_t result, const char *what);

/* Returns zeroed memory that starts on a page. Release it with free(). */
void *allocate(size_t count, size_t size);

uint64_t now_ns(void);
void sleep_until(uint64_t ns);

/* Calls fn(0) to fn(count - 1), each on a thread of its own, and joins them. */
void run_threads(unsigned count, void (*fn)(unsigned index));

/* Returns a number that looks random and depends only on `n`. */
uint64_t scramble(uint64_t n);

#endif
