/* Threads that make the plain system calls, so that a whole batch of those can block at once. */
#include "matrix.h"

#include <fcntl.h>
#include <signal.h>

enum stage {
	ASKED,
	CALLING,
	RETURNED,
};

static struct caller {
	pthread_t thread;
	sem_t asked;
	struct side *side; /* NULL asks it to end */
	_Atomic pid_t id;
	int stat_fd;
	_Atomic enum stage stage;
} callers[BATCH_SIZE];

static int started;

static void do_nothing(int number UNUSED)
{
}

static void *make_calls(void *arg)
{
	struct caller *const caller = arg;
	sigset_t broken_pipe;

	/* Here only, so that a job that raised it would end the test. */
	sigemptyset(&broken_pipe);
	sigaddset(&broken_pipe, SIGPIPE);
	require_eq(pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL), 0);
	caller->stat_fd = open("/proc/thread-self/stat", O_RDONLY | O_CLOEXEC);
	caller->id = gettid();
	for (;;) {
		while (sem_wait(&caller->asked) != 0)
			require_eq(errno, EINTR);
		if (!caller->side)
			return NULL;
		caller->stage = CALLING;
		caller->side->result = call_plainly(caller->side);
		caller->stage = RETURNED;
	}
}

void callers_start(int count)
{
	const struct sigaction interrupt = {.sa_handler = do_nothing};
	pthread_attr_t small;

	require_eq(sigaction(SIGUSR1, &interrupt, NULL), 0);
	require_eq(pthread_attr_init(&small), 0);
	require_eq(pthread_attr_setstacksize(&small, 256 * 1024), 0);
	for (; started < count; started++) {
		struct caller *const caller = &callers[started];

		require_eq(sem_init(&caller->asked, 0, 0), 0);
		require_eq(pthread_create(&caller->thread, &small, make_calls, caller), 0);
	}
	pthread_attr_destroy(&small);
	for (int i = 0; i < count; i++)
		AWAIT(callers[i].id);
}

struct caller *caller_ask(int number, struct side *side)
{
	struct caller *const caller = &callers[number];

	caller->side = side;
	caller->stage = ASKED;
	require_eq(sem_post(&caller->asked), 0);
	return caller;
}

bool caller_returned(const struct caller *caller)
{
	return caller->stage == RETURNED;
}

/* A wait for the disk is another state, D. */
bool caller_waits(const struct caller *caller)
{
	char text[64] = "";

	if (caller->stage != CALLING)
		return false;
	require(pread(caller->stat_fd, text, sizeof(text) - 1, 0) > 0);
	return strstr(text, ") S ") && caller->stage == CALLING;
}

void caller_interrupt(const struct caller *caller)
{
	require_eq(pthread_kill(caller->thread, SIGUSR1), 0);
}

bool is_caller(pid_t thread)
{
	for (int i = 0; i < started; i++)
		if (callers[i].id == thread)
			return true;
	return false;
}

void callers_stop(void)
{
	for (int i = 0; i < started; i++)
		caller_ask(i, NULL);
	for (int i = 0; i < started; i++) {
		thread_join(callers[i].thread);
		close(callers[i].stat_fd);
	}
}
