/* Waiting for a descriptor takes no thread and no CPU, so any number of waits starve nothing. */
#include "faults.h"
#include "harness.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/un.h>
#include <time.h>

enum {
	WAITS = 80, /* more than the kernel's threads for one ring */
	FEW_THREADS = 8,
	REPLY = 4096
};

static struct ringpool *pool;
static struct ringpool_job jobs[WAITS];
static struct pair ends[WAITS];
static char reply[REPLY];
static struct iovec whole_reply = {reply, REPLY};

static void submit_all(void)
{
	pool = pool_from(homes_options(1));
	for (int i = 0; i < WAITS; i++)
		require_eq(ringpool_submit_to(pool, 1, &jobs[i], NULL), 0);
	home_sleep(pool, RINGPOOL_MS(10));
}

/* The threads are counted last, when they have had the most time to appear. */
static void require_the_last_served(int64_t result)
{
	require_end(&jobs[WAITS - 1], RINGPOOL_RAN, result);

	const int threads = kernel_threads() + helper_threads();

	if (threads > FEW_THREADS)
		fail_at(__FILE__, __LINE__, "%d waits have taken %d threads", WAITS, threads);
	for (int i = 0; i < WAITS - 1; i++)
		ringpool_cancel(&jobs[i]);
	pool_finish(pool);
}

static void require_only_the_last_served(int64_t result)
{
	require_the_last_served(result);
	for (int i = 0; i < WAITS - 1; i++)
		require_end(&jobs[i], RINGPOOL_CANCELLED, -ECANCELED);
}

static int pipe_with_reply(void)
{
	const struct pair pipe = pipe_pair();

	write_all(pipe.far, reply, REPLY);
	return pipe.near;
}

enum sender {
	SEND,
	SENDMSG,
	WRITE,
	WRITEV,
	SPLICE,
	SENDERS
};

static void prep_reply(struct ringpool_job *job, enum sender sender, int fd)
{
	static const struct msghdr message = {.msg_iov = &whole_reply, .msg_iovlen = 1};

	job->flags = RINGPOOL_WAITALL;
	if (sender == SEND)
		ringpool_prep_send(job, fd, reply, REPLY, 0);
	else if (sender == SENDMSG)
		ringpool_prep_sendmsg(job, fd, &message, 0);
	else if (sender == WRITE)
		ringpool_prep_write(job, fd, reply, REPLY, -1);
	else if (sender == WRITEV)
		ringpool_prep_writev(job, fd, &whole_reply, 1, -1);
	else
		ringpool_prep_splice(job, pipe_with_reply(), -1, fd, -1, REPLY, 0);
}

/* TCP goes on making room after it first refuses, but less so if what is unsent is limited. */
static size_t fill_socket(int fd, bool tcp)
{
	size_t size = 0;

	require_eq(setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){8192}, sizeof(int)), 0);
	if (tcp)
		require_eq(setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){1}, sizeof(int)),
			   0);
	for (size_t more; (more = fill_up(fd));)
		size += more;
	return size;
}

enum peers {
	UNIX_HALF_CLOSED,
	UNIX_HALF_CLOSING_LATER,
	UNIX_NONBLOCKING_HALF_CLOSED,
	TCP_HALF_CLOSED,
	PEERS
};

TEST_EACH(peers_that_half_close_and_do_not_read_take_no_thread, variant, (SENDERS * PEERS))
{
	const enum peers peers = variant % PEERS;
	const int type = SOCK_STREAM | (peers == UNIX_NONBLOCKING_HALF_CLOSED ? SOCK_NONBLOCK : 0);
	size_t backlog = 0;

	for (int i = 0; i < WAITS; i++) {
		ends[i] = peers == TCP_HALF_CLOSED ? tcp_pair() : unix_pair(type);
		if (peers != UNIX_HALF_CLOSING_LATER)
			require_eq(shutdown(ends[i].far, SHUT_WR), 0);
		backlog = fill_socket(ends[i].near, peers == TCP_HALF_CLOSED);
		prep_reply(&jobs[i], variant / PEERS, ends[i].near);
	}
	submit_all();
	if (peers == UNIX_HALF_CLOSING_LATER) {
		for (int i = 0; i < WAITS; i++)
			require_eq(shutdown(ends[i].far, SHUT_WR), 0);
		home_sleep(pool, RINGPOOL_MS(10));
	}
	skip_bytes(ends[WAITS - 1].far, backlog);
	if (peers == TCP_HALF_CLOSED) /* A late acknowledgement can let another reply through. */
		require_the_last_served(REPLY);
	else
		require_only_the_last_served(REPLY);
}

enum silence {
	OF_A_UNIX_SOCKET,
	OF_A_TCP_SOCKET,
	OF_A_PIPE,
	SILENCES
};

TEST_EACH(splices_from_silent_sources_take_no_thread, silence, SILENCES)
{
	for (int i = 0; i < WAITS; i++) {
		ends[i] = silence == OF_A_PIPE         ? pipe_pair()
			  : silence == OF_A_TCP_SOCKET ? tcp_pair()
						       : socket_pair();
		ringpool_prep_splice(&jobs[i], ends[i].near, -1, pipe_pair().far, -1, REPLY, 0);
	}
	submit_all();
	write_all(ends[WAITS - 1].far, "x", 1);
	require_only_the_last_served(1);
}

TEST_EACH(splices_to_full_pipes_take_no_thread, from_a_file, 2)
{
	const int file = scratch_file();
	size_t backlog = 0;

	write_all(file, reply, REPLY);
	for (int i = 0; i < WAITS; i++) {
		ends[i] = pipe_pair();
		backlog = fill_up(ends[i].far);
		ringpool_prep_splice(&jobs[i], from_a_file ? file : pipe_with_reply(),
				     from_a_file ? 0 : -1, ends[i].far, -1, REPLY, 0);
	}
	submit_all();
	skip_bytes(ends[WAITS - 1].near, backlog);
	require_only_the_last_served(REPLY);
}

TEST(reads_of_idle_terminals_take_no_thread)
{
	for (int i = 0; i < WAITS; i++) {
		ends[i] = terminal_pair();
		if (ends[i].near < 0)
			return;
		ringpool_prep_read(&jobs[i], ends[i].near, &reply[i], 1, -1);
	}
	submit_all();
	write_all(ends[WAITS - 1].far, "x", 1);
	require_only_the_last_served(1);
}

/* ---- Where poll(2) says "ready" and the call still would wait ---- */

static uint64_t cpu_ns(void)
{
	struct timespec used;

	require_eq(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used), 0);
	return (uint64_t)used.tv_sec * RINGPOOL_MS(1000) + (uint64_t)used.tv_nsec;
}

/* Looks for one span in which the home seldom enters its ring. A spin inside the kernel enters it
 * only once, and shows as CPU time. */
static bool is_quiet(void)
{
	const uint64_t span = RINGPOOL_MS(20);
	const uint64_t enters = fault_calls(FAULT_ENTER), cpu = cpu_ns();

	pause_ns(span);
	return fault_calls(FAULT_ENTER) - enters <= 10 && cpu_ns() - cpu < span / 10;
}

static void submit_and_see_it_rest(struct ringpool_job *job)
{
	pool = pool_from(homes_options(1));
	require_eq(ringpool_submit_to(pool, 1, job, NULL), 0);
	home_barrier(pool, 1);
	AWAIT(is_quiet() && is_quiet());
}

/* An address without a path has the kernel pick an unused name. */
static int bound_unix_socket(int type, struct sockaddr_un *address, socklen_t *size)
{
	const int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);

	*size = sizeof(*address);
	require_eq(bind(fd, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)), 0);
	require_eq(getsockname(fd, (struct sockaddr *)address, size), 0);
	return fd;
}

/* Each sender is itself full after some hundred messages, which may come before the receiver is. */
static void fill_receiver(const struct msghdr *message)
{
	for (int sent = 1; sent;) {
		const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

		for (sent = 0; sendmsg(fd, message, 0) > 0;)
			sent++;
		require_eq(errno, EAGAIN);
		close(fd);
	}
}

TEST_EACH(a_send_to_a_full_datagram_socket_waits_quietly, variant, 4)
{
	struct sockaddr_un address;
	struct msghdr message = {.msg_name = &address, .msg_iov = &whole_reply, .msg_iovlen = 1};
	const int receiver = bound_unix_socket(SOCK_DGRAM, &address, &message.msg_namelen);
	const int sender = socket(AF_UNIX, SOCK_DGRAM | (variant & 1 ? SOCK_NONBLOCK : 0), 0);

	fill_receiver(&message);
	ringpool_prep_sendmsg(&jobs[0], sender, &message, 0);
	submit_and_see_it_rest(&jobs[0]);
	if (variant & 2) {
		require_eq(ringpool_cancel(&jobs[0]), 0);
		require_end(&jobs[0], RINGPOOL_CANCELLED, -ECANCELED);
	} else {
		require_eq(recv(receiver, &(char){0}, 1, 0), 1);
		require_end(&jobs[0], RINGPOOL_RAN, REPLY);
	}
	pool_finish(pool);
}

static void refuse_connection(struct ringpool_job *job UNUSED, int fd UNUSED)
{
	require(false);
}

/* A blocking accept(2) gives EINVAL there, and a non-blocking one EAGAIN for ever. */
TEST_EACH(an_accept_on_a_unix_listener_that_was_shut_down_does_not_spin, variant, 4)
{
	const int listener = bound_unix_socket(SOCK_STREAM | (variant & 1 ? SOCK_NONBLOCK : 0),
					       &(struct sockaddr_un){0}, &(socklen_t){0});

	require_eq(listen(listener, 1), 0);
	require_eq(shutdown(listener, SHUT_RD), 0);
	if (variant & 2)
		ringpool_prep_accept_stream(&jobs[0], listener, 0, refuse_connection);
	else
		ringpool_prep_accept(&jobs[0], listener, NULL, NULL, 0);
	submit_and_see_it_rest(&jobs[0]);
	ringpool_cancel(&jobs[0]);
	pool_finish(pool);
	require(jobs[0].result == -EINVAL || jobs[0].result == -ECANCELED);
}

TEST_EACH(a_peek_that_waits_for_more_does_not_spin, tcp, 2)
{
	const struct pair pair = tcp ? tcp_pair() : socket_pair();

	write_all(pair.far, "x", 1);
	jobs[0].flags = RINGPOOL_WAITALL;
	ringpool_prep_recv(&jobs[0], pair.near, reply, 2, MSG_PEEK);
	submit_and_see_it_rest(&jobs[0]);
	write_all(pair.far, "y", 1);
	require_end(&jobs[0], RINGPOOL_RAN, 2);
	require_eq(reply[1], 'y');
	pool_finish(pool);
}
