/* RINGPOOL_WAITALL where a receive cannot simply be repeated: peeks, descriptors and datagrams. */
#include "harness.h"

#include <fcntl.h>

static struct ringpool *pool;
static struct ringpool_job job;
static char text[16];
static struct iovec parts[2] = {{text, 3}, {text + 3, 5}};
static struct msghdr message = {.msg_iov = parts, .msg_iovlen = LENGTH(parts)};

enum form {
	RECV,
	RECVMSG,
	RECV_WITH_MSG_WAITALL,
	RECVMSG_WITH_MSG_WAITALL,
	FORMS
};

/* Starts a receive of 8 bytes, and lets the home do what it can. */
static void start(int fd, enum form form, int flags)
{
	if (!pool)
		pool = pool_from(homes_options(1));
	job.flags = RINGPOOL_WAITALL;
	flags |= form >= RECV_WITH_MSG_WAITALL ? MSG_WAITALL : 0;
	memset(text, 0, sizeof(text));
	if (form == RECV || form == RECV_WITH_MSG_WAITALL)
		ringpool_prep_recv(&job, fd, text, 8, flags);
	else
		ringpool_prep_recvmsg(&job, fd, &message, flags);
	require_eq(ringpool_submit_to(pool, 1, &job, NULL), 0);
	home_barrier(pool, 1);
}

/* ---- Peeks ---- */

static struct pair peek_at_half(int variant)
{
	const struct pair ends = variant % 2 ? tcp_pair() : socket_pair();

	write_all(ends.far, "abcd", 4);
	start(ends.near, variant / 2, MSG_PEEK);
	return ends;
}

TEST_EACH(a_peek_waits_until_all_the_bytes_are_there, variant, 2 * FORMS)
{
	const struct pair ends = peek_at_half(variant);

	require_eq(ringpool_wait(&job, 0), -ETIMEDOUT);
	write_all(ends.far, "efghi", 5);
	require_end(&job, RINGPOOL_RAN, 8);
	ck_assert_str_eq(text, "abcdefgh");
	require_eq(unread_bytes(ends.near), 9);
	pool_finish(pool);
}

TEST_EACH(end_of_file_ends_a_peek_with_what_there_is, variant, 2 * FORMS)
{
	const struct pair ends = peek_at_half(variant);

	require_eq(shutdown(ends.far, SHUT_WR), 0);
	require_end(&job, RINGPOOL_RAN, 4);
	ck_assert_str_eq(text, "abcd");
	require_eq(unread_bytes(ends.near), 4);
	pool_finish(pool);
}

TEST_EACH(a_peek_that_expires_leaves_the_bytes, variant, 4)
{
	job.timeout_ns = RINGPOOL_MS(5);

	const struct pair ends = peek_at_half(variant);

	require_end(&job, RINGPOOL_EXPIRED, -ETIMEDOUT);
	require(job.transferred <= 4);
	require_eq(unread_bytes(ends.near), 4);
	pool_finish(pool);
}

/* Each call sets `msg_namelen` to the length of the whole address. */
TEST(a_peek_that_is_repeated_keeps_within_the_room_for_an_address)
{
	const struct pair ends = socket_pair();
	char name[8] = "......";

	/* With only a family, the kernel chooses a name of 6 bytes. */
	require_eq(bind(ends.far, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)),
		   0);
	message.msg_name = name;
	message.msg_namelen = 3;
	write_all(ends.far, "abcd", 4);
	start(ends.near, RECVMSG, MSG_PEEK);
	write_all(ends.far, "efgh", 4);
	require_end(&job, RINGPOOL_RAN, 8);
	require_eq(message.msg_namelen, 8);
	ck_assert_str_eq(name + 3, "...");
	pool_finish(pool);
}

/* ---- Descriptors ---- */

#define PASS_PIDFD 76 /* SO_PASSPIDFD, from Linux 6.5 */

TEST_EACH(of_the_pidfds_that_come_with_each_part_one_stays, peeks, 2)
{
	_Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof(int))];
	const struct pair ends = socket_pair();
	int pidfd;

	if (setsockopt(ends.near, SOL_SOCKET, PASS_PIDFD, &(int){1}, sizeof(int)) != 0)
		return;

	const int descriptors = open_descriptors();

	message.msg_control = room;
	message.msg_controllen = sizeof(room);
	write_all(ends.far, "abcd", 4);
	start(ends.near, RECVMSG, peeks ? MSG_PEEK : 0);
	write_all(ends.far, "efgh", 4);
	require_end(&job, RINGPOOL_RAN, 8);
	pool_finish(pool);
	require_eq(message.msg_flags & MSG_CTRUNC, 0);
	memcpy(&pidfd, CMSG_DATA((struct cmsghdr *)room), sizeof(pidfd));
	require_eq(close(pidfd), 0);
	require_eq(open_descriptors(), descriptors);
}

enum {
	PIECES = 3
};

static _Alignas(struct cmsghdr) char control[PIECES * CMSG_SPACE(sizeof(int))];

/* The descriptor is of a file whose size says which piece it came with. */
static void send_piece(int fd, int piece, bool with_descriptor)
{
	static char pieces[PIECES][4] = {"ab", "cde", "fgh"};
	_Alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(int))] = {0};
	const int file = memory_file();
	struct iovec bytes = {pieces[piece], strlen(pieces[piece])};
	struct msghdr out = {.msg_iov = &bytes, .msg_iovlen = 1};

	require_eq(ftruncate(file, piece), 0);
	if (with_descriptor) {
		out.msg_control = rights;
		out.msg_controllen = sizeof(rights);
		*CMSG_FIRSTHDR(&out) = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(int)),
							.cmsg_level = SOL_SOCKET,
							.cmsg_type = SCM_RIGHTS};
		memcpy(CMSG_DATA(CMSG_FIRSTHDR(&out)), &file, sizeof(file));
	}
	require_eq(sendmsg(fd, &out, 0), bytes.iov_len);
	close(file);
}

/* Closes the descriptors that came, and returns a bit for the piece of each. */
static unsigned take_descriptors(void)
{
	unsigned pieces = 0;

	for (struct cmsghdr *header = CMSG_FIRSTHDR(&message); header;
	     header = CMSG_NXTHDR(&message, header)) {
		require_eq(header->cmsg_type, SCM_RIGHTS);
		for (size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
			int fd;

			memcpy(&fd, CMSG_DATA(header) + at, sizeof(fd));
			require_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
			pieces |= 1U << (lseek(fd, 0, SEEK_END) & 3);
			close(fd);
		}
	}
	return pieces;
}

/* Sends `count` pieces, each once the one before has been taken. Bits say which carry one. */
static void receive_pieces(int count, unsigned carriers, size_t room)
{
	const struct pair ends = socket_pair();

	message.msg_control = room ? control : NULL;
	message.msg_controllen = room;
	start(ends.near, RECVMSG, 0);
	for (int piece = 0; piece < count; piece++) {
		send_piece(ends.far, piece, carriers >> piece & 1);
		AWAIT(unread_bytes(ends.near) == 0);
	}
}

TEST_EACH(descriptors_are_kept_whichever_parts_they_come_with, carriers, 1 << PIECES)
{
	receive_pieces(PIECES, (unsigned)carriers, sizeof(control));
	require_end(&job, RINGPOOL_RAN, 8);
	ck_assert_str_eq(text, "abcdefgh");
	require(message.msg_control == control && message.msg_iov == parts);
	require_eq(message.msg_flags & MSG_CTRUNC, 0);
	require_eq(take_descriptors(), carriers);
	pool_finish(pool);
}

/* The last part carries none, and must not wipe out the flag. */
TEST_EACH(a_descriptor_without_room_is_reported, room_for_one, 2)
{
	receive_pieces(PIECES, room_for_one ? 3 : 2, room_for_one ? CMSG_LEN(sizeof(int)) : 0);
	require_end(&job, RINGPOOL_RAN, 8);
	require(message.msg_flags & MSG_CTRUNC);
	require_eq(take_descriptors(), room_for_one);
	pool_finish(pool);
}

TEST(a_receive_that_is_cancelled_halfway_still_hands_over_its_descriptors)
{
	receive_pieces(2, 3, sizeof(control));
	require_eq(ringpool_cancel(&job), 0);
	require_end(&job, RINGPOOL_CANCELLED, -ECANCELED);
	require_eq(job.transferred, 5);
	require_eq(take_descriptors(), 3);
	pool_finish(pool);
}

/* ---- Datagrams ---- */

TEST_EACH(messages_are_not_joined, i, 3 * FORMS)
{
	const struct pair ends =
		i % 3 ? unix_pair(i % 3 == 1 ? SOCK_DGRAM : SOCK_SEQPACKET) : udp_pair();

	write_all(ends.far, "abc", 3);
	write_all(ends.far, "defgh", 5);
	start(ends.near, i / 3, MSG_PEEK);
	require_end(&job, RINGPOOL_RAN, 3);
	start(ends.near, i / 3, 0);
	require_end(&job, RINGPOOL_RAN, 3);
	ck_assert_str_eq(text, "abc");

	ringpool_prep_read(&job, ends.near, text, 8, -1);
	write_all(ends.far, "ijk", 3);
	require_eq(ringpool_run(pool, &job), 5);
	ck_assert_str_eq(text, "defgh");
	pool_finish(pool);
}
