/*
 * An epoll loop, alone or in front of the pthread pool. The pool is used in one of the two usual
 * ways: the loop reads and a worker replies, or with `oneshot` a worker does both and re-arms.
 */
#include "http.h"

#include "harness.h"
#include "thread_pool.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_EVENTS 512

struct connection {
	int fd;
	struct parser parser;
	_Atomic unsigned users; /* the reader, and each reply in the pool */
};

static int epoll_fd;
static uint32_t interest = EPOLLIN;
static struct thread_pool *pool;

static void watch(int operation, int fd, uint32_t events, struct connection *connection)
{
	struct epoll_event event = {.events = events, .data.ptr = connection};

	must(epoll_ctl(epoll_fd, operation, fd, &event) < 0 ? -errno : 0, "epoll_ctl");
}

static void release(struct connection *connection)
{
	if (atomic_fetch_sub(&connection->users, 1) == 1) {
		close(connection->fd);
		free(connection);
	}
}

static void accept_all(int listener)
{
	for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) >= 0;) {
		struct connection *connection = new_connection(sizeof(*connection));

		*connection = (struct connection){.fd = fd, .users = 1};
		watch(EPOLL_CTL_ADD, fd, interest, connection);
	}
	must(errno == EAGAIN ? 0 : -errno, "accept");
}

static _Noreturn void run_loop(void (*on_readable)(struct connection *connection))
{
	const int listener = open_listener(SOCK_NONBLOCK);
	struct epoll_event events[MAX_EVENTS];

	epoll_fd = epoll_create1(0);
	must(epoll_fd < 0 ? -errno : 0, "epoll_create1");
	watch(EPOLL_CTL_ADD, listener, EPOLLIN, NULL);
	for (;;) {
		const int ready = epoll_wait(epoll_fd, events, MAX_EVENTS, -1);

		for (int i = 0; i < ready; i++) {
			if (events[i].data.ptr)
				on_readable(events[i].data.ptr);
			else
				accept_all(listener);
		}
	}
}

static void read_and_reply(struct connection *connection)
{
	const int requests = receive_requests(connection->fd, &connection->parser);

	if (requests < 0 || !send_replies(connection->fd, requests))
		release(connection);
	else if (interest & EPOLLONESHOT)
		watch(EPOLL_CTL_MOD, connection->fd, interest, connection);
}

void serve_epoll(void)
{
	run_loop(read_and_reply);
}

static void reply_and_close(struct connection *connection)
{
	const int requests = receive_requests(connection->fd, &connection->parser);

	if (requests > 0) /* if this fails, the client misses its reply and says so */
		send(connection->fd, LAST_REPLY, sizeof(LAST_REPLY) - 1, MSG_NOSIGNAL);
	if (requests != 0)
		release(connection);
}

void serve_epoll_once(void)
{
	run_loop(reply_and_close);
}

static void read_and_reply_task(void *connection)
{
	read_and_reply(connection);
}

static void hand_over(struct connection *connection)
{
	thread_pool_submit(pool, read_and_reply_task, connection);
}

static void reply_task(void *arg)
{
	struct connection *connection = arg;

	if (!send_replies(connection->fd, 1))
		shutdown(connection->fd, SHUT_RDWR);
	release(connection);
}

static void read_and_hand_over(struct connection *connection)
{
	const int requests = receive_requests(connection->fd, &connection->parser);

	for (int i = 0; i < requests; i++) {
		atomic_fetch_add(&connection->users, 1);
		thread_pool_submit(pool, reply_task, connection);
	}
	if (requests < 0) {
		watch(EPOLL_CTL_DEL, connection->fd, 0, NULL);
		release(connection);
	}
}

void serve_epoll_pool(void)
{
	const bool oneshot = setting("oneshot", 0);

	pool = thread_pool_create(setting_positive("workers", 1), 2 * MAX_EVENTS);
	if (oneshot)
		interest |= EPOLLONESHOT;
	run_loop(oneshot ? hand_over : read_and_hand_over);
}
