/*
 * Jobs that this process submits and others run. A consumer writes the number of each job that it
 * has run to a pipe, and the job ends when a thread of this process reads that.
 */
#include "workloads.h"

#include "harness.h"
#include "meter.h"

#include <errno.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHORTEST_GAP RINGPOOL_MS(5)
#define LONGEST_GAP RINGPOOL_MS(75)

/* The two ends of a pipe. */
enum {
	READ,
	WRITE
};

static int reports[2];  /* a 0 from each consumer once it has started, and then jobs' numbers */
static int lifeline[2]; /* the consumers stop when it is closed */
static uint64_t block_ns;
static pthread_t collector;

static void report(uint64_t number)
{
	if (write(reports[WRITE], &number, sizeof(number)) < 0)
		must(-errno, "write");
}

/* Returns false once every consumer has gone. */
static bool read_report(uint64_t *number)
{
	return read(reports[READ], number, sizeof(*number)) == sizeof(*number);
}

static int handle(const struct ringpool_spill_job *job, void *arg)
{
	(void)arg;
	if (block_ns)
		sleep_until(now_ns() + block_ns);
	report(((const struct payload *)job->payload)->id);
	return 0;
}

static _Noreturn void consume(unsigned workers)
{
	char byte;

	close(lifeline[WRITE]);
	open_spill(workers, RINGPOOL_SPILL_SHARED, handle);
	report(0);
	if (read(lifeline[READ], &byte, 1) < 0)
		must(-errno, "read");
	must_spill(ringpool_spill_wait_empty(spill, RINGPOOL_MS(60000)));
	close_spill();
	_exit(0);
}

static void *collect(void *arg)
{
	for (uint64_t number; read_report(&number);)
		job_end(number);
	return arg;
}

/* Returns once they are all idle, and this process has a spill that only stores. */
static void start_consumers(unsigned count, unsigned workers)
{
	uint64_t zero;

	if (pipe(reports) || pipe(lifeline))
		must(-errno, "pipe");
	for (unsigned i = 0; i < count; i++) {
		const pid_t child = fork();

		must(child < 0 ? -errno : 0, "fork");
		if (!child)
			consume(workers);
	}
	close(reports[WRITE]);
	for (unsigned i = 0; i < count; i++) {
		if (!read_report(&zero))
			fail("a consumer did not start");
	}
	must(-pthread_create(&collector, NULL, collect, NULL), "pthread_create");
	open_spill(1, RINGPOOL_SPILL_SHARED, NULL);
}

static void stop_consumers(void)
{
	close_spill();
	close(lifeline[WRITE]);
	for (int status; wait(&status) > 0;) {
		if (status != 0)
			fail("a consumer failed");
	}
	pthread_join(collector, NULL);
}

/* The jobs come all at once, so a consumer that hoards them leaves the others idle. */
void run_consumers(void)
{
	block_ns = RINGPOOL_MS(setting("block_ms", 20));
	start_consumers(setting_positive("consumers", 4), setting_positive("workers", 4));
	meter_start();
	submit_all();
	meter_stop();
	stop_consumers();
}

/* The gaps are random, or the submits could keep in step with a consumer that polls. */
void run_pickup(void)
{
	start_consumers(1, 1);
	meter_start();
	for (struct payload payload = {.id = 1}; payload.id <= job_count; payload.id++) {
		sleep_until(now_ns() + SHORTEST_GAP +
			    scramble(payload.id) % (LONGEST_GAP - SHORTEST_GAP));
		job_begin(payload.id);
		must_spill(ringpool_spill_submit(spill, "job", &payload, sizeof(payload)));
	}
	meter_stop();
	stop_consumers();
}
