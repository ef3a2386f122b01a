/* rp::pool and rp::future. Like Asio's, the pool has its workers from the start, and no bound. */
#include "batches.hpp"

#include <ringpool.hpp>

static void run_get()
{
	rp::options options;

	options.tasks.core_workers = options.tasks.max_workers = tasks_workers();
	options.tasks.queue_limit = RINGPOOL_UNBOUNDED;

	rp::pool pool(options);

	measure_batches([&pool](auto fn) { return pool.submit(fn); });
}

const struct workload workloads[] = {
	{"get", run_get},
	{nullptr, nullptr},
};
