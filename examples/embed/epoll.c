/* A pool inside an epoll loop. The loop's own business here is to watch for signals. */
#include "checksum.h"
#include "demo.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>

#define CALLBACKS_PER_TURN 64

static void watch(int loop, int fd, uint32_t events)
{
	struct epoll_event event = {.events = events, .data.fd = fd};

	if (epoll_ctl(loop, EPOLL_CTL_ADD, fd, &event) < 0)
		err(EXIT_FAILURE, "epoll");
}

static int stop_signals(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &set, NULL); /* the pool's threads never take a signal */

	const int fd = signalfd(-1, &set, SFD_CLOEXEC);

	if (fd < 0)
		err(EXIT_FAILURE, "signals");
	return fd;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "prints the CRC-32 of each file; name at least one");
	must_have_output();
	setlocale(LC_CTYPE, "");

	struct checksums work = {.pool = must_create(NULL), .paths = argv + 1};
	const int loop = epoll_create1(EPOLL_CLOEXEC);

	if (loop < 0)
		err(EXIT_FAILURE, "epoll");
	must(ringpool_inbox_create(&work.inbox), "inbox");
	watch(loop, ringpool_inbox_fd(work.inbox), EPOLLIN);
	watch(loop, stop_signals(), EPOLLIN | EPOLLONESHOT);

	for (checksums_start(&work); work.active;) {
		struct epoll_event event;

		if (epoll_wait(loop, &event, 1, -1) < 0)
			must(errno == EINTR ? 0 : -errno, "epoll");
		else if (event.data.fd == ringpool_inbox_fd(work.inbox))
			ringpool_inbox_drain(work.inbox, CALLBACKS_PER_TURN);
		else
			ringpool_shutdown_now(work.pool); /* what it cancels still calls back */
	}

	must(ringpool_destroy(work.pool, RINGPOOL_FOREVER), "destroy");
	must(ringpool_inbox_destroy(work.inbox), "inbox");
	return work.status;
}
