/* Boost.Asio's thread_pool, with a std::future from use_future, or with `packaged=1` from a
 * std::packaged_task. */
#include "batches.hpp"

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_future.hpp>
#include <future>

namespace asio = boost::asio;

static void run_get()
{
	asio::thread_pool pool(tasks_workers());

	if (setting("packaged", 0))
		measure_batches([&pool](auto fn) {
			std::packaged_task<int64_t()> task(fn);
			std::future<int64_t> future = task.get_future();

			asio::post(pool, [task = std::move(task)]() mutable { task(); });
			return future;
		});
	else
		measure_batches(
			[&pool](auto fn) { return asio::post(pool, asio::use_future(fn)); });
	pool.join();
}

const struct workload workloads[] = {
	{"get", run_get},
	{nullptr, nullptr},
};
