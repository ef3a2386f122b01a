/* Addresses, logins, TLS, and what a connection leaves alone in its process. */
#include "use.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

static void require_refused(int error, const char *words)
{
	require_no_open(error, words);
	require(!strstr(ringpool_spill_last_error(), PASSWORD));
}

static void require_works(void)
{
	struct store *const consumer = consumer_of("note");

	require_eq(append_number(consumer, 0), 1);
	require_eq(claim_count(consumer, 1), 1);
	consumer->ops->close(consumer);
	sql("DELETE FROM ringpool_jobs");
}

TEST(a_bad_address_is_refused_in_words_without_its_password)
{
#define LOGIN "mysql://me:" PASSWORD "@127.0.0.1:1"
	static const char *const cases[][2] = {
		{"mysql:" PASSWORD, "// must follow"},
		{"mysql://127.0.0.1:1/db", "user is missing"},
		{"mysql://me:" PASSWORD "/db", "port"},
		{LOGIN, "database is missing"},
		{LOGIN "/db/a`b", "queue's name"},
		{LOGIN "/db/a$b", "queue's name"},
		{LOGIN "/db/a/b", "queue's name"},
		{LOGIN "/db/0123456789012345678901234567890123456789012345678", "up to 48"},
		{LOGIN "/db?password=" PASSWORD, "option is unknown"},
		{LOGIN "/db?tls=verify&" PASSWORD, "option is unknown"},
		{LOGIN "/db?tls=preferred", "only value"},
		{LOGIN "/db?tls_ca=", "path of a file"},
		{LOGIN "/db?socket", "needs a path"},
		{LOGIN "/db?socket=here&tls=verify", "does not go with"},
	};

	for (int i = 0; i < LENGTH(cases); i++) {
		(void)snprintf(store, sizeof(store), "%s", cases[i][0]);
		require_refused(-EINVAL, cases[i][1]);
	}
}

TEST_STORES(a_wrong_password_and_a_missing_database_are_named)
{
	char login[128];

	use_user("ALL");
	require_works();
	(void)snprintf(login, sizeof(login), "%s:not-" PASSWORD, database);
	set_store(login, "127.0.0.1", "");
	require_refused(-EACCES, "Access denied");
	set_store("root", "127.0.0.1", "-missing");
	require_refused(-ENOENT, "Unknown database");
}

TEST_STORES(the_environment_supplies_no_password_and_no_socket)
{
	use_user("ALL");
	require_eq(setenv("MYSQL_PWD", PASSWORD, 1), 0);
	require_eq(setenv("MYSQL_UNIX_PORT", "nowhere", 1), 0);
	set_store(database, "127.0.0.1", "");
	require_refused(-EACCES, "Access denied");
	set_store("root", "localhost", "");
	require_works();
}

/* The tests' own sessions are made by the store's code. */
TEST_STORES(a_server_cannot_ask_for_a_local_file)
{
	MYSQL *const session = session_open();

	session_do(session, "SET GLOBAL local_infile = 1; CREATE TABLE lines_read (line TEXT)");
	require(mysql_query(session, "LOAD DATA LOCAL INFILE '/dev/null' INTO TABLE lines_read") !=
		0);
	require_text(mysql_error(session), "local");
	mysql_close(session);
}

static void make_certificate(const char *name)
{
	char key[32], certificate[32];
	int status;

	(void)snprintf(key, sizeof(key), "%s.key", name);
	(void)snprintf(certificate, sizeof(certificate), "%s.pem", name);

	const pid_t child = fork();

	if (!child) {
		dup2(scratch_file(), STDERR_FILENO);
		execlp("openssl", "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
		       "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test", "-addext",
		       "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate,
		       (char *)NULL);
		_exit(127);
	}
	require_eq(waitpid(child, &status, 0), child);
	require_eq(status, 0);
}

/* The paths are from the server's data. */
static void restart_with_tls(void)
{
	server_kill();
	make_certificate("ours");
	server_options[0] = "--ssl-cert=../../ours.pem";
	server_options[1] = "--ssl-key=../../ours.key";
	server_start();
}

TEST(tls_is_verified_and_never_left_out)
{
	server_options[0] = "--loose-skip-ssl";
	server_options[1] = "--tls-version=";
	use_own_server();
	make_certificate("theirs");
	set_store("root", "127.0.0.1", "?tls_ca=theirs.pem");
	require_refused(-ECONNABORTED, "does not support");

	restart_with_tls();
	require_refused(-ECONNABORTED, "certificate");
	set_store("root", "127.0.0.1", "?tls_ca=missing.pem");
	require_refused(-ECONNABORTED, "TLS");
	set_store("root", "localhost", "?tls_ca=ours.pem");
	require_refused(-ECONNABORTED, "certificate");
	set_store("root", "127.0.0.1", "?tls=verify");
	require_refused(-ECONNABORTED, "certificate");

	sql("CREATE USER careful REQUIRE SSL; GRANT ALL ON *.* TO careful");
	set_store("careful", "127.0.0.1", "?tls_ca=ours.pem");
	require_works();
	require_eq(setenv("SSL_CERT_FILE", "ours.pem", 1), 0);
	set_store("careful", "127.0.0.1", "?tls=verify");
	require_works();
}

TEST(a_socket_takes_the_place_of_the_host)
{
	use_own_server();
	(void)snprintf(store, sizeof(store),
		       "mariadb://root@127.0.0.1:1/%s?socket=server%%2Fsocket", database);
	require_works();
	server_kill();
	require_refused(-ECONNREFUSED, "server/socket");
}

/* Returns a descriptor that is connected to the server. */
static int find_connection(void)
{
	for (int fd = 0; fd < 256; fd++) {
		struct sockaddr_in peer = {0};

		if (!getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) &&
		    peer.sin_family == AF_INET && ntohs(peer.sin_port) == server_port)
			return fd;
	}
	fail_at(__FILE__, __LINE__, "there is no connection");
}

TEST_EACH(a_connection_survives_no_exec_and_raises_no_sigpipe, tls, 2)
{
	struct sigaction action;

	require(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
	if (tls) {
		use_own_server();
		restart_with_tls();
		set_store("root", "127.0.0.1", "?tls_ca=ours.pem");
	} else {
		use_store();
	}

	struct store *const producer = store_opened(0);

	require_eq(sigaction(SIGPIPE, NULL, &action), 0);
	require(action.sa_handler == SIG_DFL);
	require(fcntl(find_connection(), F_GETFD) & FD_CLOEXEC);

	/* With the server stopped, the next write is the first to find the connection broken. */
	if (tls)
		require_eq(kill(server_pid, SIGSTOP), 0);
	require_eq(shutdown(find_connection(), SHUT_WR), 0);
	if (tls) {
		require(append_number(producer, 0) < 0);
		require_eq(kill(server_pid, SIGCONT), 0);
	} else {
		append_number(producer, 0);
	}
	require_eq(append_number(producer, 1), 1);
	producer->ops->close(producer);
}

static void ignore(int number UNUSED)
{
}

static atomic_int calls_ended;

static void *time_out_in_call(void *producer)
{
	require_eq(append_number(producer, 0), -ETIMEDOUT);
	require_text(ringpool_spill_last_error(), "no answer");
	calls_ended++;
	return NULL;
}

static void *time_out_in_open(void *arg UNUSED)
{
	struct store *never;

	require_eq(store_open(&never, store, 0), -ETIMEDOUT);
	calls_ended++;
	return NULL;
}

static bool pester(const pthread_t *threads, int count)
{
	for (int i = 0; i < count; i++)
		pthread_kill(threads[i], SIGUSR1);
	return calls_ended == count;
}

TEST(a_hung_server_is_given_up_while_signals_keep_arriving)
{
	use_own_server();
	restart_with_tls();

	struct store *const plain = store_opened(0);

	set_store("root", "127.0.0.1", "?tls_ca=ours.pem");

	struct store *const private = store_opened(0);

	require_eq(sigaction(SIGUSR1,
			     &(struct sigaction){.sa_handler = ignore, .sa_flags = SA_RESTART},
			     NULL),
		   0);
	require_eq(kill(server_pid, SIGSTOP), 0);
	require_eq(waitpid(server_pid, NULL, WUNTRACED), server_pid);

	const pthread_t threads[] = {thread_start(time_out_in_call, plain),
				     thread_start(time_out_in_call, private),
				     thread_start(time_out_in_open, NULL)};

	AWAIT(pester(threads, LENGTH(threads)));
	for (int i = 0; i < LENGTH(threads); i++)
		thread_join(threads[i]);
	require_eq(kill(server_pid, SIGCONT), 0);
	require_eq(append_number(plain, 1), 1);
	require_eq(append_number(private, 2), 1);
	plain->ops->close(plain);
	private->ops->close(private);
}
