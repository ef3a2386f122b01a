/*
 * How many workers? Tasks that compute want about one for each CPU. Tasks that wait want many, and
 * waits that a ring can do want none.
 */
#include "demo.h"

#include <stdatomic.h>
#include <stdio.h>

#define USAGE "Usage: sizing [--full]\n\n  --full  give the blocking preset all %d waits\n"

enum {
	CPU_TASKS = 1000000,
	WAITS = 1000,
	WAIT_MS = 500,
	SCALED_ROUNDS = 4,
	QUERIES = 2000,
	QUERY_MS = 10,
	CONNECTIONS = 200
};

static atomic_uint_fast64_t checksum;

static void compute(void *seed)
{
	uint64_t state = (uintptr_t)seed;

	for (int i = 0; i < 100; i++)
		state = (state ^ state >> 29) * 0xbf58476d1ce4e5b9U + 1;
	atomic_fetch_xor_explicit(&checksum, state, memory_order_relaxed);
}

static void wait_in_thread(void *unused)
{
	(void)unused;
	sleep_ms(WAIT_MS);
}

static void print_row(const char *how, uint64_t jobs, uint32_t threads, double started)
{
	say("  %-16s %8ju jobs %4u threads %7.2f s\n", how, (uintmax_t)jobs, threads,
	    seconds_now() - started);
}

static void run_tasks(const char *how, const struct ringpool_options *options, void (*task)(void *),
		      uint32_t count)
{
	struct ringpool *const pool = must_create(options);
	const double started = seconds_now();

	for (uintptr_t i = 0; i < count; i++)
		must(ringpool_execute(pool, task, (void *)i), "submit");

	const struct ringpool_crew_stats tasks = finish(pool).tasks;

	print_row(how, tasks.ran, tasks.largest_workers, started);
}

static void wait_in_ring(void)
{
	static struct ringpool_job jobs[WAITS];
	struct ringpool *const pool = must_create(NULL);
	const double started = seconds_now();

	for (int i = 0; i < WAITS; i++) {
		ringpool_prep_sleep(&jobs[i], RINGPOOL_MS(WAIT_MS));
		must(ringpool_submit(pool, &jobs[i], NULL), "submit");
	}

	const struct ringpool_crew_stats io = finish(pool).io;

	print_row("ring jobs", io.ran, io.largest_workers, started);
}

static void query(void *unused)
{
	(void)unused;
	sleep_ms(QUERY_MS);
}

static void run_queries(const char *how, const struct ringpool_options *options)
{
	struct ringpool *const pool = must_create(options);
	const double started = seconds_now();

	for (int i = 0; i < QUERIES; i++)
		must(ringpool_execute(pool, query, NULL), "submit");

	const struct ringpool_crew_stats tasks = finish(pool).tasks;

	say("  %-16s %5ju queries %4u threads %7.0f a second\n", how, (uintmax_t)tasks.ran,
	    tasks.largest_workers, QUERIES / (seconds_now() - started));
}

/* A worker makes one query at a time, so their number sets the rate, whatever the CPUs. */
static void size_for_a_database(void)
{
	struct ringpool_options options;

	say("A database client, whose queries block for %d ms:\n", QUERY_MS);
	ringpool_options_init(&options);
	ringpool_preset_blocking(&options);
	run_queries("blocking preset", &options);

	ringpool_options_init(&options);
	run_queries("defaults", &options);
	options.tasks.max_workers = CONNECTIONS;
	run_queries("200, adaptive", &options);
	options.tasks.growth = RINGPOOL_GROW_EAGER;
	run_queries("200, eager", &options);
}

int main(int argc, char **argv)
{
	const bool full = argc == 2 && strcmp(argv[1], "--full") == 0;
	struct ringpool_options options;

	if (argc > 1 && strcmp(argv[1], "--help") == 0) {
		say(USAGE, WAITS);
		return EXIT_SUCCESS;
	}
	if (argc > 1 && !full) {
		fprintf(stderr, USAGE, WAITS);
		return 2;
	}

	say("Small tasks that compute:\n");
	ringpool_options_init(&options);
	ringpool_preset_cpu(&options);
	run_tasks("CPU preset", &options, compute, CPU_TASKS);

	say("Waits of %d ms:\n", WAIT_MS);
	ringpool_preset_blocking(&options);

	const uint32_t workers = options.tasks.max_workers;
	const bool scaled = !full && SCALED_ROUNDS * workers < WAITS;

	run_tasks("blocking preset", &options, wait_in_thread,
		  scaled ? SCALED_ROUNDS * workers : WAITS);
	if (scaled) {
		const uint32_t rounds = (WAITS + workers - 1) / workers;

		say("    (all %d would need %.1f s; --full runs them)\n", WAITS,
		    rounds * WAIT_MS / 1e3);
	}
	run_tasks("adaptive", NULL, wait_in_thread, WAITS);
	wait_in_ring();
	size_for_a_database();
	return EXIT_SUCCESS;
}
