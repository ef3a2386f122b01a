/* Threads that make calls on request. */
#include "harness.h"

#include <time.h>

void semaphore_take(sem_t *semaphore)
{
	struct timespec limit;

	clock_gettime(CLOCK_REALTIME, &limit);
	limit.tv_sec += (time_t)(hang_ns() / RINGPOOL_MS(1000)) + 1;
	while (sem_timedwait(semaphore, &limit) != 0)
		if (errno != EINTR)
			fail_at(__FILE__, __LINE__, "no answer within the hang limit");
}

static void *serve(void *arg)
{
	struct agent *agent = arg;

	for (;;) {
		sem_post(&agent->answered);
		while (sem_wait(&agent->asked) != 0)
			require_eq(errno, EINTR);
		if (!agent->fn)
			return NULL;
		agent->fn(agent->arg);
	}
}

static int64_t serve_as_task(void *agent)
{
	serve(agent);
	return 0;
}

void agent_start(struct agent *agent, struct ringpool *pool)
{
	*agent = (struct agent){.pool = pool};
	require_eq(sem_init(&agent->asked, 0, 0), 0);
	require_eq(sem_init(&agent->answered, 0, 0), 0);
	if (pool) {
		ringpool_prep_task(&agent->job, serve_as_task, agent);
		require_eq(ringpool_submit(pool, &agent->job, NULL), 0);
	} else {
		agent->thread = thread_start(serve, agent);
	}
	semaphore_take(&agent->answered);
}

void agent_call(struct agent *agent, void (*fn)(void *), void *arg)
{
	agent->fn = fn;
	agent->arg = arg;
	sem_post(&agent->asked);
	semaphore_take(&agent->answered);
}

void agent_stop(struct agent *agent)
{
	agent->fn = NULL;
	sem_post(&agent->asked);
	if (agent->pool)
		require_end(&agent->job, RINGPOOL_RAN, 0);
	else
		thread_join(agent->thread);
}
