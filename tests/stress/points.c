#include "points.h"

#include <fcntl.h>
#include <stdio.h>

_Thread_local void (*interlude)(void);
void (*_Atomic on_every_point)(void);

static atomic_int points_to_pass;
static atomic_bool standing;
static sem_t may_go_on;

void race_point(void) __asm__("ringpool__race_point");

void race_point(void)
{
	static _Thread_local bool nested;
	void (*const hook)(void) = on_every_point;
	const int saved = errno;

	if (hook && !nested) {
		nested = true;
		hook();
		nested = false;
	}
	if (interlude && points_to_pass-- == 0)
		interlude();
	errno = saved;
}

void at_every_point(void (*scene)(void))
{
	int point = 0;

	do {
		points_to_pass = point++;
		require_eq(sem_init(&may_go_on, 0, 0), 0);
		scene();
		require_eq(sem_destroy(&may_go_on), 0);
	} while (points_to_pass < 0);
	require(point > 1);
}

void stand_still(void)
{
	standing = true;
	while (sem_wait(&may_go_on) != 0)
		require_eq(errno, EINTR);
	standing = false;
}

bool is_standing(void)
{
	return standing;
}

void go_on(void)
{
	require_eq(sem_post(&may_go_on), 0);
}

bool is_asleep(pid_t thread)
{
	char path[64], text[128] = "";

	(void)snprintf(path, sizeof(path), "/proc/self/task/%d/stat", thread);

	const int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;

	const bool sleeps = read(fd, text, sizeof(text) - 1) > 0 && strstr(text, ") S ");

	close(fd);
	return sleeps;
}

static void *make_call(void *arg)
{
	struct host *const host = arg;

	host->id = gettid();
	interlude = host->stops ? stand_still : NULL;
	host->call();
	interlude = NULL;
	host->returned = true;
	return NULL;
}

void host_start(struct host *host, void (*call)(void))
{
	*host = (struct host){.call = call};
	host->thread = thread_start(make_call, host);
}

void host_run_to_point(struct host *host, void (*call)(void), void (*unblock)(void))
{
	*host = (struct host){.call = call, .stops = true};
	host->thread = thread_start(make_call, host);
	if (unblock) {
		host_await_rest(host);
		if (!standing)
			unblock();
	}
	AWAIT(standing || host->returned);
}

void host_await_rest(const struct host *host)
{
	AWAIT(host->returned || is_asleep(host->id));
}

void host_join(struct host *host)
{
	AWAIT(host->returned);
	thread_join(host->thread);
}
