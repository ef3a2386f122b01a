#include "spill/sqlite_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define APPLICATION_ID 0x7270736c /* "rpsl" */
#define FORMAT 1
#define SMALLEST_DATABASE 512
#define LOCK_PATIENCE_MS 1000
#define RESERVE (16U << 20)

/* Payloads are apart, since SQLite writes a whole row anew to change its state.
 * With auto_vacuum the file can give its free pages back to a disk that it has filled. */
static const char schema[] =
	"PRAGMA auto_vacuum = INCREMENTAL; BEGIN IMMEDIATE;"
	"CREATE TABLE jobs (seq INTEGER PRIMARY KEY, id INTEGER NOT NULL, handler TEXT NOT NULL,"
	" state INTEGER NOT NULL, due_ms INTEGER NOT NULL, attempts INTEGER NOT NULL,"
	" error INTEGER NOT NULL);"
	"CREATE TABLE payloads (seq INTEGER PRIMARY KEY, payload BLOB NOT NULL);"
	"CREATE INDEX jobs_by_state ON jobs (state, due_ms);"
	"CREATE INDEX jobs_aside ON jobs (id) WHERE state = 3;"
	"PRAGMA application_id = 1919972204;"
	"PRAGMA user_version = 1;"
	"COMMIT";

static_assert(APPLICATION_ID == 1919972204, "as in the schema");

int sqlite_check(sqlite3 *db, int result)
{
	static const int errors[] = {
		[SQLITE_BUSY] = EBUSY,     [SQLITE_LOCKED] = EBUSY,    [SQLITE_NOMEM] = ENOMEM,
		[SQLITE_READONLY] = EROFS, [SQLITE_FULL] = ENOSPC,     [SQLITE_NOTADB] = EPROTO,
		[SQLITE_PERM] = EACCES,    [SQLITE_CORRUPT] = EUCLEAN,
	};

	if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
		return 0;

	/* SQLite does not record the cause when it is the commit that fails. */
	const int system = result == SQLITE_IOERR      ? errno
			   : result == SQLITE_CANTOPEN ? sqlite3_system_errno(db)
						       : 0;
	const int own =
		(size_t)result < ARRAY_SIZE(errors) && errors[result] ? errors[result] : EIO;

	return store_fail(-(system ? system : own), "SQLite: %s%s%s",
			  sqlite3_errcode(db) == result ? sqlite3_errmsg(db)
							: sqlite3_errstr(result),
			  system ? ": " : "", system ? strerror(system) : "");
}

static int execute(sqlite3 *db, const char *sql)
{
	return sqlite_check(db, sqlite3_exec(db, sql, NULL, NULL, NULL));
}

static int not_ours(void)
{
	return store_fail(-EPROTO, "the file is not a ringpool store");
}

/* SQLite gives its other files this one's mode. An existing file is not opened here: closing it
 * would drop the locks that SQLite holds on it in this process. */
static int make_file(const char *path)
{
	const int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	struct stat status;

	if (fd >= 0)
		return close(fd) ? store_fail(-errno, "cannot make the store's file: %s",
					      strerror(errno))
				 : 0;
	if (errno != EEXIST || stat(path, &status))
		return store_fail(-errno, "cannot open the store's file: %s", strerror(errno));
	/* SQLite takes a file of one byte for an empty one, and would overwrite it. */
	return S_ISREG(status.st_mode) && (!status.st_size || status.st_size >= SMALLEST_DATABASE)
		       ? 0
		       : not_ours();
}

/* Returns the format, 0 for an empty database, or -errno. It only reads. */
static int read_format(sqlite3 *db)
{
	sqlite3_stmt *query;
	int result =
		sqlite3_prepare_v2(db,
				   "SELECT application_id, user_version, (SELECT count(*) FROM "
				   "sqlite_master) FROM pragma_application_id, pragma_user_version",
				   -1, &query, NULL);

	if (result == SQLITE_OK)
		result = sqlite3_step(query);

	const int err = sqlite_check(db, result);
	const int id = err ? 0 : sqlite3_column_int(query, 0);
	const int format = err ? 0 : sqlite3_column_int(query, 1);
	const bool empty = !err && !id && !format && !sqlite3_column_int(query, 2);

	sqlite3_finalize(query);
	if (err || empty)
		return err == -EPROTO ? not_ours() : err;
	if (id != APPLICATION_ID || format < 1)
		return not_ours();
	if (format > FORMAT)
		return store_fail(-EPROTONOSUPPORT,
				  "the store has format %d, which is newer than this library's, %d",
				  format, FORMAT);
	return format;
}

/* The lock is a file of its own, so that the sqlite3 shell can still look inside. */
static int take_lock(struct sqlite_file *file)
{
	char path[PATH_MAX + sizeof("-lock")];

	snprintf(path, sizeof(path), "%s-lock", sqlite3_db_filename(file->db, "main"));
	file->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (file->lock_fd >= 0 &&
	    fcntl(file->lock_fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
		return 0;
	if (errno == EAGAIN)
		return store_fail(-EBUSY, "the store is locked: another spill has it open");
	return store_fail(-errno, "cannot lock the store: %s", strerror(errno));
}

int sqlite_file_open(struct sqlite_file *file, const char *path)
{
	char name[PATH_MAX];

	*file = (struct sqlite_file){.lock_fd = -1};
	if (!*path)
		return store_fail(-EINVAL, "a path must follow sqlite:");
	/* Always a file, even if it is called ":memory:". */
	if (snprintf(name, sizeof(name), "%s%s", *path == '/' ? "" : "./", path) >=
	    (int)sizeof(name))
		return store_fail(-ENAMETOOLONG, "the store's path is too long");

	int err = make_file(name);

	if (err)
		return err;

	const int opened =
		sqlite3_open_v2(name, &file->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);

	if (opened != SQLITE_OK)
		return sqlite_check(file->db, opened);
	sqlite3_busy_timeout(file->db, LOCK_PATIENCE_MS);
	sqlite3_db_config(file->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1,
			  NULL); /* until it is ours */

	/* Or the partial index has statements planned anew for each value that is bound. */
	sqlite3_db_config(file->db, SQLITE_DBCONFIG_ENABLE_QPSG, 1, NULL);

	/* A foreign file gets no lock file beside it, and a new one may be made until it has one.
	 */
	int format = read_format(file->db);

	err = format < 0 ? format : take_lock(file);
	if (!err) {
		format = read_format(file->db);
		err = format < 0 ? format : format ? 0 : execute(file->db, schema);
	}
	if (err)
		return err;
	sqlite3_db_config(file->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
	/* Without temp_store, a large update needs a file in a temporary directory. */
	return execute(file->db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
				 "PRAGMA secure_delete = FAST; PRAGMA temp_store = MEMORY");
}

/* A log that has filled the disk cannot be moved into the database, so it must go before then. */
uint64_t sqlite_file_room(const struct sqlite_file *file, uint64_t *reserve)
{
	struct statvfs disk;

	*reserve = 0;
	if (fstatvfs(file->lock_fd, &disk) || !disk.f_blocks)
		return UINT64_MAX;
	*reserve = min_u64(RESERVE, disk.f_blocks * disk.f_frsize / 4);
	if (disk.f_bavail * disk.f_frsize < 4 * (uint64_t)RESERVE) {
		sqlite3_exec(file->db,
			     "PRAGMA incremental_vacuum(256); PRAGMA wal_checkpoint(TRUNCATE)",
			     NULL, NULL, NULL);
		fstatvfs(file->lock_fd, &disk);
	}
	return disk.f_bavail * disk.f_frsize;
}

/* A forked child may still share the lock, so closing is not enough. */
void sqlite_file_close(const struct sqlite_file *file)
{
	sqlite3_close(file->db);
	if (file->lock_fd >= 0) {
		fcntl(file->lock_fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
		close(file->lock_fd);
	}
}
