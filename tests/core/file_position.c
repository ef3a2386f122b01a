/* Transfers at offset -1 on a file are atomic, as read(2) and write(2) are. Those on one
 * descriptor at one home also keep their order where they can, though no header promises it. */
#include "harness.h"

#include <fcntl.h>

enum {
	RECORD = 4096, /* a size and an alignment that O_DIRECT takes */
	RECORDS = 100,
	LANES = 4
};

enum file {
	ON_DISK,
	IN_MEMORY,
	DIRECT,
	FILES
};

/* Who makes the transfers. Record i goes by lane i % LANES, which may have a duplicate of the
 * descriptor, a home or a thread to itself. */
enum route {
	ONE_HOME,
	ONE_HOME_BY_DUPLICATES,
	HOMES,
	HOMES_BY_DUPLICATES,
	TASKS,
	TASKS_BY_DUPLICATES,
	TASK_HOME_AND_SYSTEM_CALLS,
	ROUTES
};

static struct ringpool *pool;
static struct ringpool_job jobs[RECORDS];
static _Alignas(RECORD) char records[RECORDS][RECORD];
static struct iovec halves[RECORDS][2];
static int file, lane_fds[LANES];
static bool writing;
static pthread_barrier_t all_ready;

static void number_records(void)
{
	for (int i = 0; i < RECORDS; i++)
		memset(records[i], i + 1, RECORD);
}

/* Each record is there once and whole, and each of the `lanes` has kept its order. */
static void require_all_records(int lanes)
{
	bool seen[RECORDS] = {0};
	int place_of_job[RECORDS];

	for (int i = 0; i < RECORDS; i++) {
		const int number = records[i][0] - 1;

		require(number >= 0 && number < RECORDS && !seen[number]);
		require_eq(memcmp(records[i], records[i] + 1, RECORD - 1), 0);
		seen[number] = true;
		place_of_job[writing ? number : i] = writing ? i : number;
	}
	for (int i = lanes; i < RECORDS; i++)
		if (place_of_job[i] < place_of_job[i - lanes])
			fail_at(__FILE__, __LINE__, "job %d has overtaken job %d", i, i - lanes);
}

/* Where the file system has no O_DIRECT, the file stays an ordinary one. */
static void start(enum file kind, bool duplicates)
{
	pool = pool_from(homes_options(LANES));
	file = kind == IN_MEMORY ? memory_file() : scratch_file();
	number_records();
	if (!writing) {
		require_eq(pwrite(file, records, sizeof(records), 0), sizeof(records));
		memset(records, 0, sizeof(records));
	}
	if (kind == DIRECT)
		require(fcntl(file, F_SETFL, O_DIRECT) == 0 || errno == EINVAL);
	for (int lane = 0; lane < LANES; lane++)
		lane_fds[lane] = duplicates ? dup(file) : file;
}

/* Plain and vectored transfers alternate in each lane, with each flag that changes their way. */
static struct ringpool_job *prep_record(int i)
{
	static const uint32_t flags[] = {0, 0, RINGPOOL_WAITALL, 0, RINGPOOL_OFFLOAD};
	const int fd = lane_fds[i % LANES];
	const size_t cut = fcntl(fd, F_GETFL) & O_DIRECT ? 0 : 100;

	jobs[i].flags = flags[i % LENGTH(flags)];
	halves[i][0] = (struct iovec){records[i], cut};
	halves[i][1] = (struct iovec){records[i] + cut, RECORD - cut};
	if (i / LANES % 2)
		(writing ? ringpool_prep_writev : ringpool_prep_readv)(&jobs[i], fd, halves[i], 2,
								       -1);
	else if (writing)
		ringpool_prep_write(&jobs[i], fd, records[i], RECORD, -1);
	else
		ringpool_prep_read(&jobs[i], fd, records[i], RECORD, -1);
	return &jobs[i];
}

static int64_t run_lane(void *lane)
{
	pthread_barrier_wait(&all_ready);
	for (int i = (int)(intptr_t)lane; i < RECORDS; i += LANES)
		require_eq(ringpool_run(pool, prep_record(i)), RECORD);
	return 0;
}

static void *run_lane_from_outside(void *lane)
{
	run_lane(lane);
	return NULL;
}

static void *call_the_system(void *lane)
{
	pthread_barrier_wait(&all_ready);
	for (int i = (int)(intptr_t)lane; i < RECORDS; i += LANES)
		require_eq(writing ? write(file, records[i], RECORD)
				   : read(file, records[i], RECORD),
			   RECORD);
	return NULL;
}

static void transfer_by_threads(int tasks)
{
	struct ringpool_job runners[LANES] = {0};
	pthread_t threads[LANES];

	require_eq(pthread_barrier_init(&all_ready, NULL, LANES), 0);
	for (int lane = 0; lane < tasks; lane++) {
		ringpool_prep_task(&runners[lane], run_lane, (void *)(intptr_t)lane);
		require_eq(ringpool_submit(pool, &runners[lane], NULL), 0);
	}
	for (int lane = tasks; lane < LANES; lane++)
		threads[lane] =
			thread_start(lane == tasks ? run_lane_from_outside : call_the_system,
				     (void *)(intptr_t)lane);
	for (int lane = 0; lane < tasks; lane++)
		require_end(&runners[lane], RINGPOOL_RAN, 0);
	for (int lane = tasks; lane < LANES; lane++)
		thread_join(threads[lane]);
}

static void transfer_by_homes(int homes)
{
	for (int i = 0; i < RECORDS; i++)
		require_eq(ringpool_submit_to(pool, 1 + i % homes, prep_record(i), NULL), 0);
	for (int i = 0; i < RECORDS; i++)
		require_end(&jobs[i], RINGPOOL_RAN, RECORD);
}

static void transfer_all(enum file kind, enum route route)
{
	start(kind, route == ONE_HOME_BY_DUPLICATES || route == HOMES_BY_DUPLICATES ||
			    route == TASKS_BY_DUPLICATES);
	if (route < TASKS)
		transfer_by_homes(route < HOMES ? 1 : LANES);
	else
		transfer_by_threads(route == TASK_HOME_AND_SYSTEM_CALLS ? 1 : LANES);
	pool_finish(pool);
	require_eq(lseek(file, 0, SEEK_CUR), sizeof(records));
	if (writing)
		require_eq(pread(file, records, sizeof(records), 0), sizeof(records));
	require_all_records(route == ONE_HOME ? 1 : LANES);
}

TEST_EACH(writes_at_the_position_lose_no_record, i, (FILES * ROUTES))
{
	writing = true;
	transfer_all(i / ROUTES, i % ROUTES);
}

TEST_EACH(reads_at_the_position_get_each_record_once, i, (FILES * ROUTES))
{
	transfer_all(i / ROUTES, i % ROUTES);
}

TEST_EACH(appends_from_one_home_keep_their_order, kind, FILES)
{
	writing = true;
	start(kind, false);
	require_eq(fcntl(file, F_SETFL, fcntl(file, F_GETFL) | O_APPEND), 0);
	transfer_by_homes(1);
	pool_finish(pool);
	require_eq(pread(file, records, sizeof(records), 0), sizeof(records));
	require_all_records(1);
}

static void submit_second_half(struct ringpool_job *job UNUSED, int64_t result UNUSED)
{
	for (int i = RECORDS / 2; i < RECORDS; i++)
		require_eq(ringpool_submit(pool, prep_record(i), NULL), 0);
}

/* The second half comes while the home may still be finding out what the descriptor is. */
static void submit_in_two_halves(struct ringpool *same_pool UNUSED)
{
	static struct ringpool_job between;

	ringpool_prep_nop(&between);
	for (int i = 0; i < RECORDS / 2; i++) {
		require_eq(ringpool_submit(pool, prep_record(i), NULL), 0);
		if (i == 0)
			require_eq(ringpool_submit(pool, &between, submit_second_half), 0);
	}
}

/* The first jobs are tried as on a socket, and later ones may overtake them, as ops.h allows. */
TEST_EACH(no_record_is_lost_on_a_number_that_was_a_sockets_before, writes, 2)
{
	const int number = socket_pair().near;

	writing = writes;
	start(ON_DISK, false);
	ringpool_prep_write(&jobs[0], number, "x", 1, -1);
	require_eq(ringpool_submit_to(pool, 1, &jobs[0], NULL), 0);
	require_end(&jobs[0], RINGPOOL_RAN, 1);
	for (int lane = 0; lane < LANES; lane++)
		lane_fds[lane] = dup2(file, number);
	in_callback(pool, 1, submit_in_two_halves);
	pool_finish(pool);
	if (writing)
		require_eq(pread(file, records, sizeof(records), 0), sizeof(records));
	require_all_records(RECORDS);
}

/* Reads step over the even records, so the writes between them must land on the odd ones. */
TEST_EACH(reads_and_writes_from_one_home_share_one_order, kind, FILES)
{
	start(kind, false);
	for (int i = 0; i < RECORDS; i++) {
		writing = i % 2;
		require_eq(ringpool_submit_to(pool, 1, prep_record(i), NULL), 0);
	}
	pool_finish(pool);
	for (int i = 0; i < RECORDS; i += 2)
		require_eq(records[i][0], i + 1);
	require_eq(pread(file, records, sizeof(records), 0), sizeof(records));
	for (int i = 0; i < RECORDS; i++)
		require_eq(records[i][0], i % 2 ? 0 : i + 1);
}

TEST_EACH(the_file_has_exactly_the_writes_that_ran, by_timeout, 2)
{
	int written = 0;

	writing = true;
	start(ON_DISK, false);
	for (int i = 0; i < RECORDS; i++) {
		jobs[i].timeout_ns = by_timeout && i % 3 ? 1000 * (uint64_t)i : 0;
		require_eq(ringpool_submit_to(pool, 1, prep_record(i), NULL), 0);
	}
	for (int i = RECORDS - 1; i >= 0 && !by_timeout; i--)
		if (i % 3)
			ringpool_cancel(&jobs[i]);
	pool_finish(pool);

	const ssize_t size = pread(file, records, sizeof(records), 0);

	for (int i = 0; i < RECORDS; i++) {
		require(jobs[i].outcome == RINGPOOL_RAN || i % 3);
		require_eq(jobs[i].transferred, jobs[i].outcome == RINGPOOL_RAN ? RECORD : 0);
		if (jobs[i].outcome == RINGPOOL_RAN)
			require_eq(records[written++][0], i + 1);
	}
	require_eq(size, written * RECORD);
}
