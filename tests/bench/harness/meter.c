#include "meter.h"

#include "harness.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MAX_THREADS 4096
#define MAX_SAMPLES 8192
#define MAX_FIGURES 16

struct APART tally {
	_Atomic uint64_t jobs; /* written only by its thread */
	uint64_t sum_of_ids;   /* published by `jobs` */
};

struct figure {
	const char *name;
	uint64_t value;
};

uint64_t job_count;

static struct tally tallies[MAX_THREADS];
static _Atomic unsigned tally_count;
static _Thread_local struct tally *own_tally;

/* One job in 2^sample_shift is timed. Its entry holds its start, then its latency. */
static APART uint64_t samples[MAX_SAMPLES];
static unsigned sample_shift;

static uint64_t started_ns, elapsed_ns, started_cpu_ns, cpu_ns, idle_bytes;

static struct percentiles latencies;
static bool latencies_replaced;
static struct figure figures[MAX_FIGURES];
static unsigned figure_count;

static uint64_t process_cpu_ns(void)
{
	struct timespec used;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	return used.tv_sec * UINT64_C(1000000000) + used.tv_nsec;
}

uint64_t status_bytes(const char *field)
{
	const size_t len = strlen(field);
	FILE *status = fopen("/proc/self/status", "re");
	char line[256];

	while (status && fgets(line, sizeof(line), status)) {
		if (strncmp(line, field, len) == 0 && line[len] == ':') {
			fclose(status);
			return strtoull(line + len + 1, NULL, 10) * 1024;
		}
	}
	fail("cannot read %s from /proc/self/status", field);
}

/* Not getrusage(), whose peak includes that of the program that started this one. */
static uint64_t peak_bytes(void)
{
	return status_bytes("VmHWM");
}

void meter_init(uint64_t count)
{
	job_count = count;
	while (count >> sample_shift > MAX_SAMPLES)
		sample_shift++;
	memset(samples, 0, sizeof(samples));
	idle_bytes = peak_bytes();
}

void meter_start(void)
{
	started_cpu_ns = process_cpu_ns();
	started_ns = now_ns();
}

static uint64_t *sample_of(uint64_t id)
{
	const uint64_t index = id >> sample_shift;

	return index << sample_shift == id ? &samples[index - 1] : NULL;
}

void job_begin(uint64_t id)
{
	uint64_t *sample = sample_of(id);

	if (sample)
		*sample = now_ns();
}

static struct tally *claim_tally(void)
{
	const unsigned index = atomic_fetch_add(&tally_count, 1);

	if (index >= MAX_THREADS)
		fail("more than %d threads", MAX_THREADS);
	return &tallies[index];
}

void job_end(uint64_t id)
{
	if (id == 0 || id > job_count)
		fail("there is no job %" PRIu64, id);
	if (!own_tally)
		own_tally = claim_tally();

	struct tally *tally = own_tally;
	const uint64_t jobs = atomic_load_explicit(&tally->jobs, memory_order_relaxed);
	uint64_t *sample = sample_of(id);

	if (sample)
		*sample = now_ns() - *sample;
	tally->sum_of_ids += id;
	/* Pairs with the load in jobs_ended(). */
	atomic_store_explicit(&tally->jobs, jobs + 1, memory_order_release);
}

static uint64_t jobs_ended(void)
{
	uint64_t jobs = 0;

	for (unsigned i = 0; i < atomic_load(&tally_count) && i < MAX_THREADS; i++)
		jobs += atomic_load_explicit(&tallies[i].jobs, memory_order_acquire);
	return jobs;
}

/*
 * Looking from time to time spares the jobs a shared counter. Each pause is a quarter of the time
 * that seems to be left, so a run has a few dozen looks and the last one is prompt.
 */
void meter_stop(void)
{
	for (uint64_t ended; (ended = jobs_ended()) < job_count;) {
		const uint64_t now = now_ns();
		const double left = (double)(job_count - ended) / (double)(ended + 1);
		const double share = left < 0.2 ? left / 4 : 0.05;

		sleep_until(now + 20000 + (uint64_t)(share * (double)(now - started_ns)));
	}
	elapsed_ns = now_ns() - started_ns;
	cpu_ns = process_cpu_ns() - started_cpu_ns;
}

static int compare_samples(const void *a, const void *b)
{
	const uint64_t *left = a, *right = b;

	return (*left > *right) - (*left < *right);
}

struct percentiles percentiles_of(uint64_t *values, size_t count)
{
	if (count == 0)
		return (struct percentiles){0};
	qsort(values, count, sizeof(*values), compare_samples);
	return (struct percentiles){values[count / 2], values[count * 99 / 100], values[count - 1]};
}

void meter_replace_latencies(uint64_t *values, size_t count)
{
	latencies = percentiles_of(values, count);
	latencies_replaced = true;
}

void meter_add_figure(const char *name, uint64_t value)
{
	if (figure_count == MAX_FIGURES)
		fail("more than %d figures", MAX_FIGURES);
	figures[figure_count++] = (struct figure){name, value};
}

void meter_report(void)
{
	const uint64_t ended = jobs_ended(), peak = peak_bytes();
	uint64_t sum_of_ids = 0;

	for (unsigned i = 0; i < atomic_load(&tally_count); i++)
		sum_of_ids += tallies[i].sum_of_ids;
	if (ended != job_count || sum_of_ids != job_count * (job_count + 1) / 2)
		fail("jobs were lost or repeated: %" PRIu64 " ended, of %" PRIu64, ended,
		     job_count);

	if (!latencies_replaced)
		latencies = percentiles_of(samples, job_count >> sample_shift);
	printf("{\"jobs\": %" PRIu64 ", \"elapsed_ns\": %" PRIu64 ", \"cpu_ns\": %" PRIu64
	       ", \"p50_ns\": %" PRIu64 ", \"p99_ns\": %" PRIu64 ", \"max_ns\": %" PRIu64
	       ", \"peak_bytes\": %" PRIu64 ", \"idle_bytes\": %" PRIu64 ", \"more\": {",
	       ended, elapsed_ns, cpu_ns, latencies.p50, latencies.p99, latencies.max, peak,
	       idle_bytes);
	for (unsigned i = 0; i < figure_count; i++)
		printf("%s\"%s\": %" PRIu64, i ? ", " : "", figures[i].name, figures[i].value);
	puts("}}");
}
