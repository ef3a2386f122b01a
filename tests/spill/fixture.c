#include "fixture.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

/* A program that is built with other flags runs the same tests with them. */
#ifndef SPILL_FLAGS
#define SPILL_FLAGS 0
#endif

char store[512];
atomic_int noted;
struct gate gate;

static int numbers[8192];

struct ringpool_spill_options spill_options(enum ringpool_spill_mode mode)
{
	struct ringpool_spill_options options;

	ringpool_spill_options_init(&options);
	options.mode = mode;
	options.flags = SPILL_FLAGS;
	options.retry_ns = RINGPOOL_MS(1);
	return options;
}

struct ringpool_spill *spill_open(struct ringpool *pool, struct ringpool_spill_options options)
{
	struct ringpool_spill *spill;

	if (ringpool_spill_open(&spill, pool, store, &options) != 0)
		fail_at(__FILE__, __LINE__, "open failed: %s", ringpool_spill_last_error());
	require_eq(ringpool_spill_register(spill, "note", note, NULL), 0);
	return spill;
}

struct ringpool_spill *spill_started(struct ringpool *pool, struct ringpool_spill_options options)
{
	struct ringpool_spill *const spill = spill_open(pool, options);

	require_eq(ringpool_spill_start(spill), 0);
	return spill;
}

struct ringpool_spill *held_spill(struct ringpool *pool, enum ringpool_spill_mode mode,
				  ringpool_spill_handler_fn *holder)
{
	struct ringpool_spill *const spill = spill_open(pool, spill_options(mode));

	gate_init(&gate);
	require_eq(ringpool_spill_register(spill, "hold", holder, spill), 0);
	require_eq(ringpool_spill_start(spill), 0);
	require(submit_number(spill, "hold", 0) >= 0);
	AWAIT(gate.arrived == 1);
	return spill;
}

struct ringpool_spill_stats spill_stats(struct ringpool_spill *spill)
{
	struct ringpool_spill_stats stats;

	require_eq(ringpool_spill_get_stats(spill, &stats), 0);
	return stats;
}

void spill_finish(struct ringpool_spill *spill)
{
	require_eq(ringpool_spill_wait_empty(spill, hang_ns()), 0);
	require_eq(spill_stats(spill).backlog, 0);
	require_eq(ringpool_spill_close(spill, 0), 0);
}

void require_no_open(int error, const char *words)
{
	struct ringpool *const pool = pool_default();
	struct ringpool_spill *spill;

	require_eq(ringpool_spill_open(&spill, pool, store, NULL), error);
	require(spill == NULL);
	require_text(ringpool_spill_last_error(), words);
	pool_finish(pool);
}

struct ringpool *narrow_pool(uint32_t queue)
{
	return pool_from(sized_options(RINGPOOL_TASK_CREW, 1, queue));
}

int submit_number(struct ringpool_spill *spill, const char *handler, int number)
{
	return ringpool_spill_submit(spill, handler, &number, sizeof(number));
}

int number_of(const struct ringpool_spill_job *job)
{
	require_eq(job->size, sizeof(int));
	return *(const int *)job->payload;
}

static void count_stored(int result, void *count)
{
	require_eq(result, RINGPOOL_SPILL_STORED);
	count_call(count);
}

void store_numbers(struct ringpool_spill *spill, int first, int count)
{
	store_numbers_for(spill, "note", first, count);
}

void store_numbers_for(struct ringpool_spill *spill, const char *handler, int first, int count)
{
	atomic_int stored = 0;

	for (int i = first; i < first + count; i++)
		require_eq(ringpool_spill_submit_async(spill, handler, &i, sizeof(i), count_stored,
						       &stored),
			   RINGPOOL_SPILL_PENDING);
	AWAIT(stored == count);
}

double metric_of(struct ringpool_spill *spill, const char *sample)
{
	char start[256];
	char *text;
	const int len = ringpool_spill_format_metrics(spill, &text);

	require(len > 0);
	require_eq(len, strlen(text));
	(void)snprintf(start, sizeof(start), "\nringpool_spill_%s ", sample);

	const char *const line = strstr(text, start);
	const double value = line ? strtod(line + strlen(start), NULL) : -1;

	free(text);
	return value;
}

int jobs_in_state(struct ringpool_spill *spill, const char *state)
{
	char sample[128];

	(void)snprintf(sample, sizeof(sample), "jobs{pool=\"ringpool\",state=\"%s\"}", state);
	return (int)metric_of(spill, sample);
}

int note(const struct ringpool_spill_job *job, void *arg UNUSED)
{
	const int place = noted++;

	require(place < LENGTH(numbers));
	numbers[place] = number_of(job);
	return 0;
}

void require_noted_in_order(int count)
{
	require_eq(noted, count);
	for (int i = 0; i < count; i++)
		require_eq(numbers[i], i);
}

static int compare_numbers(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

void require_noted_once(int count)
{
	qsort(numbers, (size_t)noted, sizeof(*numbers), compare_numbers);
	require_noted_in_order(count);
}

bool dies_in_child(void (*fn)(void))
{
	const pid_t child = fork();
	int status;

	if (!child) {
		fn();
		_exit(0);
	}
	require_eq(waitpid(child, &status, 0), child);
	require(!status || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
	return status;
}
