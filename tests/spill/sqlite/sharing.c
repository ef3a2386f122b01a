/* Several users of one store. */
#include "bare.h"

#include "spill/stores/sqlite/locks.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

static void require_busy(unsigned flags, const char *words)
{
	struct store *bare;

	require_eq(store_open(&bare, store, flags), -EBUSY);
	require_text(ringpool_spill_last_error(), words);
}

/* Returns the descriptor that holds it, or -1. */
static int lock_as_release_1_0(void)
{
	const int fd = open("jobs.db-lock", O_RDWR | O_CLOEXEC);

	require(fd >= 0);
	if (fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
		return fd;
	close(fd);
	return -1;
}

TEST_STORES(a_store_is_shared_only_if_all_its_users_ask_for_that)
{
	struct store *const alone = bare_open(0);

	require_busy(0, "locked");
	require_busy(STORE_SHARED, "RINGPOOL_SPILL_SHARED");
	require_eq(lock_as_release_1_0(), -1);
	bare_close(alone);

	struct store *const first = bare_open(STORE_SHARED);
	struct store *const second = bare_open(STORE_SHARED);

	bare_close(first);
	require_busy(0, "RINGPOOL_SPILL_SHARED");
	require_eq(lock_as_release_1_0(), -1);
	bare_close(second);

	require(lock_as_release_1_0() >= 0);
	require_busy(STORE_SHARED, "RINGPOOL_SPILL_SHARED");
}

static struct ringpool_spill *shared_spill(struct ringpool *pool)
{
	struct ringpool_spill_options options = spill_options(RINGPOOL_SPILL_OVERFLOW);

	options.flags = RINGPOOL_SPILL_SHARED;
	return spill_open(pool, options);
}

TEST_STORES(one_spill_at_a_time_runs_the_jobs_that_the_others_store)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *const first = shared_spill(pool);
	struct ringpool_spill *const second = shared_spill(pool);

	require_eq(ringpool_spill_start(first), 0);
	require_eq(ringpool_spill_start(second), -EBUSY);
	require_text(ringpool_spill_last_error(), "another spill runs");
	store_numbers(second, 0, 100);
	require_eq(ringpool_spill_wait_empty(second, hang_ns()), 0);
	require_eq(spill_stats(second).succeeded, 0);
	spill_finish(first);

	store_numbers(second, 100, 100);
	require_eq(ringpool_spill_start(second), 0);
	spill_finish(second);
	require_noted_in_order(200);
	pool_finish(pool);
}

#define WRITERS 6
#define EACH 20

TEST_STORES(processes_that_make_a_store_together_each_keep_their_jobs_in_order)
{
	const struct pair starter = pipe_pair();
	uint64_t stored[WRITERS] = {0};
	struct claim claim;
	int status;

	for (uint64_t writer = 0; writer < WRITERS; writer++) {
		if (fork())
			continue;
		skip_bytes(starter.near, 1);

		struct store *const bare = bare_open(STORE_SHARED);

		for (uint64_t turn = 1; turn < EACH; turn += 2)
			bare_append(bare, (struct record){.id = writer * EACH + turn, .turn = turn},
				    2);
		bare_close(bare);
		_exit(0);
	}
	write_all(starter.far, (char[WRITERS]){0}, WRITERS);
	while (wait(&status) > 0)
		require_eq(status, 0);

	struct store *const bare = bare_consumer(0);

	require_jobs(bare, WRITERS * EACH, 0, 0, 0);
	bare_claim(bare, WRITERS * EACH, &claim);
	list_for_each (link, &claim.records) {
		const uint64_t number = record_of(link)->id - 1;

		require_eq(number % EACH, stored[number / EACH]++);
	}
	records_free(&claim.records);
	bare_close(bare);
}

#define OTHERS 100000 /* the ids of another writer's jobs begin here */

/* Each of the consumer's jobs is stored at once, or is direct and comes at the end, last first. */
TEST_STORES(direct_jobs_keep_their_turn_among_the_jobs_of_another_writer)
{
	struct store *const consumer = bare_consumer(STORE_SHARED);
	struct store *const other = bare_open(STORE_SHARED);
	struct record direct[200];
	int directs = 0;
	uint64_t others = 0;
	uint32_t seed = 1;
	struct claim claim;

	bare_claim(consumer, 0, &claim);
	for (uint64_t turn = 1; turn <= LENGTH(direct); turn++) {
		if (next_random(&seed) % 4 == 0) {
			const uint32_t count = 1 + next_random(&seed) % 20;

			bare_append(other,
				    (struct record){.id = OTHERS + others, .turn = others + 1},
				    (int)count);
			others += count;
		}
		if (next_random(&seed) % 4 == 0)
			bare_claim(consumer, 0, &claim);
		if (next_random(&seed) % 4) {
			direct[directs++] = (struct record){.id = turn,
							    .turn = turn,
							    .after = claim.newest,
							    .fate = FATE_IN_TURN};
		} else {
			bare_append(consumer, (struct record){.id = turn, .turn = turn}, 1);
			bare_claim(consumer, 0, &claim);
		}
	}
	while (directs)
		bare_append(consumer, direct[--directs], 1);
	bare_append(consumer, direct[0], 1); /* a repeat does no harm */

	uint64_t next[] = {1, OTHERS};

	bare_claim(consumer, 1024, &claim);
	list_for_each (link, &claim.records)
		require_eq(record_of(link)->id, next[record_of(link)->id >= OTHERS]++);
	require_eq(next[0], LENGTH(direct) + 1);
	require_eq(next[1], OTHERS + others);
	records_free(&claim.records);
	bare_close(other);
	bare_close(consumer);
}

TEST_STORES(direct_jobs_whose_places_are_taken_overwrite_nothing)
{
	struct store *const bare = bare_consumer(0);

	for (uint64_t id = 1; id <= 4; id++)
		bare_append(bare, (struct record){.id = id, .turn = 1, .fate = FATE_IN_TURN}, 1);
	require_eq(bare_drain(bare, 1), 4);
	bare_close(bare);
}

TEST_STORES(jobs_that_end_in_a_row_take_no_other_job_with_them)
{
	struct store *const bare = bare_consumer(0);
	struct claim claim;

	/* The last has the place of the first, and so goes between the first and the second. */
	bare_append(bare, (struct record){.id = 1, .turn = 1}, 4);
	bare_claim(bare, 4, &claim);
	bare_append(bare, (struct record){.id = 5, .turn = 1, .fate = FATE_IN_TURN}, 1);
	sqlite3_close(run_sql("UPDATE jobs SET state = 3 WHERE id = 3"));
	bare_settle(bare, &claim, FATE_DONE);
	require_jobs(bare, 1, 0, 0, 1);
	require_eq(bare_drain(bare, 5), 1);
	bare_close(bare);
}

static void die_with_three_claimed_and_one_begun(void)
{
	struct store *const bare = bare_consumer(STORE_SHARED);
	struct claim claim;

	bare_claim(bare, 1, &claim);
	record_of(claim.records.next)->attempts = record_of(claim.records.next)->crashes = 1;
	bare_settle(bare, &claim, FATE_BEGUN);
	bare_claim(bare, 2, &claim);
	(void)raise(SIGKILL);
}

TEST_STORES(the_jobs_of_a_dead_consumer_count_as_due_until_the_next_one_claims_them)
{
	struct store *const first = bare_open(0);
	struct claim claim;

	bare_append(first, (struct record){.id = 1}, 4);
	bare_close(first);
	require(dies_in_child(die_with_three_claimed_and_one_begun));

	struct store *const other = bare_open(STORE_SHARED);
	struct store *const heir = bare_consumer(STORE_SHARED);

	require_jobs(other, 4, 0, 0, 0);
	require_jobs(heir, 4, 0, 0, 0);
	require(bare_find(other, 1).recovered);
	require_eq(other->ops->remove(other, 3), JOB_DUE);

	bare_claim(heir, 3, &claim);
	list_for_each (link, &claim.records) {
		const struct record *const record = record_of(link);

		require_eq(record->recovered, record->id != 4);
		require_eq(record->crashes, record->id == 1);
		require_eq(record->attempts, record->id == 1);
	}
	records_free(&claim.records);

	/* Neither an open nor another's claim disturbs a live consumer. */
	bare_close(bare_open(STORE_SHARED));
	bare_claim(other, 0, &claim);
	require_jobs(other, 0, 3, 0, 0);
	require_eq(other->ops->remove(other, 1), JOB_CLAIMED);
	bare_close(heir);
	bare_close(other);
}

static struct store *waiter;
static pthread_t waiter_thread;
static bool stalls;

static void *append_second(void *arg UNUSED)
{
	bare_append(waiter, (struct record){.id = 2}, 1);
	return NULL;
}

static bool has_arrived_since(int fd, uint64_t time)
{
	struct flock place = {.l_type = F_WRLCK, .l_start = (off_t)(LOCK_LINE + time)};

	require_eq(fcntl(fd, F_OFD_GETLK, &place), 0);
	return place.l_type != F_UNLCK;
}

static int let_a_waiter_arrive(void *arg UNUSED)
{
	if (!stalls)
		return 0;

	const int fd = open("jobs.db-lock", O_RDONLY | O_CLOEXEC);
	const uint64_t before = now_ns();

	stalls = false;
	waiter_thread = thread_start(append_second, NULL);
	AWAIT(has_arrived_since(fd, before));
	return close(fd);
}

static void watch_commits(sqlite3 *db)
{
	sqlite3_commit_hook(db, let_a_waiter_arrive, NULL);
}

TEST_STORES(a_busy_writer_cannot_pass_one_that_waits)
{
	waiter = bare_open(STORE_SHARED);
	watch_connections(watch_commits);

	struct store *const busy = bare_consumer(STORE_SHARED);

	stalls = true;
	bare_append(busy, (struct record){.id = 1}, 1);
	bare_append(busy, (struct record){.id = 3}, 1);
	thread_join(waiter_thread);
	require_eq(bare_drain(busy, 1), 3);
	bare_close(busy);
	bare_close(waiter);
}

TEST_EACH(a_reader_works_beside_release_1_0_and_changes_nothing, has_additions, 2)
{
	use_store();

	struct store *bare = bare_open(0);

	bare_append(bare, (struct record){.id = 1}, 2);
	bare_append(bare, (struct record){.id = 3, .fate = FATE_DELAYED, .delay_ns = AN_HOUR}, 1);
	bare_close(bare);
	if (!has_additions)
		strip_additions();
	sqlite3_close(run_sql("UPDATE jobs SET state = 1, attempts = 1 WHERE id = 1"));
	require_eq(utimensat(AT_FDCWD, "jobs.db", (struct timespec[2]){0}, 0), 0);

	const int holder = lock_as_release_1_0();
	struct stat status;

	bare = bare_open(STORE_EXISTING | STORE_READ_ONLY);
	require_jobs(bare, 1, 1, 1, 0);
	close(holder);
	require_eq(unlink("jobs.db-lock"), 0);
	require_jobs(bare, 2, 0, 1, 0);
	require_eq(bare_find(bare, 1).crashes, 1);
	require_eq(bare->ops->remove(bare, 2), -EROFS);
	bare_close(bare);
	require_eq(count_files(), 1);
	require_eq(stat("jobs.db", &status), 0);
	require_eq(status.st_mtime, 0);
}
