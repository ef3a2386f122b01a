/* Two fibers take turns. A job is one switch: one side has the odd jobs, and the other the even. */
#include "workloads.h"

#include "harness.h"
#include "meter.h"

#include <inttypes.h>

static ringpool_task_fn *play_side; /* gets its first job: 1 or 2 */
static struct ringpool_semaphore *turns[2];
static uint64_t latest_id, switches;

static int64_t play_both_sides(void *arg)
{
	struct ringpool_job other = {0};

	(void)arg;
	ringpool_prep_fiber(&other, play_side, (void *)2);
	meter_start();
	must(ringpool_submit(pool, &other, NULL), "ringpool_submit");
	play_side((void *)1);
	must(ringpool_wait(&other, RINGPOOL_FOREVER), "ringpool_wait");
	meter_stop();
	return other.result;
}

static void play(ringpool_task_fn *side)
{
	play_side = side;
	start_pool(0);
	run_fiber(play_both_sides);
	stop_pool();
}

static int64_t yield(void *first)
{
	for (uint64_t id = (uintptr_t)first; id <= job_count; id += 2) {
		job_begin(id);
		latest_id = id;
		must(ringpool_sleep(0), "ringpool_sleep");
		switches += latest_id != id;
		job_end(id);
	}
	return 0;
}

/* A yield that comes straight back is cheaper. Go's sometimes does, so both may have a few. */
void run_yield(void)
{
	play(yield);
	if (switches + 1 < job_count / 10 * 9)
		fail("only %" PRIu64 " yields let the other fiber run", switches);
}

static void hand_over(uint64_t id)
{
	job_begin(id);
	must(ringpool_semaphore_release(turns[id % 2], 1), "ringpool_semaphore_release");
}

static int64_t take_turns(void *arg)
{
	const uint64_t first = (uintptr_t)arg;
	struct ringpool_job acquire = {0};

	ringpool_prep_acquire(&acquire, turns[first % 2], 1);
	if (first == 2)
		hand_over(1);
	for (uint64_t id = first; id <= job_count; id += 2) {
		must(ringpool_run(pool, &acquire), "acquire");
		if (++latest_id != id)
			fail("job %" PRIu64 " ran out of turn", id);
		job_end(id);
		if (id < job_count)
			hand_over(id + 1);
	}
	return 0;
}

void run_hand_over(void)
{
	for (int i = 0; i < 2; i++)
		must(ringpool_semaphore_create(&turns[i], 0), "ringpool_semaphore_create");
	play(take_turns);
	for (int i = 0; i < 2; i++)
		must(ringpool_semaphore_destroy(turns[i]), "ringpool_semaphore_destroy");
}
