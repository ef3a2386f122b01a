/* A task worker's loop. */
#include "tasks/loop.h"
#include "crew/take.h"
#include "tasks/task.h"

/* Waking a worker on another core takes tens of microseconds, so one worker watches the queue for
 * about that long before it parks; but only if its last wait was short, or a trickle of tasks would
 * pay for it every time. */
#define LOOK_FOR (30 * MICROSECOND)
#define SHORT_WAIT (200 * MICROSECOND)

/* Each visit to the back of the queue takes cache lines from the submitters. A worker that keeps up
 * with a stream of tiny tasks lets a batch build up first. */
#define BATCH_TIME (5 * MICROSECOND)

#define STAND_BY_FOR (250 * MICROSECOND)

static void watch_queue(const struct queue *queue, uint64_t deadline)
{
	while (!load_relaxed(&queue->stocked) && clock_now() < deadline)
		cpu_relax();
}

static void sleep_until_rung(struct flight *flight, uint64_t deadline)
{
	flight_sleep(flight, deadline, NULL, false);
	flight_reap(flight);
	bell_take(&flight->seat->mailbox.bell);
}

/* False if the worker is to leave. */
static bool wait_for_task(struct flight *flight, struct visit *visit, struct work *work)
{
	struct seat *const seat = flight->seat;
	const bool may_spin = seat->crew->commons->cpus > 1;
	enum verdict verdict;

	if (may_spin && visit->taken > 1)
		spin_until(visit->at + BATCH_TIME);
	while ((verdict = crew_next_task(seat, visit, work)) != VERDICT_WORK) {
		if (verdict == VERDICT_LEAVE)
			return false;
		self_hint_idle();
		visit->may_look = false;
		if (verdict == VERDICT_LOOK)
			watch_queue(&seat->crew->queue, visit->at + LOOK_FOR);
		else
			sleep_until_rung(flight, verdict == VERDICT_PARK
							 ? visit->deadline
							 : visit->at + STAND_BY_FOR);
	}
	if (visit->idle_since)
		visit->may_look = may_spin && visit->at - visit->idle_since < SHORT_WAIT;
	visit->idle_since = 0;
	self.now = visit->at;
	return true;
}

void task_loop(struct flight *flight, struct frame *frame)
{
	struct crew *const crew = flight->seat->crew;
	struct visit visit = {0};
	struct work work = {0};

	while (wait_for_task(flight, &visit, &work))
		visit.taken = task_run_batch(crew, frame, &work);
}
