/* Operations on files, directories and pipes. Each runs on an IO worker's ring and on a task's. */
#include "harness.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define GIB (INT64_C(1) << 30)

static struct ringpool_job job;

TEST_RINGS(nop_and_sleep_give_zero, pool)
{
	const uint64_t start = now_ns();

	ringpool_prep_sleep(&job, RINGPOOL_MS(10));
	require_eq(ringpool_run(pool, &job), 0);
	require(now_ns() - start >= RINGPOOL_MS(10));
	ringpool_prep_sleep(&job, 0);
	require_eq(ringpool_run(pool, &job), 0);
	ringpool_prep_nop(&job);
	require_eq(ringpool_run(pool, &job), 0);
	require_eq(job.outcome, RINGPOOL_RAN);
}

TEST_RINGS(read_and_write_at_an_offset_past_4_gib, pool)
{
	const int fd = scratch_file();
	char text[16] = "";

	ringpool_prep_write(&job, fd, "far away", 8, 5 * GIB);
	require_eq(ringpool_run(pool, &job), 8);
	require_eq(job.transferred, 8);
	require_eq(lseek(fd, 0, SEEK_CUR), 0);
	require_eq(lseek(fd, 0, SEEK_END), 5 * GIB + 8);

	ringpool_prep_read(&job, fd, text, sizeof(text), 5 * GIB + 4);
	require_eq(ringpool_run(pool, &job), 4);
	ck_assert_str_eq(text, "away");
	ringpool_prep_read(&job, fd, text, sizeof(text), 6 * GIB);
	require_eq(ringpool_run(pool, &job), 0);
	require_eq(job.transferred, 0);
}

TEST_RINGS(an_offset_of_minus_one_uses_and_moves_the_position, pool)
{
	const int fd = scratch_file();
	char text[4] = "";

	ringpool_prep_write(&job, fd, "abc", 3, -1);
	require_eq(ringpool_run(pool, &job), 3);
	require_eq(ringpool_run(pool, &job), 3);
	ck_assert_str_eq(file_text(fd), "abcabc");

	require_eq(lseek(fd, 1, SEEK_SET), 1);
	ringpool_prep_read(&job, fd, text, 3, -1);
	require_eq(ringpool_run(pool, &job), 3);
	ck_assert_str_eq(text, "bca");
	require_eq(lseek(fd, 0, SEEK_CUR), 4);
}

TEST_RINGS(vectors_gather_and_scatter, pool)
{
	const int fd = scratch_file();
	char head[4] = "", tail[8] = "";
	const struct iovec out[] = {{"ring", 4}, {"", 0}, {"pool", 4}};
	const struct iovec in[] = {{head, 3}, {tail, 7}};

	ringpool_prep_writev(&job, fd, out, LENGTH(out), 2);
	require_eq(ringpool_run(pool, &job), 8);
	ringpool_prep_readv(&job, fd, in, LENGTH(in), 3);
	require_eq(ringpool_run(pool, &job), 7);
	ck_assert_str_eq(head, "ing");
	ck_assert_str_eq(tail, "pool");
}

TEST_RINGS(a_length_of_4_gib_gives_a_short_read, pool)
{
	const int fd = scratch_file();
	char *buffer = mmap(NULL, 4 * GIB, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	require(buffer != MAP_FAILED);
	write_all(fd, "short", 5);
	ringpool_prep_read(&job, fd, buffer, 4 * GIB, 0);
	require_eq(ringpool_run(pool, &job), 5);
	ck_assert_str_eq(buffer, "short");
}

TEST_RINGS(offloaded_io_gives_the_same_results, pool)
{
	const int fd = scratch_file();

	job.flags = RINGPOOL_OFFLOAD;
	ringpool_prep_write(&job, fd, "slow", 4, 0);
	require_eq(ringpool_run(pool, &job), 4);
	ck_assert_str_eq(file_text(fd), "slow");
}

TEST_RINGS(openat_makes_a_close_on_exec_descriptor_and_close_ends_it, pool)
{
	static const char name[] = "odd \n\xff name";
	const int dir = scratch_dir();
	struct stat status;

	umask(022);
	ringpool_prep_openat(&job, dir, name, O_CREAT | O_EXCL | O_WRONLY, 0640);
	const int fd = (int)ringpool_run(pool, &job);
	require(fd >= 0);
	require_eq(job.transferred, 0);
	require_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
	require_eq(fstatat(dir, name, &status, 0), 0);
	require_eq(status.st_mode, S_IFREG | 0640);
	require_eq(ringpool_run(pool, &job), -EEXIST);

	ringpool_prep_close(&job, fd);
	require_eq(ringpool_run(pool, &job), 0);
	require_eq(fcntl(fd, F_GETFD), -1);
}

TEST_RINGS(fallocate_grows_a_file_and_statx_sees_it, pool)
{
	const int fd = scratch_file();
	struct statx status = {0};

	ringpool_prep_fallocate(&job, fd, 0, 4096, 100);
	require_eq(ringpool_run(pool, &job), 0);
	ringpool_prep_fallocate(&job, fd, FALLOC_FL_KEEP_SIZE, 0, 65536);
	require_eq(ringpool_run(pool, &job), 0);
	ringpool_prep_statx(&job, fd, "", AT_EMPTY_PATH, STATX_SIZE | STATX_BLOCKS, &status);
	require_eq(ringpool_run(pool, &job), 0);
	require_eq(status.stx_size, 4196);
	require(status.stx_blocks >= 65536 / 512);
}

TEST_RINGS(syncs_reach_the_descriptor, pool)
{
	void (*const preps[])(struct ringpool_job *, int) = {ringpool_prep_fsync,
							     ringpool_prep_fdatasync};
	const int fd = scratch_file();

	for (int i = 0; i < LENGTH(preps); i++) {
		write_all(fd, "data", 4);
		preps[i](&job, fd);
		require_eq(ringpool_run(pool, &job), 0);
		preps[i](&job, pipe_pair().far);
		require_eq(ringpool_run(pool, &job), -EINVAL);
	}
}

TEST_RINGS(names_are_made_moved_and_removed, pool)
{
	const int from = scratch_dir(), to = scratch_dir();
	struct statx status = {0};

	umask(022);
	ringpool_prep_mkdirat(&job, from, "old", 0750);
	require_eq(ringpool_run(pool, &job), 0);
	require_eq(ringpool_run(pool, &job), -EEXIST);

	require_eq(mkdirat(to, "new", 0700), 0);
	ringpool_prep_renameat(&job, from, "old", to, "new", RENAME_NOREPLACE);
	require_eq(ringpool_run(pool, &job), -EEXIST);
	ringpool_prep_renameat(&job, from, "old", to, "new", 0);
	require_eq(ringpool_run(pool, &job), 0);
	require_eq(faccessat(from, "old", F_OK, 0), -1);
	ringpool_prep_statx(&job, to, "new", 0, STATX_TYPE | STATX_MODE, &status);
	require_eq(ringpool_run(pool, &job), 0);
	require_eq(status.stx_mode, S_IFDIR | 0750);

	ringpool_prep_unlinkat(&job, to, "new", 0);
	require_eq(ringpool_run(pool, &job), -EISDIR);
	ringpool_prep_unlinkat(&job, to, "new", AT_REMOVEDIR);
	require_eq(ringpool_run(pool, &job), 0);
	require_eq(ringpool_run(pool, &job), -ENOENT);
}

TEST_RINGS(a_failed_call_ran_and_gives_its_errno, pool)
{
	char byte;

	ringpool_prep_read(&job, -1, &byte, 1, 0);
	require_eq(ringpool_run(pool, &job), -EBADF);
	require_eq(job.outcome, RINGPOOL_RAN);
	require_eq(job.transferred, 0);
	ringpool_prep_read(&job, scratch_dir(), &byte, 1, 0);
	require_eq(ringpool_run(pool, &job), -EISDIR);
	ringpool_prep_write(&job, scratch_file(), NULL, 1, 0);
	require_eq(ringpool_run(pool, &job), -EFAULT);
	ringpool_prep_openat(&job, scratch_dir(), "missing", O_RDONLY, 0);
	require_eq(ringpool_run(pool, &job), -ENOENT);
	ringpool_prep_close(&job, -1);
	require_eq(ringpool_run(pool, &job), -EBADF);
}

TEST_EACH(a_pipe_read_waits_for_data_nonblocking_or_not, nonblocking, 2)
{
	struct ringpool *pool = pool_default();
	const struct pair ends = pipe_pair();
	char text[8] = "";

	require_eq(fcntl(ends.near, F_SETFL, nonblocking ? O_NONBLOCK : 0), 0);
	ringpool_prep_read(&job, ends.near, text, sizeof(text), -1);
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	require_eq(ringpool_wait(&job, RINGPOOL_MS(5)), -ETIMEDOUT);
	write_all(ends.far, "abc", 3);
	require_end(&job, RINGPOOL_RAN, 3);
	ck_assert_str_eq(text, "abc");

	require_eq(ringpool_submit(pool, &job, NULL), 0);
	close(ends.far);
	require_end(&job, RINGPOOL_RAN, 0);
	pool_finish(pool);
}

TEST_RINGS(poll_gives_the_events_that_are_ready, pool)
{
	const struct pair ends = pipe_pair();

	ringpool_prep_poll(&job, ends.far, POLLIN | POLLOUT);
	require_eq(ringpool_run(pool, &job), POLLOUT);
	close(ends.far);
	ringpool_prep_poll(&job, ends.near, POLLIN);
	require_eq(ringpool_run(pool, &job), POLLHUP);
}

static uint64_t woken_at[200];

static void note_the_time(struct ringpool_job *sleep, int64_t result)
{
	require_eq(result, 0);
	*(uint64_t *)sleep->data = now_ns();
}

TEST(many_sleeps_share_one_thread_and_none_ends_early)
{
	static struct ringpool_job sleeps[LENGTH(woken_at)];
	struct ringpool *pool = pool_from(homes_options(1));
	uint64_t due[LENGTH(woken_at)];
	uint32_t seed = 3;

	ringpool_prep_sleep(&job, AN_HOUR);
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	for (int i = 0; i < LENGTH(sleeps); i++) {
		const uint64_t ns = next_random(&seed) % RINGPOOL_MS(30);

		due[i] = now_ns() + ns;
		sleeps[i].data = &woken_at[i];
		ringpool_prep_sleep(&sleeps[i], ns);
		require_eq(ringpool_submit(pool, &sleeps[i], note_the_time), 0);
	}
	AWAIT(crew_stats(pool, RINGPOOL_IO_CREW).ran == LENGTH(sleeps));
	require_eq(ringpool_cancel(&job), 0);
	pool_finish(pool);
	for (int i = 0; i < LENGTH(sleeps); i++)
		require(woken_at[i] >= due[i]);
}
