/* The race of C++ futures: a producer submits `batch` tasks, then gets each one's result. */
#ifndef BENCH_BATCHES_HPP
#define BENCH_BATCHES_HPP

extern "C" {
#include "harness.h"
#include "meter.h"
#include "tasks.h"
}

#include <vector>

/* `submit` takes a lambda, and returns its future. */
template <class Submit> void measure_batches(Submit submit)
{
	static const size_t batch = setting_positive("batch", 1);
	static const auto start = [submit](void *arg) {
		return submit([arg] { return task_compute(arg); });
	};

	tasks_measure([](struct feed *feed) {
		std::vector<decltype(start(nullptr))> futures;

		do {
			futures.clear();
			for (void *arg; futures.size() < batch && (arg = feed_next(feed));)
				futures.push_back(start(arg));
			for (auto &future : futures)
				job_end(future.get());
		} while (!futures.empty());
	});
}

#endif
