#include "load.h"

#include "harness.h"
#include "meter.h"
#include "spin.h"

#include <stdlib.h>

/* Waking for each of 20,000 requests a second would use up the capacity that is being measured. */
#define MIN_PAUSE_NS 500000

enum fate {
	SERVED,
	REFUSED,
	SHED,
	FATES,
};

/* Whoever ends a request writes all but `submitted_ns`, and job_end() publishes that. */
struct request {
	uint64_t submitted_ns, started_ns, ended_ns;
	enum fate fate;
};

static struct request *requests;
static uint64_t spins, block_ns, interval_ns, deadline_ns, check_every;
static uint64_t first_due_ns, give_up_ns;

static struct request *request_of(uintptr_t id)
{
	return &requests[id - 1];
}

static uint64_t due_ns(uintptr_t id)
{
	return first_due_ns + (id - 1) * interval_ns;
}

bool request_is_check(const void *id)
{
	return check_every && (uintptr_t)id % check_every == 0;
}

/* One aligned copy, so that the loop has the same speed in every program. */
__attribute__((noinline, aligned(64))) void load_compute(uint64_t turns)
{
	spin(turns);
}

void request_serve(void *id)
{
	struct request *request = request_of((uintptr_t)id);

	request->started_ns = now_ns();
	/* Past the last deadline, working off the backlog would only prolong the run. */
	if (request->started_ns <= give_up_ns && !request_is_check(id)) {
		load_compute(spins);
		if (block_ns)
			sleep_until(now_ns() + block_ns);
	}
	request->ended_ns = now_ns();
	job_end((uintptr_t)id);
}

static void turn_away(uintptr_t id, enum fate fate)
{
	request_of(id)->fate = fate;
	job_end(id);
}

void request_shed(void *id)
{
	turn_away((uintptr_t)id, SHED);
}

/* Requests that fall due in a pause are submitted together, but a check cuts it short. */
static uint64_t next_wake_ns(uintptr_t id, uint64_t last_wake_ns)
{
	uint64_t wake_ns = last_wake_ns + MIN_PAUSE_NS;

	if (wake_ns < due_ns(id))
		wake_ns = due_ns(id);
	if (check_every) {
		const uintptr_t check = (id + check_every - 1) / check_every * check_every;

		if (wake_ns > due_ns(check))
			wake_ns = due_ns(check);
	}
	return wake_ns;
}

static void generate(bool (*submit)(void *id))
{
	uint64_t wake_ns = first_due_ns;

	for (uintptr_t id = 1; id <= job_count; id++) {
		if (now_ns() < due_ns(id)) {
			wake_ns = next_wake_ns(id, wake_ns);
			sleep_until(wake_ns);
		}
		request_of(id)->submitted_ns = now_ns();
		if (!submit((void *)id))
			turn_away(id, REFUSED);
	}
}

/* The percentiles are of the requests that were served, in time or not. */
static void report(void)
{
	uint64_t *latencies = allocate(job_count, sizeof(*latencies));
	uint64_t *waits = allocate(job_count, sizeof(*waits));
	uint64_t *lags = allocate(job_count, sizeof(*lags));
	uint64_t counts[FATES] = {0}, in_time = 0, end_ns = due_ns(job_count + 1);

	for (uintptr_t id = 1; id <= job_count; id++) {
		if (check_every && !request_is_check((void *)id))
			continue;

		const struct request *request = request_of(id);
		const size_t index = counts[request->fate]++;

		if (request->fate != SERVED)
			continue;
		lags[index] = request->submitted_ns - due_ns(id);
		waits[index] = request->started_ns - due_ns(id);
		latencies[index] = request->ended_ns - due_ns(id);
		if (deadline_ns && latencies[index] > deadline_ns)
			continue;
		in_time++;
		/* Otherwise the answers after the schedule's end would seem to take no time. */
		if (end_ns < request->ended_ns)
			end_ns = request->ended_ns;
	}

	meter_replace_latencies(latencies, counts[SERVED]);
	meter_add_figure("in_time", in_time);
	meter_add_figure("late", counts[SERVED] - in_time);
	meter_add_figure("refused", counts[REFUSED]);
	meter_add_figure("shed", counts[SHED]);
	meter_add_figure("span_ns", end_ns - first_due_ns);
	meter_add_figure("wait_p99_ns", percentiles_of(waits, counts[SERVED]).p99);
	meter_add_figure("lag_p99_ns", percentiles_of(lags, counts[SERVED]).p99);
	free(lags);
	free(waits);
	free(latencies);
}

void load_measure(bool (*submit)(void *id))
{
	spins = setting("spins", 0);
	block_ns = setting("block_ns", 0);
	interval_ns = setting("interval_ns", 0);
	deadline_ns = setting("deadline_ns", 0);
	check_every = setting("check_every", 0);
	requests = allocate(job_count, sizeof(*requests));

	meter_start();
	first_due_ns = now_ns();
	give_up_ns = deadline_ns ? due_ns(job_count) + deadline_ns : UINT64_MAX;
	generate(submit);
	meter_stop();

	report();
	free(requests);
}
