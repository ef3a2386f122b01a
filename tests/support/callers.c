#include "callers.h"

#include "faults.h"
#include "seccomp.h"

#include <stdio.h>

static int64_t call(void *arg)
{
	struct caller *caller = arg;

	caller->thread_id = gettid();

	const int64_t result = caller->fn(caller->arg);

	caller->result = result;
	caller->returned = true;
	return result;
}

static void *call_in_thread(void *caller)
{
	call(caller);
	return NULL;
}

void caller_start(struct caller *caller, struct ringpool *pool, enum caller_sort sort,
		  ringpool_task_fn *fn, void *arg)
{
	struct ringpool_job *job = &caller->job;

	caller->pool = pool;
	caller->sort = sort;
	caller->fn = fn;
	caller->arg = arg;
	caller->thread_id = 0;
	caller->returned = false;
	if (sort == HOST_CALLER) {
		caller->thread = thread_start(call_in_thread, caller);
		AWAIT(caller->thread_id);
		return;
	}
	if (sort == INTERRUPTIBLE_CALLER)
		job->flags |= RINGPOOL_INTERRUPTIBLE;
	(sort == FIBER_CALLER ? ringpool_prep_fiber : ringpool_prep_task)(job, call, caller);
	for (;; job->timeout_ns *= 2) {
		require_eq(ringpool_submit_to(pool, 1, job, NULL), 0);
		AWAIT(caller->thread_id || ringpool_wait(job, 0) == 0);
		if (caller->thread_id)
			return;
		require_eq(job->outcome, RINGPOOL_EXPIRED);
	}
}

static bool is_asleep(pid_t thread)
{
	char path[64], text[256];

	(void)snprintf(path, sizeof(path), "/proc/self/task/%d/stat", (int)thread);

	const int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;

	const ssize_t size = read(fd, text, sizeof(text) - 1);

	close(fd);
	text[size > 0 ? size : 0] = '\0';
	return strstr(text, ") S ") != NULL;
}

void caller_start_waiting(struct caller *caller, struct ringpool *pool, enum caller_sort sort,
			  ringpool_task_fn *fn, void *arg)
{
	caller_start(caller, pool, sort, fn, arg);
	if (sort == FIBER_CALLER)
		home_barrier(pool, 1);
	else
		AWAIT(caller->returned || is_asleep(caller->thread_id));
}

int64_t caller_join(struct caller *caller)
{
	struct ringpool_job *job = &caller->job;

	if (caller->sort == HOST_CALLER) {
		AWAIT(caller->returned);
		thread_join(caller->thread);
		return caller->result;
	}
	require_eq(ringpool_wait(job, hang_ns()), 0);
	require(caller->returned);
	require_end(job, RINGPOOL_RAN, caller->result);
	if (job->group) {
		require_eq(ringpool_group_wait(job->group, hang_ns()), 0);
		require_eq(ringpool_group_destroy(job->group), 0);
		job->group = NULL;
	}
	return caller->result;
}

struct errand {
	struct ringpool *pool;
	void (*fn)(struct ringpool *);
};

static int64_t run_errand(void *arg)
{
	const struct errand *errand = arg;

	errand->fn(errand->pool);
	return 0;
}

void in_caller(struct ringpool *pool, enum caller_sort sort, void (*fn)(struct ringpool *))
{
	struct errand errand = {pool, fn};
	struct caller caller = {0};

	caller_start(&caller, pool, sort, run_errand, &errand);
	caller_join(&caller);
}

void fiber_submit(struct ringpool *pool, uint32_t home, struct ringpool_job *job,
		  ringpool_task_fn *fn, void *arg)
{
	ringpool_prep_fiber(job, fn, arg);
	require_eq(ringpool_submit_to(pool, home, job, NULL), 0);
}

int64_t gate_fiber(void *gate)
{
	struct ringpool_job job = {0};

	prep_gated(&job, RINGPOOL_IO_CREW, gate);
	((struct gate *)gate)->arrived++;
	return ringpool_run(ringpool_current(), &job);
}

static void pass_gate(struct ringpool_job *job, int64_t result UNUSED)
{
	gate_pass(job->data);
}

void home_hold(struct ringpool *pool, uint32_t home, struct ringpool_job *job, struct gate *gate)
{
	const int arrived = gate->arrived;

	job->data = gate;
	ringpool_prep_nop(job);
	require_eq(ringpool_submit_to(pool, home, job, pass_gate), 0);
	AWAIT(gate->arrived > arrived);
}

struct ringpool_group *latch_new(void)
{
	struct ringpool_group *latch = group_new();

	require_eq(ringpool_group_hold(latch, 1), 0);
	return latch;
}

struct ringpool_semaphore *semaphore_new(unsigned permits)
{
	struct ringpool_semaphore *semaphore;

	require_eq(ringpool_semaphore_create(&semaphore, permits), 0);
	return semaphore;
}

void pretend_old_guards(void)
{
	require(forbid_advice(GUARD_ADVICE, SECCOMP_RET_ERRNO | EINVAL));
}

struct ringpool_crew_stats io_stats(struct ringpool *pool)
{
	return crew_stats(pool, RINGPOOL_IO_CREW);
}
