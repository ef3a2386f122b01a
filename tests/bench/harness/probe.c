/*
 * Prints what this machine is like just now: how long spin() takes, and what it costs to move a
 * cache line between two CPUs. In a virtual machine that cost changes from minute to minute, and
 * the speed of every queue changes with it.
 */
#include "harness.h"
#include "spin.h"

#include <errno.h>
#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

/* Each figure is the best of many short batches, which leaves out those that were preempted. */
#define BATCHES 50
#define SPINS 100000
#define RALLIES 500

static APART _Atomic unsigned ball;
static APART int cpus[2];
static double line_ns = INFINITY;

static void rally(unsigned player)
{
	unsigned turn = player;
	cpu_set_t cpu;

	CPU_ZERO(&cpu);
	CPU_SET(cpus[player], &cpu);
	if (sched_setaffinity(0, sizeof(cpu), &cpu) < 0)
		must(-errno, "sched_setaffinity");

	for (int batch = 0; batch < BATCHES; batch++) {
		const uint64_t start = now_ns();

		for (int i = 0; i < RALLIES; i++, turn += 2) {
			while (atomic_load_explicit(&ball, memory_order_acquire) != turn)
				;
			atomic_store_explicit(&ball, turn + 1, memory_order_release);
		}
		if (player == 0)
			line_ns = fmin(line_ns, (double)(now_ns() - start) / (2 * RALLIES));
	}
}

static double time_spin(void)
{
	double best = INFINITY;

	for (int batch = 0; batch < BATCHES; batch++) {
		const uint64_t start = now_ns();

		spin(SPINS);
		best = fmin(best, (double)(now_ns() - start) / SPINS);
	}
	return best;
}

int main(void)
{
	cpu_set_t allowed;
	int found = 0;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		must(-errno, "sched_getaffinity");
	for (int cpu = 0; cpu < CPU_SETSIZE && found < 2; cpu++) {
		if (CPU_ISSET(cpu, &allowed))
			cpus[found++] = cpu;
	}
	if (found == 2)
		run_threads(2, rally);
	printf("{\"spin_ns\": %f, \"line_ns\": %.1f}\n", time_spin(), found == 2 ? line_ns : 0);
	return 0;
}
