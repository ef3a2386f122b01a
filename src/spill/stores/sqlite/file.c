/* A store's file: making it, knowing it, and getting it ready. */
#include "spill/stores/sqlite/room.h"
#include "spill/stores/sqlite/store.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SMALLEST_DATABASE 512
#define LONGEST_SUFFIX (sizeof("-journal") - 1)

/* SQLite would only say that it cannot open the file. It counts the path from the root, with links
 * resolved. If that cannot be worked out, the attempt to make the file says why. */
static int check_length(const char *path)
{
	sqlite3_vfs *const vfs = sqlite3_vfs_find(NULL);
	char full[2 * PATH_MAX];

	if (!vfs || (vfs->xFullPathname(vfs, path, sizeof(full), full) & 0xff) != SQLITE_OK)
		return 0;

	const size_t most = (size_t)vfs->mxPathname - LONGEST_SUFFIX;

	if (strlen(full) > most)
		return store_fail(
			-ENAMETOOLONG,
			"the store's path is too long: it has %zu bytes from the root, and "
			"SQLite allows %zu",
			strlen(full), most);
	if (strlen(basename(full)) > NAME_MAX - LONGEST_SUFFIX)
		return store_fail(-ENAMETOOLONG,
				  "the store's file name is too long: SQLite allows %zu bytes",
				  NAME_MAX - LONGEST_SUFFIX);
	return 0;
}

/* SQLite gives its other files this one's mode. The file is never opened here: closing it would
 * drop the locks that SQLite holds on it in this process. */
static int find_or_make(const char *path, bool may_make)
{
	struct stat status;
	int err = stat(path, &status);

	if (err && errno == ENOENT && may_make &&
	    (!mknod(path, S_IFREG | 0600, 0) || errno == EEXIST))
		err = stat(path, &status);
	if (err)
		return store_fail(-errno, "cannot open the store's file: %s", strerror(errno));

	/* SQLite takes a file of one byte for an empty one, and would overwrite it. */
	return S_ISREG(status.st_mode) && (!status.st_size || status.st_size >= SMALLEST_DATABASE)
		       ? 0
		       : sqlite_fail_foreign();
}

static int recognise(struct sqlite_store *store)
{
	const int found = schema_recognise(&store->sql);

	/* Refused a new log, SQLite looks for an old one, and reports only that there is none. */
	if (found == -ENOENT)
		return store_fail(
			found, "SQLite cannot make the store's log: is its file system read-only?");
	if (!found && store->flags & STORE_EXISTING)
		return store_fail(-ENOENT, "the file holds no store yet");
	return found < 0 ? found : 0;
}

/* The last connection to close moves the log into the database, and deletes it. */
static void tidy_at_close(const struct sqlite_store *store, bool tidy)
{
	sqlite3_db_config(store->sql.db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, !tidy, NULL);
}

static int open_database(struct sqlite_store *store, const char *name)
{
	const int err = sql_open(&store->sql, name);

	if (err)
		return err;
	tidy_at_close(store, false); /* until the file is known to be ours */

	/* Or a large update needs a file in a temporary directory. */
	return sql_script(&store->sql, "PRAGMA temp_store = MEMORY");
}

/* The first to open a store makes PATH-shm, for which a full disk has no room. A connection that
 * keeps all others out needs no such file, but must say so before its first read. */
static int reopen_alone(struct sqlite_store *store, const char *name)
{
	sqlite_file_close(store);
	store->sql = (struct sql){0};

	int err = open_database(store, name);

	if (!err)
		err = sql_script(&store->sql, "PRAGMA locking_mode = EXCLUSIVE");
	return err ? err : recognise(store);
}

static int open_to_read(struct sqlite_store *store, const char *name)
{
	int err = recognise(store);

	if (err == -ENOSPC || err == -EDQUOT)
		err = reopen_alone(store, name);
	if (!err)
		err = schema_pretend(&store->sql);
	return err ? err : sql_script(&store->sql, "PRAGMA query_only = ON");
}

/* SQLite does the same for its files, so that a visit by root does not shut the owner out. */
static bool give_to_owner(int fd, const char *path)
{
	struct stat status;

	return fd >= 0 && !geteuid() && !stat(path, &status) &&
	       !fchown(fd, status.st_uid, status.st_gid);
}

/* A foreign file gets no lock file beside it. But where there is one, it comes first: on a full
 * disk, not even a read works without its ballast. A link may lead to any file, which is locked but
 * neither resized nor given away. */
static int lock(struct sqlite_store *store)
{
	const char *const path = sqlite_path(store);

	store->ballast_fd = locks_open(path, O_RDWR | O_NOFOLLOW);
	if (store->ballast_fd < 0) {
		const int err = recognise(store);

		if (err)
			return err;
		store->ballast_fd = locks_open(path, O_RDWR | O_CREAT | O_NOFOLLOW);
		give_to_owner(store->ballast_fd, path);
	}
	store->lock_fd =
		store->ballast_fd >= 0 ? store->ballast_fd : locks_open(path, O_RDWR | O_CREAT);
	return locks_enter(store->lock_fd, store->flags & STORE_SHARED);
}

static int get_ready(struct sqlite_store *store)
{
	struct sql *const sql = &store->sql;
	int err = recognise(store);

	/* Not sooner, since a file of that name beside a foreign one is no ballast. */
	if (err == -ENOSPC) {
		room_drop_ballast(store->ballast_fd);
		err = recognise(store);
	}
	if (err)
		return err;
	tidy_at_close(store, true);
	sqlite3_db_config(sql->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL); /* see schema.c */

	/* The log's limit is twice its usual size, so only a large commit has it cut back. */
	err = sql_script(sql, "PRAGMA secure_delete = FAST; PRAGMA journal_size_limit = 8388608");
	if (!err)
		err = sql_set_durability(sql, OUTLASTS_POWER);
	if (!err)
		err = schema_complete(sql, room_make(sql, store->ballast_fd));
	if (!err)
		err = sql_script(sql, "PRAGMA journal_mode = WAL");
	room_tidy(sql, store->ballast_fd);
	return err;
}

/* A change of journal mode fails at once if another process is making the store too. */
static int open_to_write(struct sqlite_store *store)
{
	int err = lock(store);

	if (err)
		return err;
	locks_join_line(store->lock_fd);

	const uint64_t give_up = deadline_after(SQL_PATIENCE);

	while ((err = get_ready(store)) == -EBUSY && !deadline_passed(give_up))
		nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
	locks_leave_line(store->lock_fd);
	return err;
}

int sqlite_file_open(struct sqlite_store *store, const char *path)
{
	char name[PATH_MAX];

	store->lock_fd = store->ballast_fd = -1;
	if (!*path)
		return store_fail(-EINVAL, "a path must follow sqlite:");
	/* Always a file, even if it is called ":memory:". */
	if (snprintf(name, sizeof(name), "%s%s", *path == '/' ? "" : "./", path) >=
	    (int)sizeof(name))
		return store_fail(-ENAMETOOLONG, "the store's path is too long");

	int err = check_length(name);

	if (!err)
		err = find_or_make(name, !(store->flags & STORE_EXISTING));
	if (!err)
		err = open_database(store, name);
	if (err)
		return err;
	return store->flags & STORE_READ_ONLY ? open_to_read(store, name) : open_to_write(store);
}

static bool log_is_empty(const struct sqlite_store *store)
{
	char name[PATH_MAX + sizeof("-wal")];
	struct stat status;

	snprintf(name, sizeof(name), "%s-wal", sqlite_path(store));
	return stat(name, &status) == 0 && !status.st_size;
}

/* Even a read makes a log. Deleting an empty one writes nothing, and leaves no trace of the read.
 */
void sqlite_file_close(const struct sqlite_store *store)
{
	if (store->sql.db && log_is_empty(store))
		tidy_at_close(store, true);
	sql_close(&store->sql);
	if (store->lock_fd >= 0)
		locks_close(store->lock_fd);
}
