/* Pools that come and go leave nothing behind. */
#include "harness.h"

static void cycle(int count)
{
	for (int i = 0; i < count; i++) {
		struct ringpool *pool = pool_default();
		struct ringpool_job job = {0};
		atomic_int runs = 0;

		prep_quick(&job, i % 2);
		require_eq(ringpool_execute(pool, count_call, &runs), 0);
		require_eq(ringpool_submit(pool, &job, NULL), 0);
		require_eq(ringpool_destroy(pool, hang_ns()), 0);
		require(runs == 1 && job.outcome == RINGPOOL_RAN);
	}
}

/* A sanitizer holds on to freed memory, and makes each cycle ten times as slow. But it finds
 * a single leak by itself. */
TEST(ten_thousand_pools_take_no_more_than_one)
{
	drop_privileges();
	cycle(200);

	const int descriptors = open_descriptors();
	const size_t heap = heap_bytes();
	const long resident = resident_kib();

	cycle(SANITIZED ? 200 : 10000);
	require_eq(open_descriptors(), descriptors);
	AWAIT(threads_named("ringpool-") == 0);
	if (!SANITIZED) {
		require(heap_bytes() < heap + (64 << 10));
		require(resident_kib() < resident + 4096);
	}
}
