#include "tasks/abandon.h"

#include "crew/callback.h"
#include "crew/complete.h"
#include "crew/post.h"
#include "tasks/take.h"

#include <stdlib.h>

#define ABANDON_BATCH 256

struct abandoned_cell *abandon_reserve(struct crew *tasks)
{
	struct abandoned_cell *const spare =
		atomic_exchange(&run_queue_of(tasks)->spare_node, NULL);

	happens_after(&run_queue_of(tasks)->spare_node);
	return spare ? spare : malloc(sizeof(*spare));
}

void abandon_unreserve(struct crew *tasks, struct abandoned_cell *node)
{
	_Atomic(struct abandoned_cell *) *const spare = &run_queue_of(tasks)->spare_node;
	struct abandoned_cell *none = NULL;

	happens_before(spare);
	if (node && !atomic_compare_exchange_strong(spare, &none, node))
		free(node);
}

static void count_unrun_cell(struct crew *tasks, enum ringpool_outcome outcome, int result)
{
	CREW_PROBE(complete, tasks, NULL, outcome, result);
	(void)result;
	self_count(tasks, COUNT_SKIPPED);
	self_count(tasks, (enum count)outcome);
}

void abandon_discarded(struct crew *tasks, struct cell cell, struct abandoned_cell *node)
{
	count_unrun_cell(tasks, RINGPOOL_DISCARDED, -ENOBUFS);
	if (node) {
		node->cell = cell;
		intake_push(&run_queue_of(tasks)->abandoned, &node->link);
		bell_ring(&first_home(tasks->pool->io)->mailbox.bell);
	} else {
		atomic_fetch_sub(&tasks->discards, 1);
		cell_finish(tasks);
	}
}

static void call_hook(struct crew *tasks, struct cell cell)
{
	if (tasks->pool->options.on_abandon) {
		callback_begin(self.seat, NULL);
		tasks->pool->options.on_abandon(cell.fn, cell.arg);
		callback_end(self.seat);
	}
	cell_finish(tasks);
}

static bool abandon_one(struct run_queue *queue)
{
	struct crew *const tasks = &queue->crew;
	struct list *const link = list_pop(&queue->abandoned_front);
	struct work work;

	if (link) {
		struct abandoned_cell *const node = container_of(link, struct abandoned_cell, link);
		const struct cell cell = node->cell;

		abandon_unreserve(tasks, node);
		atomic_fetch_sub(&tasks->discards, 1);
		call_hook(tasks, cell);
		return true;
	}
	if (pool_phase(tasks->pool) != PHASE_STOPPING ||
	    !run_queue_take_oldest(queue, NEVER, &work))
		return false;
	if (work.job) {
		job_drop(work.job, RINGPOOL_CANCELLED);
	} else {
		count_unrun_cell(tasks, RINGPOOL_CANCELLED, -ECANCELED);
		places_return(tasks);
		call_hook(tasks, work.cell);
	}
	return true;
}

bool abandon_some(struct crew *tasks)
{
	struct run_queue *const queue = run_queue_of(tasks);

	intake_drain(&queue->abandoned, &queue->abandoned_front);
	for (unsigned i = 0; i < ABANDON_BATCH; i++)
		if (!abandon_one(queue))
			return false;
	return true;
}
