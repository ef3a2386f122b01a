/* The calls of <ringpool/calls.h>, in fibers and tasks, and where they cannot work. */
#include "callers.h"

#include <fcntl.h>
#include <sys/un.h>

#define BRIEF RINGPOOL_MS(1)
#define FOREVER RINGPOOL_FOREVER

static struct ringpool *pool;
static struct caller caller;
static struct pair pair;
static struct sockaddr_in address;
static int listener;

static void start(void)
{
	pool = pool_from(homes_options(1));
	pair = socket_pair();
	listener = tcp_listener(&address);
}

static int connect_to(int fd, const struct sockaddr_in *peer, uint64_t timeout_ns)
{
	return ringpool_connect(fd, (const struct sockaddr *)peer, sizeof(*peer), timeout_ns);
}

static int tcp_socket(void)
{
	return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
}

/* ---- Like the system calls ---- */

TEST_CALLERS(a_connection_is_made_used_and_closed, own UNUSED, POOL_CALLERS)
{
	const int client = tcp_socket();
	char text[8];

	listener = tcp_listener(&address);
	require_eq(connect_to(client, &address, FOREVER), 0);

	const int server = ringpool_accept(listener, FOREVER);

	require_eq(fcntl(server, F_GETFD), FD_CLOEXEC);
	require_eq(ringpool_send(client, "hello", 5, FOREVER), 5);
	require_eq(ringpool_recv_idle(server, text, 2, FOREVER), 2);
	require_eq(ringpool_recv(server, text + 2, sizeof(text) - 2, AN_HOUR), 3);
	require(memcmp(text, "hello", 5) == 0);
	require_eq(ringpool_send(client, "", 0, FOREVER), 0);
	require_eq(ringpool_close(client), 0);
	require_eq(ringpool_recv(server, text, sizeof(text), FOREVER), 0);
	require_eq(ringpool_recv_idle(server, text, sizeof(text), 0), 0);
}

TEST_CALLERS(a_file_is_read_and_written_at_an_offset_or_its_position, own UNUSED, POOL_CALLERS)
{
	const int fd = scratch_file();
	char text[16];

	require_eq(ringpool_write(fd, "abc", 3, -1), 3);
	require_eq(ringpool_write(fd, "def", 3, -1), 3);
	require_eq(ringpool_write(fd, "X", 1, 1), 1);
	require_eq(ringpool_read(fd, text, sizeof(text), 1), 5);
	require(memcmp(text, "Xcdef", 5) == 0);
	require_eq(ringpool_read(fd, text, sizeof(text), -1), 0);
	require_eq(lseek(fd, 4, SEEK_SET), 4);
	require_eq(ringpool_read(fd, text, sizeof(text), -1), 2);
}

TEST_CALLERS(a_failure_is_the_result_and_raises_no_signal, own UNUSED, POOL_CALLERS)
{
	const struct pair sockets = socket_pair(), pipe = pipe_pair();
	const int unheard = tcp_socket();
	socklen_t size = sizeof(address);
	char byte;

	for (int waits = 0; waits < 2; waits++) {
		const uint64_t timeout_ns = waits ? FOREVER : 0;

		require_eq(ringpool_recv(-1, &byte, 1, timeout_ns), -EBADF);
		require_eq(ringpool_send(pipe.far, "x", 1, timeout_ns), -ENOTSOCK);
	}
	require_eq(ringpool_read(pipe.far, &byte, 1, -1), -EBADF);
	require_eq(ringpool_close(-1), -EBADF);
	require_eq(ringpool_call(NULL, NULL), -EINVAL);
	close(sockets.far);
	close(pipe.near);
	require_eq(ringpool_send(sockets.near, "x", 1, FOREVER), -EPIPE);
	require_eq(ringpool_send(sockets.near, "x", 1, 0), -EPIPE);
	require_eq(ringpool_write(pipe.far, "x", 1, -1), -EPIPE);

	/* The port is this test's own, and nothing listens on it. */
	address = (struct sockaddr_in){AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	require_eq(bind(unheard, (struct sockaddr *)&address, size), 0);
	require_eq(getsockname(unheard, (struct sockaddr *)&address, &size), 0);
	require_eq(connect_to(tcp_socket(), &address, FOREVER), -ECONNREFUSED);
}

TEST_CALLERS(accept_reports_a_wrong_descriptor_whatever_its_timeout, own UNUSED, POOL_CALLERS)
{
	const uint64_t timeouts[] = {FOREVER, AN_HOUR, 0};

	for (int i = 0; i < LENGTH(timeouts); i++) {
		require_eq(ringpool_accept(-1, timeouts[i]), -EBADF);
		require_eq(ringpool_accept(socket_pair().near, timeouts[i]), -EINVAL);
		require_eq(ringpool_accept(pipe_pair().near, timeouts[i]), -ENOTSOCK);
	}
}

TEST_CALLERS(a_sleep_lasts_at_least_its_time, own UNUSED, POOL_CALLERS)
{
	const uint64_t began = now_ns();

	require_eq(ringpool_sleep(0), 0);
	require_eq(ringpool_sleep(BRIEF), 0);
	require(now_ns() - began >= BRIEF);
}

/* ---- All the bytes ---- */

#define PLENTY ((size_t)2 << 20)

static int64_t send_plenty(void *bytes)
{
	return ringpool_send(pair.far, bytes, PLENTY, FOREVER);
}

static int64_t write_plenty(void *bytes)
{
	return ringpool_write(pair.far, bytes, PLENTY, -1);
}

TEST_EACH(send_and_write_move_all_the_bytes, i, 2 * POOL_CALLERS)
{
	char *sent = random_bytes(PLENTY), *received = malloc(PLENTY);

	start();
	if (i % 2)
		pair = pipe_pair();
	caller_start(&caller, pool, i / 2, i % 2 ? write_plenty : send_plenty, sent);
	read_all(pair.near, received, PLENTY);
	require_eq(caller_join(&caller), PLENTY);
	require(memcmp(sent, received, PLENTY) == 0);
	free(sent);
	free(received);
	pool_finish(pool);
}

TEST_EACH(a_send_or_a_write_that_moves_only_a_part_fails, i, 2 * POOL_CALLERS)
{
	static char zeros[PLENTY];

	start();
	if (i % 2)
		pair = pipe_pair();
	caller_start(&caller, pool, i / 2, i % 2 ? write_plenty : send_plenty, zeros);
	AWAIT(unread_bytes(pair.near) > 0);
	close(pair.near);

	const int64_t result = caller_join(&caller);

	require(result == -EPIPE || result == -ECONNRESET);
	pool_finish(pool);
}

TEST_EACH(a_send_that_is_cancelled_half_way_fails, interruptible_task, 2)
{
	static char zeros[PLENTY];

	start();
	caller_start(&caller, pool, interruptible_task ? INTERRUPTIBLE_CALLER : FIBER_CALLER,
		     send_plenty, zeros);
	AWAIT(unread_bytes(pair.near) > 0);
	require_eq(ringpool_cancel(&caller.job), 0);
	require_eq(caller_join(&caller), -ECANCELED);
	pool_finish(pool);
}

/* ---- Timeouts ---- */

TEST_CALLERS(a_timeout_ends_the_call_and_not_the_caller, own UNUSED, POOL_CALLERS)
{
	static char zeros[PLENTY];
	const uint64_t began = now_ns();
	char byte;

	pair = socket_pair();
	listener = tcp_listener(&address);
	require_eq(ringpool_recv(pair.near, &byte, 1, BRIEF), -ETIMEDOUT);
	require_eq(ringpool_recv_idle(pair.near, &byte, 1, BRIEF), -ETIMEDOUT);
	require_eq(ringpool_accept(listener, BRIEF), -ETIMEDOUT);
	require_eq(ringpool_send(pair.near, zeros, sizeof(zeros), BRIEF), -ETIMEDOUT);
	require(now_ns() - began >= 4 * BRIEF);
	require(!ringpool_stop_requested());
	write_all(pair.far, "x", 1);
	require_eq(ringpool_recv(pair.near, &byte, 1, FOREVER - 1), 1);
}

TEST_CALLERS(a_timeout_of_zero_does_what_needs_no_waiting, own UNUSED, POOL_CALLERS)
{
	static char zeros[PLENTY];
	struct pollfd connection = {.fd = tcp_listener(&address), .events = POLLIN};
	char text[8];

	pair = socket_pair();
	for (int round = 0; round < 10; round++) {
		require_eq(ringpool_recv(pair.near, text, sizeof(text), 0), -ETIMEDOUT);
		require_eq(ringpool_recv_idle(pair.near, text, sizeof(text), 0), -ETIMEDOUT);
		require_eq(ringpool_accept(connection.fd, 0), -ETIMEDOUT);

		require_eq(ringpool_send(pair.far, "abc", 3, 0), 3);
		require_eq(ringpool_recv(pair.near, text, 1, 0), 1);
		require_eq(ringpool_recv_idle(pair.near, text, sizeof(text), 0), 2);
		tcp_client(&address);
		require_eq(poll(&connection, 1, -1), 1);
		require(ringpool_accept(connection.fd, 0) >= 0);
	}
	require_eq(ringpool_send(pair.far, zeros, sizeof(zeros), 0), -ETIMEDOUT);
	require(unread_bytes(pair.near) > 0);
	require_eq(ringpool_send(pair.far, zeros, sizeof(zeros), 0), -ETIMEDOUT);
}

static int unix_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
}

/* The kernel picks the listener's name, and one connection fills its backlog. */
TEST_CALLERS(a_connect_to_a_full_listener_times_out, own UNUSED, POOL_CALLERS)
{
	struct sockaddr_un name = {.sun_family = AF_UNIX};
	struct sockaddr *const peer = (struct sockaddr *)&name;
	socklen_t size = sizeof(name);

	listener = unix_socket();
	require_eq(bind(listener, peer, sizeof(name.sun_family)), 0);
	require_eq(getsockname(listener, peer, &size), 0);
	require_eq(listen(listener, 0), 0);
	require_eq(ringpool_connect(unix_socket(), peer, size, AN_HOUR), 0);

	const uint64_t began = now_ns();

	require_eq(ringpool_connect(unix_socket(), peer, size, BRIEF), -ETIMEDOUT);
	require_eq(ringpool_connect(unix_socket(), peer, size, 0), -ETIMEDOUT);
	require(now_ns() - began >= BRIEF + RINGPOOL_MS(1));
}

/* ---- Where they cannot work ---- */

static void require_every_call_gives(int error)
{
	const int client = tcp_socket();
	atomic_int runs = 0;
	char byte;

	write_all(pair.far, "x", 1);
	for (int waits = 0; waits < 2; waits++) {
		const uint64_t timeout_ns = waits ? FOREVER : 0;

		require_eq(ringpool_recv(pair.near, &byte, 1, timeout_ns), error);
		require_eq(ringpool_recv_idle(pair.near, &byte, 1, timeout_ns), error);
		require_eq(ringpool_send(pair.near, "x", 1, timeout_ns), error);
		require_eq(ringpool_accept(listener, timeout_ns), error);
		require_eq(connect_to(client, &address, timeout_ns), error);
		require_eq(ringpool_sleep(timeout_ns), error);
	}
	require_eq(ringpool_read(pair.near, &byte, 1, -1), error);
	require_eq(ringpool_write(pair.near, "x", 1, -1), error);
	require_eq(ringpool_call(count_task, &runs), error);
	require(runs == 0 && unread_bytes(pair.near) == 1 && unread_bytes(pair.far) == 0);

	const bool closes = error == -ECANCELED;

	require_eq(ringpool_close(pair.near), closes ? 0 : error);
	require_eq(recv(pair.far, &byte, 1, MSG_DONTWAIT) != -1 || errno != EAGAIN, closes);
}

TEST(outside_a_pool_every_call_is_invalid)
{
	start();
	require_every_call_gives(-EINVAL);
	pool_finish(pool);
}

static void require_deadlocks(struct ringpool *own UNUSED)
{
	require_every_call_gives(-EDEADLK);
}

TEST(in_a_plain_callback_every_call_would_deadlock)
{
	start();
	in_callback(pool, 1, require_deadlocks);
	pool_finish(pool);
}

static int64_t call_once_stopped(void *arg UNUSED)
{
	require_eq(ringpool_sleep(FOREVER), -ECANCELED);
	require_every_call_gives(-ECANCELED);
	return 0;
}

TEST_EACH(once_the_caller_should_stop_only_a_close_works, i, 2 * EARLY_ENDS)
{
	start();
	early_end_prep(&caller.job, i / 2);
	caller_start_waiting(&caller, pool, i % 2 ? INTERRUPTIBLE_CALLER : FIBER_CALLER,
			     call_once_stopped, NULL);
	early_end_cause(pool, &caller.job, i / 2);
	require_eq(caller_join(&caller), 0);
	pool_finish(pool);
}

static int64_t receive(void *arg UNUSED)
{
	char byte;

	return ringpool_recv(pair.near, &byte, 1, FOREVER);
}

TEST(a_task_that_is_not_interruptible_goes_on_after_its_cancel)
{
	start();
	caller_start_waiting(&caller, pool, TASK_CALLER, receive, NULL);
	require_eq(ringpool_cancel(&caller.job), 0);
	require_pending(&caller.job);
	write_all(pair.far, "x", 1);
	require_eq(caller_join(&caller), 1);
	pool_finish(pool);
}

/* ---- Shutdown and close ---- */

static int64_t idle(bool accepts, uint64_t timeout_ns)
{
	char byte;

	return accepts ? ringpool_accept(listener, timeout_ns)
		       : ringpool_recv_idle(pair.near, &byte, 1, timeout_ns);
}

static int64_t idle_until_shutdown(void *accepts)
{
	require_eq(idle(accepts, FOREVER), -ECANCELED);
	require(!ringpool_stop_requested());
	write_all(pair.far, "x", 1);
	require_eq(idle(accepts, FOREVER), -ESHUTDOWN);
	require_eq(idle(accepts, 0), -ESHUTDOWN);
	require_eq(receive(NULL), 1);
	return ringpool_send(pair.near, "bye", 3, FOREVER);
}

TEST_EACH(a_shutdown_ends_and_refuses_only_idle_receives_and_accepts, i, 2 * POOL_CALLERS)
{
	start();
	caller_start(&caller, pool, i / 2, idle_until_shutdown, (void *)(intptr_t)(i % 2));
	AWAIT(io_stats(pool).running == 1U + (i / 2 == FIBER_CALLER));
	ringpool_shutdown(pool);
	require_eq(caller_join(&caller), 3);
	pool_finish(pool);
}

TEST_EACH(a_receive_goes_on_after_an_orderly_shutdown, sort, POOL_CALLERS)
{
	start();
	caller_start_waiting(&caller, pool, sort, receive, NULL);
	ringpool_shutdown(pool);
	require_eq(ringpool_wait(&caller.job, A_WHILE / 4), -ETIMEDOUT);
	write_all(pair.far, "x", 1);
	require_eq(caller_join(&caller), 1);
	pool_finish(pool);
}

static void close_near(struct ringpool *own UNUSED)
{
	require_eq(ringpool_close(pair.near), 0);
}

TEST(a_close_wakes_the_fibers_of_its_home_that_wait_for_the_descriptor)
{
	static char zeros[PLENTY];
	struct caller sender = {0};

	start();
	pair.far = pair.near;
	caller_start_waiting(&caller, pool, FIBER_CALLER, receive, NULL);
	caller_start_waiting(&sender, pool, FIBER_CALLER, send_plenty, zeros);
	in_caller(pool, FIBER_CALLER, close_near);
	require_eq(caller_join(&caller), -ECANCELED);
	require_eq(caller_join(&sender), -ECANCELED);
	pool_finish(pool);
}

/* ---- ringpool_call() ---- */

static int64_t block_and_return(void *result)
{
	require(!ringpool_in_callback() && !ringpool_in_fiber());
	require_eq(ringpool_sleep(1000), 0);
	return (intptr_t)result;
}

TEST_CALLERS(a_call_runs_where_it_may_block_and_gives_its_result, own, POOL_CALLERS)
{
	const uint64_t before = task_stats(own).ran;

	require_eq(ringpool_call(block_and_return, (void *)42), 42);
	require_eq(ringpool_call(block_and_return, (void *)-EIO), -EIO);
	require_eq(task_stats(own).ran, before + 2);
}

static int64_t call_receive(void *arg UNUSED)
{
	return ringpool_call(receive, NULL);
}

TEST_EACH(a_call_is_interruptible, i, 2 * ENDS_OF_ONE_JOB)
{
	start();
	early_end_prep(&caller.job, i / 2);
	caller_start(&caller, pool, i % 2 ? INTERRUPTIBLE_CALLER : FIBER_CALLER, call_receive,
		     NULL);
	AWAIT(io_stats(pool).running == 2U - i % 2 || caller.returned);
	early_end_cause(pool, &caller.job, i / 2);
	require_eq(caller_join(&caller), -ECANCELED);
	pool_finish(pool);
}

static int64_t call_in_vain(void *arg UNUSED)
{
	atomic_int runs = 0;
	const int64_t result = ringpool_call(count_task, &runs);

	require_eq(runs, 0);
	return result;
}

TEST_EACH(a_call_that_finds_the_crew_full_is_refused_or_discarded, kind, RINGPOOL_NEW_THREAD)
{
	const bool discards = kind == RINGPOOL_DISCARD || kind == RINGPOOL_DISCARD_OLDEST;
	struct full_pool full;

	full_pool_start(&full, RINGPOOL_TASK_CREW,
			brief_policy_options(RINGPOOL_TASK_CREW, 1, 0, kind));
	caller_start(&caller, full.pool, FIBER_CALLER, call_in_vain, NULL);
	require_eq(caller_join(&caller), discards ? -ENOBUFS : -EAGAIN);
	full_pool_finish(&full);
}

TEST(a_fibers_call_is_shed_like_any_task)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, 8);
	struct mark holder = {0};
	struct gate gate;

	options.tasks.target_wait_ns = RINGPOOL_MIN_TARGET_WAIT;
	pool = pool_from(options);
	gate_init(&gate);
	mark_hold(pool, &holder, RINGPOOL_URGENT, 0, &gate);
	caller_start(&caller, pool, FIBER_CALLER, call_in_vain, NULL);
	require_eq(caller_join(&caller), -ENOBUFS);
	require_eq(task_stats(pool).shed, 1);
	gate_open(&gate);
	pool_finish(pool);
}
