#include "spill/stores/mysql/client.h"

#include "os/clock.h"
#include "spill/store.h"

#include <errmsg.h>
#include <fcntl.h>
#include <mysqld_error.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* For a connect, and for each send and receive. */
#define PATIENCE (5 * SECOND)

/* The first with SKIP LOCKED, and with CHECK. */
#define LEAST_MARIADB 100600
#define LEAST_MYSQL 80016

/* Left out are `dialog`, which asks on the terminal, and the scheme that is long broken. */
#define HASHED_LOGINS \
	"mysql_native_password,caching_sha2_password,sha256_password,client_ed25519,parsec"

/* MySQL's own, which MariaDB's header lacks. */
#define MYSQL_IDLE_TOO_LONG 4031

static const struct refusal {
	unsigned code;
	int err;
} refusals[] = {
	{ER_ACCESS_DENIED_ERROR, -EACCES},
	{ER_ACCESS_DENIED_NO_PASSWORD_ERROR, -EACCES},
	{ER_DBACCESS_DENIED_ERROR, -EACCES},
	{ER_TABLEACCESS_DENIED_ERROR, -EACCES},
	{ER_COLUMNACCESS_DENIED_ERROR, -EACCES},
	{ER_HOST_NOT_PRIVILEGED, -EACCES},
	{CR_AUTH_PLUGIN_CANNOT_LOAD, -EACCES},
	{CR_PLUGIN_NOT_ALLOWED, -EACCES},
	{ER_BAD_DB_ERROR, -ENOENT},
	{ER_NO_SUCH_TABLE, -ENOENT},
	{ER_BAD_FIELD_ERROR, -EPROTO},
	{ER_LOCK_DEADLOCK, -EBUSY},
	{ER_LOCK_WAIT_TIMEOUT, -EBUSY},
	{ER_CON_COUNT_ERROR, -EBUSY},
	{ER_TOO_MANY_USER_CONNECTIONS, -EBUSY},
	{ER_USER_LIMIT_REACHED, -EBUSY},
	{ER_OPTION_PREVENTS_STATEMENT, -EROFS},
	{ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION, -EROFS},
	{ER_READ_ONLY_MODE, -EROFS},
	{ER_OPEN_AS_READONLY, -EROFS},
	{ER_RECORD_FILE_FULL, -ENOSPC},
	{ER_DISK_FULL, -ENOSPC},
	{ER_NET_PACKET_TOO_LARGE, -EMSGSIZE},
	{CR_UNKNOWN_HOST, -EHOSTUNREACH},
	{CR_CONNECTION_ERROR, -ECONNREFUSED},
	{CR_CONN_HOST_ERROR, -ECONNREFUSED},
	{CR_SSL_CONNECTION_ERROR, -ECONNABORTED},
	{CR_SERVER_GONE_ERROR, -ECONNRESET},
	{CR_SERVER_LOST, -ECONNRESET},
	{ER_SERVER_SHUTDOWN, -ECONNRESET},
	{ER_CONNECTION_KILLED, -ECONNRESET},
	{MYSQL_IDLE_TOO_LONG, -ECONNRESET},
	{CR_OUT_OF_MEMORY, -ENOMEM},
};

/* Why the last wait failed, which libmariadb does not pass on. */
static _Thread_local int wait_error;

int client_fail(unsigned code, const char *words)
{
	char printable[WORDS_SIZE];
	int err = -EIO;

	if (wait_error)
		return store_fail(-wait_error, "MySQL: no answer: %s", strerror(wait_error));
	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++)
		if (refusals[i].code == code)
			err = refusals[i].err;
	snprintf(printable, sizeof(printable), "%s", words);
	for (char *byte = printable; *byte; byte++)
		if (*byte < ' ' || *byte > '~')
			*byte = '?';
	return store_fail(err, "MySQL: %s (error %u)", printable, code);
}

/* libmariadb's own wait starts its time afresh after each signal. This is also the first that we
 * see of a new socket, which it makes without SOCK_CLOEXEC. Returns as poll() does. */
static int await_socket(my_socket fd, my_bool to_read, int timeout)
{
	const uint64_t deadline = deadline_after(PATIENCE);
	struct pollfd wanted = {.fd = fd, .events = to_read ? POLLIN : POLLOUT};
	int ready;

	(void)timeout;
	if (!to_read)
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	do {
		const struct timespec left = to_timespec(sub_or_zero(deadline, clock_now()));

		ready = ppoll(&wanted, 1, &left, NULL);
	} while (ready < 0 && errno == EINTR);

	wait_error = ready > 0 ? 0 : ready ? errno : ETIMEDOUT;
	if (!to_read && (wanted.revents & POLLERR))
		getsockopt(fd, SOL_SOCKET, SO_ERROR, &wait_error, &(socklen_t){sizeof(int)});
	if (!wait_error)
		return 1;
	errno = wait_error;
	return -1;
}

static sigset_t only_sigpipe(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGPIPE);
	return set;
}

/* OpenSSL writes without MSG_NOSIGNAL. A SIGPIPE that is pending already is the program's own. */
struct client_call client_enter(const struct mysql_address *address)
{
	const sigset_t sigpipe = only_sigpipe();
	struct client_call call = {0};
	sigset_t pending;

	wait_error = 0;
	call.masks = address->tls && sigpending(&pending) == 0 && !sigismember(&pending, SIGPIPE);
	if (call.masks)
		pthread_sigmask(SIG_BLOCK, &sigpipe, &call.old_mask);
	return call;
}

void client_leave(const struct client_call *call)
{
	const sigset_t sigpipe = only_sigpipe();

	if (!call->masks)
		return;
	sigtimedwait(&sigpipe, NULL, &(struct timespec){0});
	pthread_sigmask(SIG_SETMASK, &call->old_mask, NULL);
}

/* libmariadb has the whole process ignore SIGPIPE, which is for the program to decide. */
static void init_library(void)
{
	struct sigaction action;

	sigaction(SIGPIPE, NULL, &action);
	mysql_library_init(0, NULL, NULL);
	sigaction(SIGPIPE, &action, NULL);
}

/* Whatever is left unsaid, libmariadb takes from the environment or from its version's defaults. */
static bool set_options(MYSQL *mysql, const struct mysql_address *address)
{
	const unsigned protocol = *address->socket ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP;
	const bool is_private = address->tls || *address->socket;
	const my_bool tls = address->tls;

	/* The handshake of TLS blocks for this long before it comes to await_socket(). */
	const unsigned connect_seconds = 1;

	return !(mysql_optionsv(mysql, MYSQL_OPT_PROTOCOL, &protocol) ||
		 mysql_optionsv(mysql, MYSQL_OPT_LOCAL_INFILE, &(unsigned){0}) ||
		 mysql_optionsv(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4") ||
		 mysql_optionsv(mysql, MYSQL_OPT_CONNECT_TIMEOUT, &connect_seconds) ||
		 mysql_optionsv(mysql, MARIADB_OPT_IO_WAIT, await_socket) ||
		 mysql_optionsv(mysql, MARIADB_OPT_RESTRICTED_AUTH,
				is_private ? HASHED_LOGINS ",mysql_clear_password"
					   : HASHED_LOGINS) ||
		 mysql_optionsv(mysql, MYSQL_OPT_SSL_ENFORCE, &tls) ||
		 mysql_optionsv(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &tls) ||
		 (*address->tls_ca && mysql_optionsv(mysql, MYSQL_OPT_SSL_CA, address->tls_ca)));
}

int client_connect(MYSQL **out, const struct mysql_address *address)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const struct url_server *const server = &address->server;
	const unsigned port = *server->port ? (unsigned)strtoul(server->port, NULL, 10) : 3306;

	pthread_once(&once, init_library);

	MYSQL *const mysql = *out = mysql_init(NULL);

	if (!mysql || !set_options(mysql, address))
		return store_fail(-ENOMEM, "MySQL: cannot set up a connection");
	if (!mysql_real_connect(mysql, *address->socket ? "localhost" : server->host, server->user,
				server->password, address->database, port,
				*address->socket ? address->socket : NULL, CLIENT_MULTI_STATEMENTS))
		return client_fail(mysql_errno(mysql), mysql_error(mysql));

	/* Without O_NONBLOCK, OpenSSL would wait by itself. */
	fcntl(mysql_get_socket(mysql), F_SETFD, FD_CLOEXEC);
	fcntl(mysql_get_socket(mysql), F_SETFL, O_NONBLOCK);
	if (address->tls && !mysql_get_ssl_cipher(mysql))
		return store_fail(-ECONNABORTED, "MySQL: the server does not offer TLS");
	if (mysql_get_server_version(mysql) <
	    (mariadb_connection(mysql) ? LEAST_MARIADB : LEAST_MYSQL))
		return store_fail(-ENOTSUP, "MySQL: the server is older than MariaDB 10.6 or "
					    "MySQL 8.0.16");
	return 0;
}
