/* Whatever fails here is tried again at the next write, so no failure is reported. */
#include "spill/stores/sqlite/room.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define RESERVE (UINT64_C(16) << 20)
#define BALLAST_UNIT (UINT64_C(256) << 10)

/* So that a backlog that comes and goes does not have the ballast cut and grown each time. */
#define BALLAST_SLACK (UINT64_C(1) << 20)

/* With less free than this, the files keep no space that they do not need. */
#define SCARCE (4 * RESERVE)

/* Otherwise the database may have this much more free space than it has data. */
#define SLACK (UINT64_C(2) << 20)

/* One write is followed by at most 128 MiB of shrinking, in commits of this size. */
#define SHRINK_STEP (UINT64_C(4) << 20)
#define MAX_SHRINK_STEPS 32

/* A reader keeps the log from being emptied. This outlasts a spill's read, but not a backup. */
#define READER_PATIENCE (10 * MILLISECOND)

/* In bytes, as is the next. */
struct disk {
	uint64_t free, reserve;
};

struct usage {
	uint64_t page, used, free;
};

static sigset_t only_sigxfsz(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGXFSZ);
	return set;
}

bool room_block_signal(void)
{
	const sigset_t sigxfsz = only_sigxfsz();
	sigset_t before;

	pthread_sigmask(SIG_BLOCK, &sigxfsz, &before);
	return !sigismember(&before, SIGXFSZ);
}

void room_unblock_signal(bool blocked)
{
	const sigset_t sigxfsz = only_sigxfsz();

	if (!blocked)
		return;
	sigtimedwait(&sigxfsz, NULL, &(struct timespec){0});
	pthread_sigmask(SIG_UNBLOCK, &sigxfsz, NULL);
}

static struct disk read_disk(int fd)
{
	struct statvfs disk;

	if (fstatvfs(fd, &disk) || !disk.f_blocks)
		return (struct disk){.free = INT64_MAX};
	return (struct disk){
		.free = (uint64_t)disk.f_bavail * disk.f_frsize,
		.reserve = min_u64(RESERVE, (uint64_t)disk.f_blocks * disk.f_frsize / 4),
	};
}

/* It goes around sql_step(), which would overwrite the words of a write that has just failed. */
static uint64_t read_pragma(const struct sql *sql, const char *text)
{
	sqlite3_stmt *pragma = NULL;
	int64_t value = 0;

	if (sqlite3_prepare_v2(sql->db, text, -1, &pragma, NULL) == SQLITE_OK &&
	    sqlite3_step(pragma) == SQLITE_ROW)
		value = sqlite3_column_int64(pragma, 0);
	sqlite3_finalize(pragma);
	return (uint64_t)value;
}

static struct usage read_usage(const struct sql *sql)
{
	const uint64_t page = read_pragma(sql, "PRAGMA page_size");
	const uint64_t all = read_pragma(sql, "PRAGMA page_count");
	const uint64_t free = read_pragma(sql, "PRAGMA freelist_count");

	return (struct usage){page, sub_or_zero(all, free) * page, free * page};
}

static void empty_log(struct sql *sql)
{
	sql->patience_ns = READER_PATIENCE;
	sqlite3_wal_checkpoint_v2(sql->db, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
	sql->patience_ns = SQL_PATIENCE;
}

/* Shrinking moves pages from the file's end. Waiting until half is free keeps those few. */
static struct usage shrink(struct sql *sql, int fd, bool scarce)
{
	struct usage usage = read_usage(sql);

	/* A log that has filled the disk could not be moved into the database. */
	if (scarce)
		empty_log(sql);
	for (int i = 0; i < MAX_SHRINK_STEPS && usage.free > (scarce ? 0 : usage.used + SLACK);
	     i++) {
		const uint64_t before = usage.free;
		const uint64_t step = min_u64(SHRINK_STEP, read_disk(fd).free / 4);
		char text[48];

		snprintf(text, sizeof(text), "PRAGMA incremental_vacuum(%u)",
			 (unsigned)(step / usage.page + 1));
		sqlite3_exec(sql->db, text, NULL, NULL, NULL);
		usage = read_usage(sql);
		if (usage.free >= before)
			break;
		empty_log(sql);
	}
	return usage;
}

static uint64_t read_ballast(int fd)
{
	struct stat status;

	return fstat(fd, &status) ? 0 : (uint64_t)status.st_size;
}

static bool cut_ballast(int fd, uint64_t size)
{
	return ftruncate(fd, (off_t)size) == 0;
}

/* The data may have to be written twice: from the log to the database, and to the log again. Half
 * of the reserve stays free, since release 1.0 knows nothing of the ballast. */
static void fit_ballast(int fd, uint64_t data)
{
	const struct disk disk = read_disk(fd);
	const uint64_t held = read_ballast(fd);
	const uint64_t wanted =
		min_u64(disk.reserve / 2, (2 * data / BALLAST_UNIT + 1) * BALLAST_UNIT);
	const uint64_t missing = min_u64(sub_or_zero(wanted, held), disk.free);

	if (missing)
		posix_fallocate(fd, (off_t)held, (off_t)missing);
	else if (held > 2 * wanted + BALLAST_SLACK)
		cut_ballast(fd, wanted);
}

void room_drop_ballast(int fd)
{
	const struct disk disk = read_disk(fd);

	if (disk.free < disk.reserve)
		cut_ballast(fd, 0);
}

uint64_t room_make(struct sql *sql, int fd)
{
	struct disk disk = read_disk(fd);

	if (disk.free < SCARCE) {
		room_drop_ballast(fd);
		shrink(sql, fd, true);
		disk = read_disk(fd);
	}
	return sub_or_zero(disk.free + read_ballast(fd), disk.reserve);
}

void room_tidy(struct sql *sql, int fd)
{
	fit_ballast(fd, shrink(sql, fd, read_disk(fd).free < SCARCE).used);
}
