#include "stop.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

static const int candidates[] = {SIGINT, SIGTERM, SIGHUP, 0};
static sigset_t watched;

static void on_signal(struct ringpool_job *job, int64_t result)
{
	if (result > 0)
		ringpool_shutdown(job->data);
}

int stop_watch(struct ringpool *pool)
{
	static struct ringpool_job job = {.flags = RINGPOOL_CANCEL_ON_SHUTDOWN};

	sigemptyset(&watched);
	for (const int *number = candidates; *number; number++) {
		struct sigaction action;

		/* Under nohup, SIGHUP stays ignored. */
		if (sigaction(*number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&watched, *number);
	}

	const int fd = signalfd(-1, &watched, 0);

	if (fd < 0)
		return -errno;
	pthread_sigmask(SIG_BLOCK, &watched, NULL);
	job.data = pool;
	ringpool_prep_poll(&job, fd, POLLIN);
	return ringpool_submit(pool, &job, on_signal);
}

int stop_signal(void)
{
	sigset_t pending;

	sigpending(&pending);
	for (const int *number = candidates; *number; number++)
		if (sigismember(&watched, *number) && sigismember(&pending, *number))
			return *number;
	return 0;
}

void stop_deliver(void)
{
	pthread_sigmask(SIG_UNBLOCK, &watched, NULL);
}
