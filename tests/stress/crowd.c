/* Crowded rounds: more threads than CPUs, and of unequal priority. A thread then loses its CPU at
 * any instruction, for long, and perhaps to the very thread that waits for it. */
#include "stress.h"

#include <sys/resource.h>

#define MOST_RIVALS 3

static bool crowded, real_time;
static pthread_t rivals[MOST_RIVALS];
static uint32_t rival_count;
static atomic_bool dispersing;

/* Either change may be forbidden, which only makes the round milder. musl's
 * sched_setscheduler() always fails, so this makes the system call itself. */
void crowd_join(void)
{
	if (!crowded)
		return;
	if (real_time && one_in(3))
		syscall(SYS_sched_setscheduler, 0, SCHED_FIFO | SCHED_RESET_ON_FORK,
			&(struct sched_param){.sched_priority = 1 + (int)below(2)});
	else
		setpriority(PRIO_PROCESS, (id_t)gettid(), (int)ONE_OF(0, 0, 5, 10, 19));
}

/* It rests now and then, so that a thread of the lowest priority is slow but not stopped. */
static void *keep_a_cpu_busy(void *arg UNUSED)
{
	crowd_join();
	while (!peek(dispersing)) {
		spin_ns(up_to(RINGPOOL_MS(8)));
		pause_ns(up_to(RINGPOOL_MS(8)));
	}
	return NULL;
}

/* Real-time threads cannot starve the machine: they come only in a round that leaves a CPU alone,
 * and the kernel kills the round if one of them runs for long without sleeping. A sanitizer's own
 * locks spin, and would never let a holder of lower priority run. */
static bool confine_real_time(int machine_cpus, int round_cpus)
{
	const rlim_t microseconds = hang_ns() / 5 / 1000;

	return !SANITIZED && round_cpus < machine_cpus &&
	       setrlimit(RLIMIT_RTTIME, &(struct rlimit){microseconds, microseconds}) == 0;
}

void crowd_gather(void)
{
	const cpu_set_t all = allowed_cpus(), few = some_cpus(1 + (int)below(2));

	crowded = true;
	real_time = one_in(2) && confine_real_time(CPU_COUNT(&all), CPU_COUNT(&few));
	pin_process(few);
	rival_count = 1 + below(MOST_RIVALS);
	for (uint32_t i = 0; i < rival_count; i++)
		rivals[i] = thread_start(keep_a_cpu_busy, NULL);
}

void crowd_disperse(void)
{
	dispersing = true;
	for (uint32_t i = 0; i < rival_count; i++)
		thread_join(rivals[i]);
}
