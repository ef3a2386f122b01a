/*
 * The memory of fibers that wait in a receive, each with a used buffer on its stack. They share a
 * few silent sockets, since few systems allow a descriptor for each.
 *
 * The figures are resident memory and page tables: before the pool exists, while all the fibers
 * wait, and `after_ms` after they have ended. If there are not stacks for all, `spawned` says so.
 */
#include "workloads.h"

#include "harness.h"
#include "http/http.h"
#include "meter.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define SOCKETS 256

/* For the last receives to reach the kernel. */
#define SETTLE_NS RINGPOOL_MS(10)

static int pairs[SOCKETS][2];
static uint64_t spawned, started; /* the home's, until spawn_all() has returned */

static uint64_t held_bytes(void)
{
	return status_bytes("VmRSS") + status_bytes("VmPTE");
}

static void wait_for_peer(void *arg)
{
	const uint64_t id = (uintptr_t)arg;
	char bytes[RECEIVE_SIZE];

	memset(bytes, 'x', sizeof(bytes));
	started++;
	if (spawned == job_count) {
		const int fd = pairs[id % SOCKETS][0];
		const int64_t len = ringpool_recv_idle(fd, bytes, sizeof(bytes), PEER_TIMEOUT_NS);

		if (len != 0)
			fail("a receive gave %" PRId64 ", and not the end", len);
	}
	job_end(id);
}

/* No fiber runs until this one sleeps. So after a refusal each knows that it need not wait. */
static int64_t spawn_all(void *arg)
{
	(void)arg;
	for (; spawned < job_count; spawned++) {
		const uintptr_t id = spawned + 1;

		job_begin(id);
		const int result = ringpool_spawn(pool, 1, wait_for_peer, (void *)id);

		if (result == -ENOMEM) {
			fprintf(stderr, "%s\n", ringpool_last_error());
			break;
		}
		must(result, "spawn");
	}
	while (started < spawned)
		must(ringpool_sleep(RINGPOOL_MS(1)), "ringpool_sleep");
	return ringpool_sleep(SETTLE_NS);
}

static void measure(uint64_t after_ns)
{
	meter_add_figure("waiting_bytes", held_bytes());
	for (int i = 0; i < SOCKETS; i++) {
		if (shutdown(pairs[i][1], SHUT_WR) < 0)
			must(-errno, "shutdown");
	}
	meter_stop();
	sleep_until(now_ns() + after_ns);
	meter_add_figure("after_bytes", held_bytes());
}

/* The meter wants every job accounted for. */
static void give_up(void)
{
	for (uint64_t id = spawned + 1; id <= job_count; id++)
		job_end(id);
	meter_stop();
}

void run_waiting(void)
{
	const uint64_t after_ns = RINGPOOL_MS(setting("after_ms", 3000));

	for (int i = 0; i < SOCKETS; i++) {
		if (socketpair(AF_UNIX, SOCK_STREAM, 0, pairs[i]) < 0)
			must(-errno, "socketpair");
	}
	meter_add_figure("before_bytes", held_bytes());
	start_pool(job_count + 1);

	meter_start();
	run_fiber(spawn_all);
	meter_add_figure("spawned", spawned);
	if (spawned == job_count)
		measure(after_ns);
	else
		give_up();
	stop_pool();
}
