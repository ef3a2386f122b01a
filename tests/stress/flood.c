/* A flood: one pool takes millions of short jobs, as fast as several threads can submit them.
 *
 * The other rounds meet more kinds of job, but spend their time in the kernel and in pauses. This
 * one is for what only volume finds: a window of a few instructions, or a count that drifts. */
#include "stress.h"

#include <semaphore.h>

#define MOST_SOURCES 4
#define MOST_DROPS 2048 /* in one wave */
#define MOST_HOPS 8
#define FILE_WORDS 512 /* word N of the file is N */

enum sort {
	CELL,
	FUTURE,
	TASK,
	KEYED_TASK,
	MESSAGE,
	READ,
	FIBER
};

/* A job that is used again in each wave. But for `live`, only the library orders its fields. */
struct drop {
	struct ringpool_job job;
	struct source *source;
	enum sort sort;
	uint32_t home, hops;
	uint64_t ticket;
	uint64_t proof; /* the ticket, once the job has run */
	atomic_bool live;
};

/* A thread that submits a wave of jobs, waits for it, and begins another. */
struct source {
	pthread_t thread;
	uint32_t number;
	uint64_t tickets, last_keyed;
	atomic_uint unfinished;
	sem_t wave_over;
	_Atomic uint64_t accepted, ran;
	struct drop drops[MOST_DROPS];
};

static struct ringpool *pool;
static uint32_t homes;
static uint64_t jobs_each;
static int file;

static void count_down(struct source *source)
{
	if (atomic_fetch_sub(&source->unfinished, 1) == 1)
		sem_post(&source->wave_over);
}

static void end(struct drop *drop, bool ran)
{
	require(atomic_exchange_explicit(&drop->live, false, memory_order_relaxed));
	if (drop->sort != MESSAGE)
		require_eq(drop->proof == drop->ticket, ran);
	add(drop->source->accepted, 1);
	add(drop->source->ran, ran);
}

static int64_t prove(void *arg)
{
	struct drop *drop = arg;

	require(peek(drop->live) && drop->proof != drop->ticket);
	drop->proof = drop->ticket;
	if (drop->sort == KEYED_TASK) {
		require(drop->source->last_keyed < drop->ticket);
		drop->source->last_keyed = drop->ticket;
	} else if (drop->sort == FIBER) {
		ringpool_sleep(0);
	}
	return (int64_t)drop->ticket;
}

static void run_cell(void *arg)
{
	struct drop *drop = arg;

	prove(drop);
	end(drop, true);
	count_down(drop->source);
}

static void abandon_cell(void (*fn)(void *) UNUSED, void *arg)
{
	struct drop *drop = arg;

	end(drop, false);
	count_down(drop->source);
}

static void end_job(struct drop *drop)
{
	static const int errors[] = {
		[RINGPOOL_CANCELLED] = -ECANCELED,
		[RINGPOOL_EXPIRED] = -ETIMEDOUT,
		[RINGPOOL_DISCARDED] = -ENOBUFS,
	};
	const struct ringpool_job *job = &drop->job;

	if (job->outcome != RINGPOOL_RAN)
		require_eq(job->result, errors[job->outcome]);
	else if (drop->sort == MESSAGE || drop->sort == READ)
		require_eq(job->result, drop->sort == READ ? sizeof(drop->proof) : 0);
	else
		require_eq(job->result, drop->ticket);
	end(drop, job->outcome == RINGPOOL_RAN);
}

/* A message goes on from home to home. */
static void called_back(struct ringpool_job *job, int64_t result UNUSED)
{
	struct drop *drop = job->data;

	require_eq(ringpool_home(), drop->home);
	end_job(drop);
	if (drop->sort != MESSAGE || !drop->hops--) {
		count_down(drop->source);
		return;
	}
	if (one_in(4))
		drop->home = 1 + below(homes);
	atomic_store_explicit(&drop->live, true, memory_order_relaxed);
	require_eq(ringpool_submit_to(pool, drop->home, job, called_back), 0);
}

static int submit(struct drop *drop)
{
	struct ringpool_job *job = &drop->job;

	switch (drop->sort) {
	case CELL:
		return ringpool_execute(pool, run_cell, drop);
	case MESSAGE:
		ringpool_prep_nop(job);
		break;
	case READ:
		drop->ticket = 1 + below(FILE_WORDS - 1);
		ringpool_prep_read(job, file, &drop->proof, sizeof(drop->proof),
				   (int64_t)(drop->ticket * sizeof(drop->proof)));
		break;
	case FIBER:
		ringpool_prep_fiber(job, prove, drop);
		break;
	default:
		ringpool_prep_task(job, prove, drop);
	}
	job->key = drop->sort == KEYED_TASK ? drop->source->number : 0;
	job->timeout_ns = one_in(128) ? up_to(RINGPOOL_MS(1)) : 0;
	job->flags = one_in(32) ? ONE_OF(RINGPOOL_URGENT, RINGPOOL_BACKGROUND) : 0;
	if (drop->sort == FUTURE)
		return ringpool_submit(pool, job, NULL);
	return ringpool_submit_to(pool, drop->home, job, called_back);
}

static enum sort any_sort(void)
{
	if (one_in(16))
		return ONE_OF(READ, FIBER);
	return ONE_OF(CELL, CELL, CELL, FUTURE, FUTURE, TASK, KEYED_TASK, MESSAGE);
}

/* Returns whether the pool accepted it. */
static bool let_fall(struct drop *drop, enum sort sort)
{
	drop->sort = sort;
	drop->home = 1 + below(homes);
	drop->hops = below(MOST_HOPS);
	drop->ticket = ++drop->source->tickets;
	drop->proof = 0;
	require(!atomic_exchange_explicit(&drop->live, true, memory_order_relaxed));

	const int rc = submit(drop);

	if (rc) {
		require_eq(rc, -EAGAIN);
		require(atomic_exchange(&drop->live, false) && !drop->proof);
		count_down(drop->source);
	}
	return !rc;
}

static void play_wave(struct source *source)
{
	const uint32_t size = one_in(8) ? up_to(MOST_DROPS) : 1 + below(MOST_DROPS);
	const enum sort usual = any_sort();
	struct drop *futures[MOST_DROPS];
	uint32_t future_count = 0;

	source->unfinished = size;
	for (uint32_t i = 0; i < size; i++) {
		struct drop *drop = &source->drops[i];
		const enum sort sort = one_in(8) ? any_sort() : usual;

		if (let_fall(drop, sort) && sort == FUTURE)
			futures[future_count++] = drop;
		if (one_in(128))
			ringpool_cancel(&source->drops[i + 1 - up_to(i + 1)].job);
	}
	for (uint32_t i = 0; i < future_count; i++) {
		require_eq(ringpool_wait(&futures[i]->job, RINGPOOL_FOREVER), 0);
		end_job(futures[i]);
		count_down(source);
	}
	require_eq(sem_wait(&source->wave_over), 0);
}

static void *pour(void *arg)
{
	struct source *source = arg;

	dice_seed_thread(source->number);
	for (int i = 0; i < MOST_DROPS; i++) {
		source->drops[i].source = source;
		source->drops[i].job.data = &source->drops[i];
	}
	while (peek(source->accepted) < jobs_each)
		play_wave(source);
	return NULL;
}

static struct ringpool_options flood_options(void)
{
	struct ringpool_options options = homes_options(homes);

	options.tasks.max_workers = 1 + below(MOST_WORKERS);
	options.tasks.queue_limit = ONE_OF(256, 4096, 4096, RINGPOOL_UNBOUNDED);
	options.tasks.growth = ONE_OF(RINGPOOL_GROW_ADAPTIVE, RINGPOOL_GROW_EAGER);
	options.tasks.idle_timeout_ns = ONE_OF(RINGPOOL_MS(1), RINGPOOL_MS(1000));
	options.tasks.target_wait_ns = ONE_OF(0, 0, 0, RINGPOOL_MS(1));
	options.tasks.policy.kind = ONE_OF(RINGPOOL_REJECT, RINGPOOL_DISCARD_OLDEST,
					   RINGPOOL_CALLER_RUNS, RINGPOOL_BLOCK);
	options.on_abandon = abandon_cell;
	return options;
}

void play_flood(uint32_t seed, uint32_t jobs)
{
	dice_seed_round(seed);

	const uint32_t count = 1 + below(MOST_SOURCES);
	struct source *sources = calloc(count, sizeof(*sources));
	uint64_t accepted = 0, ran = 0;

	require(sources);
	file = scratch_file();
	for (uint64_t word = 0; word < FILE_WORDS; word++)
		require_eq(write(file, &word, sizeof(word)), sizeof(word));
	jobs_each = jobs / count;
	homes = 1 + below(3);
	pool = pool_from(flood_options());
	for (uint32_t i = 0; i < count; i++) {
		sources[i].number = i + 1;
		require_eq(sem_init(&sources[i].wave_over, 0, 0), 0);
		sources[i].thread = thread_start(pour, &sources[i]);
	}
	for (uint32_t i = 0; i < count; i++) {
		thread_join(sources[i].thread);
		accepted += sources[i].accepted;
		ran += sources[i].ran;
	}
	pool_settle(pool);

	const struct ringpool_crew_stats tasks = crew_stats(pool, RINGPOOL_TASK_CREW);
	const struct ringpool_crew_stats io = crew_stats(pool, RINGPOOL_IO_CREW);

	require_eq(tasks.accepted + io.accepted, accepted);
	require_eq(tasks.ran + io.ran, ran);
	tally->jobs[RINGPOOL_TASK_CREW] += tasks.accepted;
	tally->jobs[RINGPOOL_IO_CREW] += io.accepted;
	pool_finish(pool);
	close(file);
	free(sources);
}
