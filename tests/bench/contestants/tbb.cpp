/*
 * oneTBB, both ways: enqueued to the arena, or with `spawn=1` put on the producer's own deque for
 * the workers to steal. As in every other pool, only the workers run tasks.
 */
extern "C" {
#include "harness.h"
#include "tasks.h"
}

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

static tbb::task_arena *arena;
static tbb::task_group *group;

static void enqueue_all(struct feed *feed)
{
	while (void *arg = feed_next(feed))
		arena->enqueue([arg] { task_run(arg); });
}

static void spawn_all(struct feed *feed)
{
	arena->execute([feed] {
		while (void *arg = feed_next(feed))
			group->run([arg] { task_run(arg); });
	});
}

static void run_execute()
{
	const bool spawn = setting("spawn", 0);
	const unsigned workers = tasks_workers(), guests = spawn ? tasks_producers() : 0;
	const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, workers + 1);
	tbb::task_arena own_arena(static_cast<int>(workers + guests), guests);
	tbb::task_group own_group;

	own_arena.initialize();
	arena = &own_arena;
	group = &own_group;
	tasks_measure(spawn ? spawn_all : enqueue_all);
	own_group.wait();
	arena = nullptr;
	group = nullptr;
}

const struct workload workloads[] = {
	{"execute", run_execute},
	{nullptr, nullptr},
};
