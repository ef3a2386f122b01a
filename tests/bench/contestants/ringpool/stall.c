/*
 * Whether a home waits for a thread of the host's that has lost its CPU.
 *
 * On the last CPU, a callback submits a task and sleeps for a millisecond. A job is one such turn,
 * so whatever its latency has over a millisecond is a stall. The first CPU has a busy process and,
 * with `submitter=1`, a thread at nice 19 that submits in a loop and is often preempted mid-call.
 */
#include "workloads.h"

#include "busy.h"
#include "harness.h"
#include "meter.h"
#include "tasks.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#define TURN_NS RINGPOOL_MS(1)
#define LOWEST_PRIORITY 19

/* The submitter gives up after this many times the planned run, so that stalls cannot add up. */
#define PATIENCE 3

static int first_cpu = -1, last_cpu;
static atomic_bool turns_done;
static APART _Atomic uint64_t tasks_run;

static void pin_to(int cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_setaffinity(0, sizeof(only), &only) < 0)
		must(-errno, "sched_setaffinity");
}

/* Finds the two CPUs and starts the busy process, leaving this thread's affinity as it was. */
static void occupy_first_cpu(void)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		must(-errno, "sched_getaffinity");
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &allowed)) {
			first_cpu = first_cpu < 0 ? cpu : first_cpu;
			last_cpu = cpu;
		}
	}
	pin_to(first_cpu);
	busy_start(1);
	if (sched_setaffinity(0, sizeof(allowed), &allowed) < 0)
		must(-errno, "sched_setaffinity");
}

static void pin_home(enum ringpool_crew crew, uint32_t number, void *arg)
{
	(void)number;
	(void)arg;
	if (crew == RINGPOOL_IO_CREW)
		pin_to(last_cpu);
}

static void count_task(void *arg)
{
	(void)arg;
	atomic_fetch_add(&tasks_run, 1);
}

/* Returns how many tasks it submitted. */
static void *submit_in_a_loop(void *arg)
{
	const uint64_t deadline = now_ns() + PATIENCE * job_count * TURN_NS;
	uintptr_t submitted = 0;

	(void)arg;
	pin_to(first_cpu);
	if (setpriority(PRIO_PROCESS, gettid(), LOWEST_PRIORITY) < 0)
		must(-errno, "setpriority");
	while (!atomic_load(&turns_done) && now_ns() < deadline) {
		/* In runs, so that it spends its time in the pool and not on the clock. */
		for (int i = 0; i < 256; i++, submitted++)
			must(ringpool_execute(pool, count_task, NULL), "ringpool_execute");
	}
	return (void *)submitted;
}

static void take_turn(struct ringpool_job *job, int64_t result)
{
	const uintptr_t id = (uintptr_t)job->data;

	must(result, "sleep");
	if (id > 0) {
		must(ringpool_execute(pool, count_task, NULL), "ringpool_execute");
		job_end(id);
	}
	if (id == job_count)
		return;
	job->data = (void *)(id + 1);
	job_begin(id + 1);
	ringpool_prep_sleep(job, TURN_NS);
	must(ringpool_submit(pool, job, take_turn), "ringpool_submit");
}

void run_stall(void)
{
	const bool with_submitter = setting("submitter", 0);
	struct ringpool_options options = task_options(tasks_workers(), RINGPOOL_UNBOUNDED);
	struct ringpool_job turn = {0};
	pthread_t submitter;
	void *submitted = NULL;

	occupy_first_cpu();
	options.on_worker_start = pin_home;
	start_pool(&options);
	if (with_submitter)
		must(-pthread_create(&submitter, NULL, submit_in_a_loop, NULL), "thread");

	meter_start();
	ringpool_prep_nop(&turn);
	must(ringpool_submit_to(pool, 1, &turn, take_turn), "ringpool_submit_to");
	meter_stop();

	atomic_store(&turns_done, true);
	busy_stop();
	if (with_submitter)
		pthread_join(submitter, &submitted);
	stop_pool();
	if (atomic_load(&tasks_run) != job_count + (uintptr_t)submitted)
		fail("tasks were lost or repeated");
}
