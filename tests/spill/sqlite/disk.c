/* Disks that are full. */
#include "bare.h"

#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/wait.h>

#define MIB (1 << 20)
#define SKIPPED 77

static bool write_text(const char *path, const char *text)
{
	const int fd = open(path, O_WRONLY | O_CLOEXEC);
	const bool written = write(fd, text, strlen(text)) > 0;

	close(fd);
	return written;
}

static bool become_root_of_own_mounts(void)
{
	char user[32];
	char group[32];

	(void)snprintf(user, sizeof(user), "0 %u 1", geteuid());
	(void)snprintf(group, sizeof(group), "0 %u 1", getegid());
	return !unshare(CLONE_NEWUSER | CLONE_NEWNS) &&
	       write_text("/proc/self/setgroups", "deny") &&
	       write_text("/proc/self/uid_map", user) && write_text("/proc/self/gid_map", group);
}

/* Only this process sees it. */
static bool mount_disk(const char *path, const char *size)
{
	return (!unshare(CLONE_NEWNS) || become_root_of_own_mounts()) &&
	       !mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
	       !mount("none", path, "tmpfs", 0, size);
}

/* Check cannot skip a test, so the whole suite tells Meson that it is skipped. */
__attribute__((constructor)) static void skip_if_mounts_are_forbidden(void)
{
	const char *const suite = getenv("CK_RUN_SUITE");
	int status;

	if (!suite || strcmp(suite, "disk") != 0)
		return;
	if (!fork())
		_exit(!mount_disk(".", "size=1m"));
	if (wait(&status) > 0 && status)
		errx(SKIPPED, "this user cannot mount a small disk");
}

/* Like use_store(). */
static void use_small_disk(const char *size)
{
	char path[256];

	use_store();
	require(getcwd(path, sizeof(path)));
	require(mount_disk(path, size));
	require_eq(chdir(path), 0);
}

static void leave_small_disk(void)
{
	require_eq(umount2(".", MNT_DETACH), 0);
}

/* As another program would. */
static void fill_disk(void)
{
	static const char zeros[1 << 16];
	const int fd = open("filler", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

	while (write(fd, zeros, sizeof(zeros)) > 0)
		;
	require_eq(errno, ENOSPC);
	close(fd);
}

TEST_EACH(stored_jobs_run_on_a_disk_that_another_program_has_filled, before_the_open, 2)
{
	use_small_disk("size=32m");

	struct ringpool *const pool = narrow_pool(64);
	struct ringpool_spill *spill = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));

	store_numbers(spill, 0, 2000);
	require_eq(ringpool_spill_close(spill, 0), 0);
	if (before_the_open)
		fill_disk();
	spill = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));
	fill_disk();
	require_eq(submit_number(spill, "note", -1), -ENOSPC);
	require_text(ringpool_spill_last_error(), "the disk is full");
	require_eq(ringpool_spill_start(spill), 0);
	require_eq(ringpool_spill_wait_empty(spill, hang_ns()), 0);
	require_eq(submit_number(spill, "note", -1), -ENOSPC);

	require_eq(unlink("filler"), 0);
	store_numbers(spill, 2000, 1);
	spill_finish(spill);
	require_noted_in_order(2001);
	pool_finish(pool);
	leave_small_disk();
}

static void die_with_a_long_log(void)
{
	struct store *const bare = bare_consumer(0);
	struct claim claim;

	bare_append(bare, (struct record){.id = 1, .size = 1000}, 3000);
	bare_claim(bare, 100, &claim);
	(void)raise(SIGKILL);
}

TEST(a_store_drains_after_a_crash_though_the_disk_is_filled_again_and_again)
{
	struct claim claim;
	uint64_t next = 1;

	use_small_disk("size=96m");
	require(dies_in_child(die_with_a_long_log));
	fill_disk();

	struct store *const bare = bare_consumer(0);

	do {
		fill_disk();
		bare_claim(bare, 256, &claim);
		list_for_each (link, &claim.records)
			require_eq(record_of(link)->id, next++);
		fill_disk();
		bare_settle(bare, &claim, FATE_DONE);
	} while (claim.more);
	require_eq(next, 3001);
	bare_close(bare);
	leave_small_disk();
}

static bool has_index_of_ids(void)
{
	sqlite3 *const db = run_sql("");
	const int result = sqlite3_exec(
		db, "SELECT id FROM jobs INDEXED BY jobs_by_id WHERE id = 1", NULL, NULL, NULL);

	sqlite3_close(db);
	return result == SQLITE_OK;
}

/* Release 1.0 stops taking jobs when a quarter of such a disk is left. */
TEST(a_store_of_release_1_0_drains_with_only_its_reserve_and_is_indexed_later)
{
	use_small_disk("size=2m");

	struct store *bare = bare_open(0);

	for (uint64_t id = 1; id < 10000; id += 500)
		bare_append(bare, (struct record){.id = id}, 500);
	bare_close(bare);
	strip_additions();
	require_eq(posix_fallocate(creat("reserve", 0600), 0, MIB / 2), 0);
	fill_disk();
	require_eq(truncate("reserve", 0), 0);

	bare = bare_consumer(0);
	require_eq(bare_find(bare, 10000).id, 10000);
	require_eq(bare_drain(bare, 1), 10000);
	bare_close(bare);
	require(!has_index_of_ids());
	bare_close(bare_open(0));
	require(has_index_of_ids());
	leave_small_disk();
}

TEST_EACH(a_store_that_nobody_has_open_can_be_read_on_a_full_disk, after_a_crash, 2)
{
	use_small_disk("size=32m");
	require(dies_in_child(die_with_a_long_log));
	if (!after_a_crash)
		bare_close(bare_open(0));
	fill_disk();

	struct store *const reader = bare_open(STORE_READ_ONLY);

	require_jobs(reader, 3000, 0, 0, 0);
	require_eq(bare_find(reader, 7).size, 1000);
	bare_close(reader);
	fill_disk();

	struct store *const bare = bare_consumer(0);

	require_eq(bare_drain(bare, 1), 3000);
	bare_close(bare);
	leave_small_disk();
}

TEST(the_lock_file_of_another_program_is_not_taken_for_ballast)
{
	struct store *bare;

	use_small_disk("size=1m");
	sqlite3_close(run_sql("CREATE TABLE bakers (name)"));
	write_all(creat("jobs.db-lock", 0600), "1234", 4);
	fill_disk();
	require_eq(store_open(&bare, store, 0), -EPROTO);
	require_text(file_text(open("jobs.db-lock", O_RDONLY | O_CLOEXEC)), "1234");
	leave_small_disk();
}

TEST(a_disk_that_is_read_only_is_named_as_the_cause)
{
	use_small_disk("size=1m");
	bare_close(bare_open(0));
	require_eq(mount("none", ".", NULL, MS_REMOUNT | MS_RDONLY, NULL), 0);
	require_no_open(-ENOENT, "read-only");
	leave_small_disk();
}
