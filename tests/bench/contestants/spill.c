/* Durable jobs, and what a program would do without them. */
#include "harness.h"
#include "meter.h"
#include "stores/payload.h"

#include <ringpool.h>
#include <ringpool/spill.h>

#include <limits.h>
#include <semaphore.h>
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

/* How many submits may be outstanding. */
#define WINDOW 4096

static struct ringpool *pool;
static struct ringpool_spill *spill;
static sem_t window;

static void must_spill(int result)
{
	if (result < 0)
		fail("%s", ringpool_spill_last_error());
}

static int handle(const struct ringpool_spill_job *job, void *arg)
{
	(void)arg;
	job_end(((const struct payload *)job->payload)->id);
	return 0;
}

static void start_pool(void)
{
	struct ringpool_options options;

	ringpool_options_init(&options);
	options.tasks.max_workers = 1;
	must(ringpool_create(&pool, &options), "ringpool_create");
}

static void open_spill(enum ringpool_spill_mode mode)
{
	struct ringpool_spill_options options;
	char store[PATH_MAX];

	start_pool();
	snprintf(store, sizeof(store), "sqlite:%s", setting_text("file"));
	ringpool_spill_options_init(&options);
	options.mode = mode;
	must_spill(ringpool_spill_open(&spill, pool, store, &options));
	must_spill(ringpool_spill_register(spill, "job", handle, NULL));
}

static void finish(void)
{
	if (spill) {
		must_spill(ringpool_spill_close(spill, 0));
		unlink(setting_text("file"));
	}
	must(ringpool_destroy(pool, RINGPOOL_FOREVER), "ringpool_destroy");
}

static void on_stored(int result, void *id)
{
	must_spill(result);
	if (id)
		job_end((uintptr_t)id);
	sem_post(&window);
}

static void store_all(bool ends_when_stored)
{
	sem_init(&window, 0, WINDOW);
	meter_start();
	for (struct payload payload = {.id = 1}; payload.id <= job_count; payload.id++) {
		sem_wait(&window);
		job_begin(payload.id);
		must_spill(ringpool_spill_submit_async(
			spill, "job", &payload, sizeof(payload), on_stored,
			ends_when_stored ? (void *)(uintptr_t)payload.id : NULL));
	}
}

/* Each job is stored, run and removed. */
static void run_always(void)
{
	open_spill(RINGPOOL_SPILL_ALWAYS);
	must_spill(ringpool_spill_start(spill));
	store_all(false);
	must_spill(ringpool_spill_wait_empty(spill, RINGPOOL_FOREVER));
	meter_stop();
	finish();
}

static void run_backlog(void)
{
	open_spill(RINGPOOL_SPILL_ALWAYS);
	store_all(true);
	meter_stop();
	finish();
}

/* Each job is only stored: no index, no run and no removal. */
static void run_commit_each(void)
{
	static const char setup[] = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
				    "CREATE TABLE jobs (payload BLOB)";
	sqlite3 *db;
	sqlite3_stmt *insert;

	if (sqlite3_open(setting_text("file"), &db) || sqlite3_exec(db, setup, NULL, NULL, NULL) ||
	    sqlite3_prepare_v2(db, "INSERT INTO jobs VALUES (?)", -1, &insert, NULL))
		fail("%s", sqlite3_errmsg(db));
	meter_start();
	for (struct payload payload = {.id = 1}; payload.id <= job_count; payload.id++) {
		job_begin(payload.id);
		sqlite3_bind_blob(insert, 1, &payload, sizeof(payload), SQLITE_STATIC);
		if (sqlite3_step(insert) != SQLITE_DONE || sqlite3_reset(insert))
			fail("%s", sqlite3_errmsg(db));
		job_end(payload.id);
	}
	meter_stop();
	sqlite3_finalize(insert);
	sqlite3_close(db);
	unlink(setting_text("file"));
}

/* In bursts that fit the pool's queue, so that there is never a backlog. */
static void submit_bursts(void (*submit)(const struct payload *))
{
	meter_start();
	for (struct payload payload = {.id = 1}; payload.id <= job_count; payload.id++) {
		job_begin(payload.id);
		submit(&payload);
		if (payload.id % WINDOW == 0)
			must(ringpool_wait_idle(pool, RINGPOOL_FOREVER), "ringpool_wait_idle");
	}
	meter_stop();
	finish();
}

static void submit_durable(const struct payload *payload)
{
	if (ringpool_spill_submit(spill, "job", payload, sizeof(*payload)) != RINGPOOL_SPILL_DIRECT)
		fail("a job did not go straight to the pool");
}

static void run_overflow(void)
{
	open_spill(RINGPOOL_SPILL_OVERFLOW);
	must_spill(ringpool_spill_start(spill));
	submit_bursts(submit_durable);
}

struct plain_job {
	struct ringpool_job job;
	struct payload payload;
};

static int64_t handle_plain(void *payload)
{
	job_end(((const struct payload *)payload)->id);
	return 0;
}

static void check_plain(struct ringpool_job *job, int64_t result)
{
	(void)job;
	must(result, "a job");
}

static void submit_plain(const struct payload *payload)
{
	static struct plain_job jobs[WINDOW];
	struct plain_job *const plain = &jobs[payload->id % WINDOW];

	plain->payload = *payload;
	ringpool_prep_task(&plain->job, handle_plain, &plain->payload);
	must(ringpool_submit(pool, &plain->job, check_plain), "ringpool_submit");
}

/* A task with a copy of its payload and a callback, which allocates nothing. */
static void run_plain(void)
{
	start_pool();
	submit_bursts(submit_plain);
}

const struct workload workloads[] = {
	{"always", run_always},     {"backlog", run_backlog}, {"commit-each", run_commit_each},
	{"overflow", run_overflow}, {"plain", run_plain},     {0},
};
