/*
 * Fills a store with jobs that are not due: every other one is delayed, and the rest are set aside.
 *
 * It calls the store itself, since a spill would have to run a job before it could set it aside.
 */
#include "harness.h"
#include "meter.h"
#include "payload.h"

#include "spill/store.h"

#define BATCH 4096
#define DAY RINGPOOL_MS(UINT64_C(24) * 3600 * 1000)

static struct record *parked_job(uint64_t id_base, uint64_t turn)
{
	const struct payload payload = {.id = turn};
	struct record *const record = record_create("job", 3, &payload, sizeof(payload));

	if (!record)
		fail("out of memory");
	record->id = id_base + turn;
	record->turn = turn;
	record->attempts = 1;
	record->error = -EIO;
	record->fate = turn % 2 ? FATE_DELAYED : FATE_ASIDE;
	record->delay_ns = turn % 2 ? DAY : 0;
	return record;
}

static void run_park(void)
{
	const uint64_t id_base = record_id_base();
	struct store *store;
	struct list batch;

	if (store_open(&store, setting_text("store"), 0) < 0)
		fail("%s", ringpool_spill_last_error());
	list_init(&batch);
	meter_start();
	for (uint64_t turn = 1; turn <= job_count;) {
		int count = 0;

		for (; count < BATCH && turn <= job_count; count++, turn++) {
			job_begin(turn);
			list_append(&batch, &parked_job(id_base, turn)->link);
		}
		if (store->ops->append(store, &batch, UINT64_MAX) != count)
			fail("%s", ringpool_spill_last_error());
		list_for_each (link, &batch)
			job_end(record_of(link)->turn);
		records_free(&batch);
	}
	meter_stop();
	store->ops->close(store);
}

const struct workload workloads[] = {{"park", run_park}, {0}};
