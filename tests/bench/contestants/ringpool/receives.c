/*
 * Ends receives that wait at one home, eight on each of their silent sockets. The meter starts once
 * all of them are in the kernel, and stops with the last callback.
 */
#include "workloads.h"

#include "harness.h"
#include "meter.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#define PER_SOCKET 8

/* For the home to fall asleep, so that none of the CPU time of starting them is counted later. */
#define SETTLE_NS RINGPOOL_MS(10)

static struct ringpool_job *jobs;
static int *sockets; /* the peer of sockets[i] is sockets[i ^ 1] */
static size_t socket_count;
static char sink;

static enum ringpool_outcome expected;
static uint64_t ended;                    /* the home's */
static _Atomic unsigned threads_busy = 2; /* the main thread and the home */

/* There is one more socket than the receives need, for await_all_started(). */
static void open_sockets(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		must(-errno, "getrlimit");
	limit.rlim_cur = limit.rlim_max;
	if (setrlimit(RLIMIT_NOFILE, &limit) < 0)
		must(-errno, "setrlimit");

	socket_count = (job_count + PER_SOCKET - 1) / PER_SOCKET;
	sockets = allocate(socket_count + 2, sizeof(*sockets));
	for (size_t i = 0; i <= socket_count; i += 2) {
		if (socketpair(AF_UNIX, SOCK_STREAM, 0, &sockets[i]) < 0)
			must(-errno, "socketpair");
	}
}

static void send_byte_to(size_t index)
{
	if (send(sockets[index ^ 1], "x", 1, 0) < 0)
		must(-errno, "send");
}

/*
 * The process's CPU clock lags by up to a tick for each other thread that is running, which is as
 * long as a small run. A thread brings its share up to date by reading its own clock.
 */
static void thread_done(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	if (atomic_fetch_sub(&threads_busy, 1) == 1)
		meter_stop();
}

static void end_receive(struct ringpool_job *job, int64_t result)
{
	if (job->outcome != expected ||
	    result != (expected == RINGPOOL_EXPIRED ? -ETIMEDOUT : -ECANCELED))
		fail("a receive ended with outcome %u and result %" PRId64, job->outcome, result);
	job_end(job - jobs + 1);
	if (++ended == job_count)
		thread_done();
}

/* Jobs from one thread to one home start in order, so this receive follows all the others. */
static void await_all_started(void)
{
	struct ringpool_job last = {0};

	send_byte_to(socket_count);
	ringpool_prep_recv(&last, sockets[socket_count], &sink, 1, 0);
	must(ringpool_submit_to(pool, 1, &last, NULL), "ringpool_submit_to");
	must(ringpool_wait(&last, RINGPOOL_FOREVER), "ringpool_wait");
	must(last.result, "recv");
	sleep_until(now_ns() + SETTLE_NS);
}

/* Unless `expire_after_ns` is 0, all expire together, that long after the first is submitted. */
static void start_receives(uint64_t expire_after_ns)
{
	struct ringpool_options options;

	ringpool_options_init(&options);
	options.io.core_workers = options.io.max_workers = 1;
	if (options.io.max_inflight < job_count)
		options.io.max_inflight = job_count;
	open_sockets();
	start_pool(&options);
	jobs = allocate(job_count, sizeof(*jobs));
	expected = expire_after_ns ? RINGPOOL_EXPIRED : RINGPOOL_CANCELLED;

	const uint64_t deadline = now_ns() + expire_after_ns;

	for (uint64_t i = 0; i < job_count; i++) {
		const uint64_t now = now_ns();

		if (expire_after_ns)
			jobs[i].timeout_ns = now < deadline ? deadline - now : 1;
		ringpool_prep_recv(&jobs[i], sockets[i / PER_SOCKET], &sink, 1, 0);
		job_begin(i + 1);
		must(ringpool_submit_to(pool, 1, &jobs[i], end_receive), "ringpool_submit_to");
	}
	await_all_started();
	meter_start();
	if (expire_after_ns && now_ns() >= deadline)
		fail("receives expired before all had started; raise expire_ms");
}

static void finish_receives(void)
{
	thread_done();
	must(ringpool_wait_idle(pool, RINGPOOL_FOREVER), "ringpool_wait_idle");

	/* A receive that had been left in the kernel would take its socket's byte. */
	for (size_t i = 0; i < socket_count; i++)
		send_byte_to(i);
	stop_pool();
	for (size_t i = 0; i < socket_count; i++) {
		if (recv(sockets[i], &sink, 1, MSG_DONTWAIT) != 1)
			fail("a receive took a byte after it had ended");
	}
	free(sockets);
	free(jobs);
}

/* One by one, from outside: the oldest first, or with `random=1` in any order. */
void run_cancel_receives(void)
{
	const bool shuffled = setting("random", 0);
	uint32_t *order = allocate(job_count, sizeof(*order));

	for (uint32_t i = 0; i < job_count; i++) {
		const uint32_t other = shuffled ? scramble(i) % (i + 1) : i;

		order[i] = order[other];
		order[other] = i;
	}
	start_receives(0);
	for (uint64_t i = 0; i < job_count; i++)
		must(ringpool_cancel(&jobs[order[i]]), "ringpool_cancel");
	finish_receives();
	free(order);
}

/* The elapsed time includes the wait for the deadline, which takes no CPU. */
void run_expire_receives(void)
{
	start_receives(RINGPOOL_MS(setting_positive("expire_ms", 1000)));
	finish_receives();
}

void run_shutdown_receives(void)
{
	start_receives(0);
	ringpool_shutdown_now(pool);
	finish_receives();
}
