/* One server serves a whole run of the program, and each test has a database on it. */
#include "use.h"

#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

int server_port;
pid_t server_pid;
char database[64];
const char *server_options[4];

static struct {
	char folder[sizeof(P_tmpdir "/ringpool-XXXXXX")];
	pid_t pid, owner;
} shared = {.folder = P_tmpdir "/ringpool-XXXXXX"};

/* A socket that is bound but does not listen keeps the port from everyone but the server. */
static int reserve_port(void)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	socklen_t size = sizeof(address);
	const int holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	require_eq(setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)), 0);
	require_eq(bind(holder, (struct sockaddr *)&address, size), 0);
	require_eq(getsockname(holder, (struct sockaddr *)&address, &size), 0);
	return ntohs(address.sin_port);
}

static pid_t spawn_server(const char *folder)
{
	char port[16];

	(void)snprintf(port, sizeof(port), "%d", server_port);

	const pid_t pid = fork();

	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		execlp("mysql-server.sh", "mysql-server.sh", folder, port, server_options[0],
		       server_options[1], server_options[2], (char *)NULL);
		_exit(127);
	}
	require(pid > 0);
	return pid;
}

static void end_server(pid_t pid)
{
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

__attribute__((constructor)) static void start_shared_server(void)
{
	require(mkdtemp(shared.folder));
	server_port = reserve_port();
	shared.pid = spawn_server(shared.folder);
	shared.owner = getpid();
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
			struct FTW *walk UNUSED)
{
	return remove(path);
}

__attribute__((destructor)) static void end_shared_server(void)
{
	if (getpid() != shared.owner)
		return;
	end_server(shared.pid);
	nftw(shared.folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* It goes through the store's own code, so that nothing else sets up libmariadb first. */
static MYSQL *connect_to(const char *name)
{
	struct mysql_address address = {.server = {.user = "root", .host = "127.0.0.1"}};
	MYSQL *session;

	(void)snprintf(address.server.port, sizeof(address.server.port), "%hu",
		       (uint16_t)server_port);
	(void)snprintf(address.database, sizeof(address.database), "%s", name);

	const struct client_call call = client_enter(&address);
	const int err = client_connect(&session, &address);

	client_leave(&call);
	if (err)
		mysql_close(session);
	return err ? NULL : session;
}

static MYSQL *await_server(void)
{
	MYSQL *session;

	AWAIT((session = connect_to("test")));
	return session;
}

MYSQL *session_open(void)
{
	MYSQL *const session = connect_to(database);

	if (!session)
		fail_at(__FILE__, __LINE__, "%s", ringpool_spill_last_error());
	return session;
}

int64_t session_do(MYSQL *session, const char *format, ...)
{
	MYSQL *const used = session ? session : session_open();
	int64_t number = 0;
	char text[2048];
	va_list args;

	va_start(args, format);
	require(vsnprintf(text, sizeof(text), format, args) < (int)sizeof(text));
	va_end(args);
	for (int status = mysql_query(used, text); status == 0; status = mysql_next_result(used)) {
		MYSQL_RES *const result = mysql_store_result(used);
		MYSQL_ROW row = result ? mysql_fetch_row(result) : NULL;
		const char *const value = row ? row[mysql_num_fields(result) - 1] : NULL;

		number = value ? strtoll(value, NULL, 10) : (int64_t)mysql_affected_rows(used);
		mysql_free_result(result);
	}
	if (mysql_errno(used))
		fail_at(__FILE__, __LINE__, "%s: %s", text, mysql_error(used));
	if (!session)
		mysql_close(used);
	return number;
}

void set_store(const char *login, const char *host, const char *rest)
{
	require(snprintf(store, sizeof(store), "mysql://%s@%s:%d/%s%s", login, host, server_port,
			 database, rest) < (int)sizeof(store));
}

static void make_database(void)
{
	MYSQL *const session = await_server();

	(void)snprintf(database, sizeof(database), "test%" PRId64,
		       session_do(session, "SELECT CONNECTION_ID()"));
	session_do(session, "CREATE DATABASE %s", database);
	mysql_close(session);
	set_store("root", "127.0.0.1", "");
}

void use_store(void)
{
	require_eq(fchdir(scratch_dir()), 0);
	make_database();
}

void use_own_server(void)
{
	require_eq(fchdir(scratch_dir()), 0);
	server_port = reserve_port();
	server_start();
	require_eq(atexit(server_kill), 0);
	make_database();
}

void server_start(void)
{
	server_pid = spawn_server("server");
	mysql_close(await_server());
}

void server_kill(void)
{
	if (server_pid)
		end_server(server_pid);
	server_pid = 0;
}

void use_user(const char *rights)
{
	char login[128];

	sql("CREATE USER %1$s IDENTIFIED BY '" PASSWORD "'; GRANT %2$s ON %1$s.* TO %1$s", database,
	    rights);
	(void)snprintf(login, sizeof(login), "%s:" PASSWORD, database);
	set_store(login, "127.0.0.1", "");
}

bool is_mariadb(void)
{
	return sql("SELECT VERSION() LIKE '%%MariaDB%%'");
}

int64_t server_status(const char *name)
{
	return sql("SHOW GLOBAL STATUS LIKE '%s'", name);
}

void insert_many(const char *handler, int count, int64_t delay_ms)
{
	require_eq(sql("INSERT INTO ringpool_jobs (handler, payload, delay_ms)"
		       " WITH RECURSIVE few (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM few WHERE "
		       "n < 200)"
		       " SELECT '%s', '', %" PRId64 " FROM few a, few b LIMIT %d",
		       handler, delay_ms, count),
		   count);
}
