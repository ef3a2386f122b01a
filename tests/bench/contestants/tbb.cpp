/*
 * oneTBB, both ways: enqueued to the arena, or with `spawn=1` put on the producer's own deque for
 * the workers to steal. As in every other pool, only the workers run tasks.
 */
extern "C" {
#include "forks.h"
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

static int64_t sum(struct span own)
{
	if (own.first == own.last)
		return span_finish(own);

	const struct span rest = span_split(&own);
	tbb::task_group child;
	int64_t rest_sum = 0;

	child.run([rest, &rest_sum] { rest_sum = sum(rest); });
	const int64_t own_sum = sum(own);
	child.wait();
	return own_sum + rest_sum;
}

static int64_t run_root(struct span all)
{
	return arena->execute([all] { return sum(all); });
}

/* Here the calling thread is one of the workers, as is usual with oneTBB. */
static void run_fork_join()
{
	const unsigned workers = tasks_workers();
	const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, workers);
	tbb::task_arena own_arena(static_cast<int>(workers));

	own_arena.initialize();
	arena = &own_arena;
	forks_measure(run_root);
	arena = nullptr;
}

const struct workload workloads[] = {
	{"execute", run_execute},
	{"fork-join", run_fork_join},
	{nullptr, nullptr},
};
