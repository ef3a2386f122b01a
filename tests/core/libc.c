/* What must not depend on the C library, where glibc and musl differ. */
#include "harness.h"

#include <sys/resource.h>

#define MIB ((size_t)1 << 20)

static struct ringpool_job job;
static size_t least_stack;

static void use_most_of_the_stack(struct ringpool *pool UNUSED)
{
	require(stack_size() >= least_stack);
	require_eq(with_stack_used(least_stack / 2, empty_task, NULL), 0);
}

/* musl's own default is 128 KiB. */
TEST(workers_have_as_much_stack_as_the_limit_by_default)
{
	struct ringpool *pool = pool_default();
	struct rlimit limit;

	require_eq(getrlimit(RLIMIT_STACK, &limit), 0);
	least_stack = limit.rlim_cur == RLIM_INFINITY ? 2 * MIB : limit.rlim_cur;
	in_task(pool, use_most_of_the_stack);
	in_callback(pool, 1, use_most_of_the_stack);
	pool_finish(pool);
}

/* As a program does that declares a message on its stack, and sets each field that POSIX names. */
static void fill_in(struct msghdr *message, struct iovec *bytes, void *control, size_t size)
{
	memset(message, 0xa5, sizeof(*message));
	memset(control, 0xa5, size);
	message->msg_name = NULL;
	message->msg_namelen = 0;
	message->msg_iov = bytes;
	message->msg_iovlen = 1;
	message->msg_control = control;
	message->msg_controllen = size;
	message->msg_flags = 0;
}

static void put_descriptor(void *control, int fd)
{
	struct cmsghdr *part = control;

	part->cmsg_len = CMSG_LEN(sizeof(fd));
	part->cmsg_level = SOL_SOCKET;
	part->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(part), &fd, sizeof(fd));
}

TEST_RINGS(the_padding_in_a_message_may_hold_anything, pool)
{
	const struct pair ends = socket_pair(), passed = pipe_pair();
	_Alignas(struct cmsghdr) char control[2][CMSG_SPACE(sizeof(int))];
	char text[8] = "";
	struct iovec from = {"hello", 5}, to = {text, sizeof(text)};
	struct msghdr message;
	int fds[2];

	ringpool_prep_sendmsg(&job, ends.far, &message, 0);
	fill_in(&message, &from, control, sizeof(control));
	put_descriptor(control[0], passed.far);
	put_descriptor(control[1], passed.near);
	require_eq(ringpool_run(pool, &job), 5);

	ringpool_prep_recvmsg(&job, ends.near, &message, 0);
	fill_in(&message, &to, control, sizeof(control));
	require_eq(ringpool_run(pool, &job), 5);
	ck_assert_str_eq(text, "hello");
	require_eq(CMSG_FIRSTHDR(&message)->cmsg_len, CMSG_LEN(sizeof(fds)));
	memcpy(fds, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(fds));
	write_all(fds[0], "x", 1);
	read_all(fds[1], text, 1);
}

TEST_RINGS(a_message_to_send_may_be_in_read_only_memory, pool)
{
	static struct iovec bytes = {"hello", 5};
	static const struct msghdr message = {.msg_iov = &bytes, .msg_iovlen = 1};

	ringpool_prep_sendmsg(&job, socket_pair().far, &message, 0);
	require_eq(ringpool_run(pool, &job), 5);
}
