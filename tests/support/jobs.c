/* Stock jobs, and ways to watch them end. */
#include "harness.h"

int64_t empty_task(void *arg UNUSED)
{
	return 0;
}

void count_call(void *atomic_int_counter)
{
	atomic_fetch_add((atomic_int *)atomic_int_counter, 1);
}

int64_t count_task(void *atomic_int_counter)
{
	count_call(atomic_int_counter);
	return 0;
}

int64_t thread_id_task(void *arg UNUSED)
{
	return gettid();
}

void prep_quick(struct ringpool_job *job, enum ringpool_crew crew)
{
	if (crew == RINGPOOL_TASK_CREW)
		ringpool_prep_task(job, empty_task, NULL);
	else
		ringpool_prep_nop(job);
}

void prep_gated(struct ringpool_job *job, enum ringpool_crew crew, struct gate *gate)
{
	if (crew == RINGPOOL_TASK_CREW)
		ringpool_prep_task(job, gate_task, gate);
	else
		ringpool_prep_poll(job, gate->fd, POLLIN);
}

void submit_gated(struct ringpool *pool, enum ringpool_crew crew, struct gate *gate,
		  struct ringpool_job *jobs, int count)
{
	for (int i = 0; i < count; i++) {
		prep_gated(&jobs[i], crew, gate);
		require_eq(ringpool_submit(pool, &jobs[i], NULL), 0);
	}
}

void require_end_at(struct ringpool_job *job, enum ringpool_outcome outcome, int64_t result,
		    const char *file, int line)
{
	require_eq_at(ringpool_wait(job, hang_ns()), 0, "the wait", file, line);
	require_eq_at(job->result, result, "the result", file, line);
	require_eq_at(job->outcome, outcome, "the outcome", file, line);
}

void probe_done(struct ringpool_job *job, int64_t result)
{
	struct probe *probe = (struct probe *)job;

	require_eq(result, job->result);
	probe->home = ringpool_home();
	probe->thread = gettid();
	probe->calls++;
}

void require_probe_at(struct probe *probe, enum ringpool_outcome outcome, int64_t result,
		      const char *file, int line)
{
	for (const uint64_t start = now_ns(); probe->calls == 0;)
		await_again(start, "the callback ran", file, line);
	require_eq_at(probe->calls, 1, "the number of callbacks", file, line);
	require_eq_at(probe->job.result, result, "the result", file, line);
	require_eq_at(probe->job.outcome, outcome, "the outcome", file, line);
}

struct errand {
	struct ringpool *pool;
	void (*fn)(struct ringpool *);
	atomic_bool done;
};

static int64_t run_errand(void *arg)
{
	struct errand *errand = arg;

	errand->fn(errand->pool);
	errand->done = true;
	return 0;
}

static void run_errand_as_callback(struct ringpool_job *job, int64_t result)
{
	require_eq(result, 0);
	run_errand(job->data);
}

void in_task(struct ringpool *pool, void (*fn)(struct ringpool *))
{
	struct errand errand = {.pool = pool, .fn = fn};
	struct ringpool_job job = {0};

	ringpool_prep_task(&job, run_errand, &errand);
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	require_end(&job, RINGPOOL_RAN, 0);
}

void in_callback(struct ringpool *pool, uint32_t home, void (*fn)(struct ringpool *))
{
	struct errand errand = {.pool = pool, .fn = fn};
	struct ringpool_job job = {.data = &errand};

	ringpool_prep_nop(&job);
	require_eq(ringpool_submit_to(pool, home, &job, run_errand_as_callback), 0);
	AWAIT(errand.done);
}

/* The first may overtake what was waiting, and what that leads to takes one more turn. */
void home_barrier(struct ringpool *pool, uint32_t home)
{
	struct ringpool_job job = {0};

	ringpool_prep_nop(&job);
	for (int turn = 0; turn < 3; turn++) {
		require_eq(ringpool_submit_to(pool, home, &job, NULL), 0);
		require_end(&job, RINGPOOL_RAN, 0);
	}
}

void home_sleep(struct ringpool *pool, uint64_t ns)
{
	struct ringpool_job job = {0};

	ringpool_prep_sleep(&job, ns);
	require_eq(ringpool_submit_to(pool, 1, &job, NULL), 0);
	require_end(&job, RINGPOOL_RAN, 0);
	home_barrier(pool, 1);
}

static void *submit_once(void *arg)
{
	struct submitter *submitter = arg;

	submitter->error = ringpool_submit(submitter->pool, &submitter->job, NULL);
	submitter->returned = true;
	return NULL;
}

void submitter_start(struct submitter *submitter, struct ringpool *pool)
{
	submitter->pool = pool;
	submitter->thread = thread_start(submit_once, submitter);
}

int submitter_join(struct submitter *submitter)
{
	AWAIT(submitter->returned);
	thread_join(submitter->thread);
	return submitter->error;
}
