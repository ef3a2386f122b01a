/* A task worker's loop. */
#include "crew/take.h"
#include "worker/task.h"
#include "worker/worker.h"

/* Waking a worker on another core takes tens of microseconds, so one worker watches the queue for
 * about that long before it parks; but only if its last wait was short, or a trickle of tasks would
 * pay for it every time. */
#define LOOK_FOR (30 * MICROSECOND)
#define SHORT_WAIT (200 * MICROSECOND)

static void watch_queue(const struct queue *queue, uint64_t since)
{
	while (!load_relaxed(&queue->stocked) && clock_now() - since < LOOK_FOR)
		for (int i = 0; i < 8; i++)
			cpu_relax();
}

/* False if the worker is to leave. */
static bool wait_for_task(struct flight *flight, bool *waits_are_short, struct work *work)
{
	struct seat *const seat = flight->seat;
	struct idleness idleness = {.may_look = *waits_are_short};
	enum verdict verdict;

	while ((verdict = crew_next_task(seat, &idleness, work)) != VERDICT_WORK) {
		if (verdict == VERDICT_LEAVE)
			return false;
		self_hint_idle();
		idleness.may_look = false;
		if (verdict == VERDICT_LOOK) {
			watch_queue(&seat->crew->queue, idleness.since);
		} else {
			flight_wait(flight, idleness.deadline, NULL);
			flight_reap(flight);
			bell_take(&seat->mailbox.bell);
		}
	}
	if (idleness.since)
		*waits_are_short =
			seat->crew->commons->cpus > 1 && clock_now() - idleness.since < SHORT_WAIT;
	return true;
}

void task_loop(struct flight *flight, struct frame *frame)
{
	struct crew *const crew = flight->seat->crew;
	bool waits_are_short = false;
	struct work work = {0};

	while (crew_take_task(crew, &work) || wait_for_task(flight, &waits_are_short, &work))
		task_run(frame, &work);
}
