/* Opening and closing a SQLite store. */
#include "spill/stores/sqlite/store.h"

#include "spill/stores/sqlite/room.h"

#include <stdlib.h>

/* Writes the summary, if the file's is out of date. Should that fail, the next write does it. */
static void renew_summary(struct sqlite_store *store)
{
	if (!(store->flags & STORE_READ_ONLY) && summary_is_outdated(store))
		writing_end(store, writing_begin(store, OUTLASTS_POWER, 0));
}

static void destroy(struct sqlite_store *store)
{
	const bool blocks_signal = room_block_signal();

	sqlite_file_close(store);
	room_unblock_signal(blocks_signal);
	free(store);
}

static void sqlite_close(struct store *base)
{
	struct sqlite_store *const store = sqlite_store_of(base);

	renew_summary(store);
	destroy(store);
}

int sqlite_store_open(struct store **out, const char *where, unsigned flags)
{
	static const struct store_ops ops = {
		.start = sqlite_start,
		.append = sqlite_append,
		.claim = sqlite_claim,
		.settle = sqlite_settle,
		.list = sqlite_list,
		.find = sqlite_find,
		.count = sqlite_count,
		.requeue = sqlite_requeue,
		.remove = sqlite_remove,
		.close = sqlite_close,
	};
	struct sqlite_store *const store = calloc(1, sizeof(*store));

	if (!store)
		return store_fail(-ENOMEM, "out of memory");
	store->store.ops = &ops;
	store->flags = flags;
	store->seq_base = SEQ_STEP; /* even, and never the 0 of a job that was not direct */
	store_clock_init(&store->clock);

	const bool blocks_signal = room_block_signal();
	int err = sqlite_file_open(store, where);

	room_unblock_signal(blocks_signal);
	if (!err)
		err = summary_read(store);
	if (err) {
		destroy(store);
		return err;
	}
	renew_summary(store);
	*out = &store->store;
	return 0;
}
