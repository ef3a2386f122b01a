/* The kernel's threads let go of a file a little after their request's completion. Where that would
 * show, as ETXTBSY or as a lock that outlives a close, the pool has let go by the time of the
 * close. */
#include "harness.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

enum {
	ROUNDS = 20
};

enum way {
	AT_AN_OFFSET,
	AT_AN_OFFSET_OFFLOADED,
	AS_A_VECTOR,
	WITH_A_SYNC,
	AT_THE_POSITION, /* the only way for a file that is not executable yet */
	WAYS
};

static enum way way;
static int dir;

static int write_and_close(struct ringpool *pool, bool locked)
{
	static char text[] = "not a program";
	const struct iovec all = {text, sizeof(text)};
	const mode_t mode = way == AT_THE_POSITION ? 0600 : 0700;
	const int file = openat(dir, "program", O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
	const int other = openat(dir, "program", O_RDONLY | O_CLOEXEC);
	struct ringpool_job job = {.flags = way == AT_AN_OFFSET_OFFLOADED ? RINGPOOL_OFFLOAD : 0};

	if (locked)
		require_eq(flock(file, LOCK_EX), 0);
	if (way == AS_A_VECTOR)
		ringpool_prep_writev(&job, file, &all, 1, 0);
	else
		ringpool_prep_write(&job, file, text, sizeof(text),
				    way == AT_THE_POSITION ? -1 : 0);
	require_eq(ringpool_run(pool, &job), sizeof(text));
	if (way == WITH_A_SYNC) {
		ringpool_prep_fallocate(&job, file, 0, 0, 1);
		require(ringpool_run(pool, &job) == 0 || job.result == -EOPNOTSUPP);
	}
	if (way == AT_THE_POSITION)
		require_eq(fchmod(file, 0700), 0);
	job.flags = 0;
	ringpool_prep_close(&job, file);
	require_eq(ringpool_run(pool, &job), 0);
	return other;
}

/* The kernel looks for writers before it looks at the format, so this needs no child. EACCES is
 * from a file system that is mounted noexec. */
static void write_and_run_programs(struct ringpool *pool)
{
	static char name[] = "program";

	for (int round = 0; round < ROUNDS; round++) {
		const int program = write_and_close(pool, false);

		require_eq(fexecve(program, (char *[]){name, NULL}, environ), -1);
		if (errno != EACCES)
			require_eq(errno, ENOEXEC);
		close(program);
		require_eq(unlinkat(dir, "program", 0), 0);
	}
}

static void write_and_lock_again(struct ringpool *pool)
{
	for (int round = 0; round < ROUNDS; round++) {
		const int other = write_and_close(pool, true);

		require_eq(flock(other, LOCK_EX | LOCK_NB), 0);
		close(other);
		require_eq(unlinkat(dir, "program", 0), 0);
	}
}

/* The race is lost once in thousands of rounds, so this also looks for its cause. */
static void repeat(void (*fn)(struct ringpool *), int variant)
{
	way = variant / 2;
	dir = scratch_dir();

	struct ringpool *pool = pool_default();

	if (variant % 2)
		in_task(pool, fn);
	else
		fn(pool);
	require_eq(kernel_threads(), 0);
	pool_finish(pool);
}

TEST_EACH(a_program_can_be_run_as_soon_as_it_is_closed, variant, 2 * WAYS)
{
	repeat(write_and_run_programs, variant);
}

TEST_EACH(a_lock_on_it_ends_with_the_close, variant, 2 * WAYS)
{
	repeat(write_and_lock_again, variant);
}
