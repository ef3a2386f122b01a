/* Steps of the server's wall clock. */
#include "direct.h"

#include <fcntl.h>

#define HOUR_S 3600
#define DELAY RINGPOOL_MS(1000)

static void use_store_with_a_false_clock(void)
{
	redis_preload = CLOCK_SHIM;
	use_store();
}

static void set_server_clock(int64_t offset_s)
{
	const int fd = open("clock-offset", O_WRONLY | O_CLOEXEC);

	write_all(fd, &offset_s, sizeof(offset_s));
	close(fd);
	require(llabs(redis_info("server_time_usec:") / 1000000 - time(NULL) - offset_s) < 60);
}

/* Two consumers that see the step must not count it twice, and new ones must count it too. */
TEST_EACH(a_step_back_makes_delayed_jobs_neither_late_nor_early, restarts, 2)
{
	use_store_with_a_false_clock();

	struct store *consumers[2] = {open_consumer('a'), open_consumer('a')};
	const uint64_t start = now_ns();
	int ran = 0;

	add_jobs(consumers[0], .id = 1, .count = 600, .fate = FATE_DELAYED, .delay_ns = DELAY);
	add_jobs(consumers[0], .id = 1000, .fate = FATE_DELAYED, .delay_ns = AN_HOUR / 2);
	for (int i = 0; restarts && i < LENGTH(consumers); i++)
		close_store(consumers[i]);
	set_server_clock(-HOUR_S);
	for (int i = 0; restarts && i < LENGTH(consumers); i++)
		consumers[i] = open_consumer('a');
	add_jobs(consumers[1], .id = 1001, .fate = FATE_DELAYED, .delay_ns = AN_HOUR / 2);
	AWAIT((ran += drain(consumers[0]) + drain(consumers[1])) > 0);
	require(now_ns() - start >= DELAY);
	AWAIT((ran += drain(consumers[0])) >= 600);
	require_eq(ran, 600);
	for (uint64_t id = 1000; id <= 1001; id++) {
		struct record *record;

		require_eq(consumers[0]->ops->find(consumers[0], id, &record), 1);
		require(record->delay_ns > AN_HOUR / 3 && record->delay_ns <= AN_HOUR / 2);
		record_free(record);
	}
	close_store(consumers[0]);
	close_store(consumers[1]);
}

TEST(the_living_keep_their_jobs_through_steps_and_the_dead_do_not)
{
	use_store_with_a_false_clock();

	struct store *const holder = open_consumer('a'), *const other = open_consumer('a');

	add_jobs(holder, .id = 1);
	record_free(claim_job(holder, 1));
	for (int offset_s = HOUR_S; offset_s >= -HOUR_S; offset_s -= 2 * HOUR_S) {
		set_server_clock(offset_s);
		require(claim_nothing(other).has_peers);
		require(claim_nothing(holder).has_peers);
	}

	/* The holder is silent from here on. Its lease passes in steps too short to be suspected.
	 */
	int offset_s = -2 * HOUR_S, ran = 0;

	for (int i = 0; i < 10 && !ran; i++) {
		set_server_clock(offset_s++);
		ran = drain(other);
	}
	require_eq(ran, 1);
	close_store(holder);
	close_store(other);
}
