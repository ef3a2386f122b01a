/* socket, shutdown, sendmsg and recvmsg. */
#include "harness.h"

#include <fcntl.h>

static struct ringpool_job job;

static int pool_made_socket(struct ringpool *pool, struct sockaddr_in *address)
{
	socklen_t size = sizeof(*address);

	ringpool_prep_socket(&job, AF_INET, SOCK_DGRAM, 0);

	const int fd = (int)ringpool_run(pool, &job);
	*address =
		(struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	require(fd >= 0);
	require_eq(bind(fd, (struct sockaddr *)address, size), 0);
	require_eq(getsockname(fd, (struct sockaddr *)address, &size), 0);
	return fd;
}

TEST_RINGS(socket_makes_what_was_asked_for, pool)
{
	int protocol = 0;

	ringpool_prep_socket(&job, AF_INET, SOCK_STREAM | SOCK_NONBLOCK, IPPROTO_TCP);

	const int fd = (int)ringpool_run(pool, &job);
	require_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
	require(fcntl(fd, F_GETFL) & O_NONBLOCK);
	require_eq(getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof(int)}),
		   0);
	require_eq(protocol, IPPROTO_TCP);

	ringpool_prep_socket(&job, AF_INET, SOCK_STREAM, IPPROTO_UDP);
	require_eq(ringpool_run(pool, &job), -EPROTONOSUPPORT);
}

TEST_RINGS(shutdown_ends_one_direction, pool)
{
	const struct pair ends = tcp_pair();
	char byte;

	ringpool_prep_shutdown(&job, ends.near, SHUT_WR);
	require_eq(ringpool_run(pool, &job), 0);
	require_eq(read(ends.far, &byte, 1), 0);
	ringpool_prep_send(&job, ends.near, "x", 1, 0);
	require_eq(ringpool_run(pool, &job), -EPIPE);
	write_all(ends.far, "y", 1);
	read_all(ends.near, &byte, 1);

	ringpool_prep_shutdown(&job, pipe_pair().near, SHUT_WR);
	require_eq(ringpool_run(pool, &job), -ENOTSOCK);
}

TEST_RINGS(datagrams_keep_their_bounds_and_their_sender, pool)
{
	struct sockaddr_in from, to;
	struct sockaddr_storage seen = {0};
	const int sender = pool_made_socket(pool, &from);
	const int receiver = pool_made_socket(pool, &to);
	char text[16] = "";
	struct iovec parts[] = {{"data", 4}, {"gram", 4}};
	struct iovec space = {text, sizeof(text)};
	struct msghdr out = {&to, sizeof(to), .msg_iov = parts, .msg_iovlen = 2};
	struct msghdr in = {&seen, sizeof(seen), .msg_iov = &space, .msg_iovlen = 1};

	ringpool_prep_sendmsg(&job, sender, &out, 0);
	require_eq(ringpool_run(pool, &job), 8);
	require_eq(ringpool_run(pool, &job), 8);
	out.msg_iovlen = 0;
	require_eq(ringpool_run(pool, &job), 0);

	ringpool_prep_recvmsg(&job, receiver, &in, 0);
	require_eq(ringpool_run(pool, &job), 8);
	ck_assert_str_eq(text, "datagram");
	require_eq(in.msg_flags & MSG_TRUNC, 0);
	require_eq(in.msg_namelen, sizeof(from));
	require_eq(memcmp(&seen, &from, sizeof(from)), 0);

	space.iov_len = 3;
	require_eq(ringpool_run(pool, &job), 3);
	require(in.msg_flags & MSG_TRUNC);
	require_eq(ringpool_run(pool, &job), 0);

	ringpool_prep_recvmsg(&job, receiver, &in, MSG_DONTWAIT);
	require_eq(ringpool_run(pool, &job), -EAGAIN);
	ringpool_prep_recvmsg(&job, receiver, &in, 0);
	job.timeout_ns = RINGPOOL_MS(1);
	require_eq(ringpool_run(pool, &job), -ETIMEDOUT);
}

TEST(waitall_moves_a_whole_message_and_its_descriptor_once)
{
	enum {
		SIZE = 1 << 20
	};
	struct ringpool *pool = pool_default();
	const struct pair ends = socket_pair();
	const struct pair passed = pipe_pair();
	char *source = random_bytes(SIZE);
	static char copy[SIZE];
	_Alignas(struct cmsghdr) char control[2][CMSG_SPACE(sizeof(int))] = {0};
	struct iovec from[] = {
		{source, 10}, {NULL, 0}, {source + 10, SIZE - 11}, {source + SIZE - 1, 1}};
	struct iovec to[] = {{copy, SIZE / 2}, {NULL, 0}, {copy + SIZE / 2, SIZE / 2}};
	struct msghdr out = {.msg_iov = from,
			     .msg_iovlen = LENGTH(from),
			     .msg_control = control[0],
			     .msg_controllen = sizeof(control[0])};
	struct msghdr in = {.msg_iov = to,
			    .msg_iovlen = LENGTH(to),
			    .msg_control = control[1],
			    .msg_controllen = sizeof(control[1])};
	struct ringpool_job sender = {.flags = RINGPOOL_WAITALL};
	struct cmsghdr *header = (struct cmsghdr *)control[0];
	int fd;

	header->cmsg_len = CMSG_LEN(sizeof(int));
	header->cmsg_level = SOL_SOCKET;
	header->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(header), &passed.far, sizeof(int));
	ringpool_prep_sendmsg(&sender, ends.far, &out, 0);
	require_eq(ringpool_submit(pool, &sender, NULL), 0);

	job.flags = RINGPOOL_WAITALL;
	ringpool_prep_recvmsg(&job, ends.near, &in, 0);
	require_eq(ringpool_run(pool, &job), SIZE);
	require_end(&sender, RINGPOOL_RAN, SIZE);
	require_eq(memcmp(source, copy, SIZE), 0);
	require_eq(to[0].iov_len, SIZE / 2);

	require_eq(in.msg_controllen, sizeof(control[1]));
	memcpy(&fd, CMSG_DATA((struct cmsghdr *)control[1]), sizeof(fd));
	require_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
	write_all(fd, "x", 1);
	read_all(passed.near, copy, 1);
	free(source);
	pool_finish(pool);
}

TEST_RINGS(a_bad_message_is_an_error_and_a_gone_peer_no_signal, pool)
{
	const struct pair ends = socket_pair();
	struct msghdr message = {.msg_iov = &(struct iovec){"x", 1}, .msg_iovlen = 1};

	job.flags = RINGPOOL_WAITALL;
	ringpool_prep_sendmsg(&job, ends.near, NULL, 0);
	require_eq(ringpool_run(pool, &job), -EFAULT);
	ringpool_prep_recvmsg(&job, ends.near, NULL, 0);
	require_eq(ringpool_run(pool, &job), -EFAULT);
	close(ends.far);
	ringpool_prep_sendmsg(&job, ends.near, &message, 0);
	require_eq(ringpool_run(pool, &job), -EPIPE);
}
