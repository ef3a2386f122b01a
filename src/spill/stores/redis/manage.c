/* Listing, counting, finding and removing jobs, and putting back those that are set aside. */
#include "spill/stores/redis/redis.h"

#include <stdio.h>

/* Enough for the cursor of script/search.lua: two numbers and two entries' ids. */
#define SEARCH_CURSOR_SIZE 160

/* Due jobs are in the stream, and then among the delayed. In `cursor[0]`, which is otherwise a
 * time, this bit says that a listing has reached the second part. */
#define PAST_THE_STREAM (UINT64_C(1) << 63)

int redis_list(struct store *base, enum job_state state, uint64_t cursor[2], struct list *records)
{
	const uint64_t part = cursor[0] & PAST_THE_STREAM;
	const uint64_t from[2] = {cursor[0] & ~PAST_THE_STREAM, cursor[1]};
	const bool in_stream = state == JOB_CLAIMED || (state == JOB_DUE && !part);
	struct redis_call call =
		redis_call_begin(redis_of(base), in_stream ? "list_entries" : "list_parked", 2);

	redis_add_number(&call, state);
	redis_add_pair(&call, from);

	int result = redis_call_run(&call, 0, records);
	const char *const next = result ? NULL : redis_figure_text(&call, 0);

	if (next) {
		redis_parse_pair(next, cursor);
		result = cursor[0] != from[0] || cursor[1] != from[1];
		cursor[0] |= part;
	} else if (!result && state == JOB_DUE && in_stream) {
		cursor[0] = PAST_THE_STREAM;
		cursor[1] = 0;
		result = 1;
	}
	redis_call_end(&call);
	return result;
}

int redis_count(struct store *base, struct census *census)
{
	struct redis_call call = redis_call_begin(redis_of(base), "count", 0);
	const int err = redis_call_run(&call, JOB_STATES + 1, NULL);

	if (!err) {
		for (size_t state = 0; state < JOB_STATES; state++)
			census->jobs[state] = redis_figure(&call, state);
		census->oldest_due_ns = redis_figure(&call, JOB_STATES) * MILLISECOND;
	}
	redis_call_end(&call);
	return err;
}

/* In batches, which spare the server; and no more than there were, since some may come back. */
int64_t redis_requeue(struct store *base, uint64_t id)
{
	struct census census = {.jobs[JOB_ASIDE] = 1};
	int err = id == RINGPOOL_SPILL_ALL ? redis_count(base, &census) : 0;
	uint64_t left = census.jobs[JOB_ASIDE], total = 0;

	while (left && !err) {
		struct redis_call call = redis_call_begin(redis_of(base), "requeue", 2);

		redis_add_number(&call, (int64_t)id);
		redis_add_number(&call, (int64_t)left);
		err = redis_call_run(&call, 2, NULL);
		if (!err) {
			const uint64_t dealt_with = redis_figure(&call, 1);

			total += redis_figure(&call, 0);
			left = dealt_with ? sub_or_zero(left, dealt_with) : 0;
		}
		redis_call_end(&call);
	}
	return err ? err : (int64_t)total;
}

/* Adds a job's copies to `found`. It takes one step, unless the index lacks many entries. */
static int search(struct store *base, uint64_t id, bool removes, struct list *found)
{
	char cursor[SEARCH_CURSOR_SIZE] = "";
	int err;

	do {
		struct redis_call call = redis_call_begin(redis_of(base), "search", 3);

		redis_add_number(&call, (int64_t)id);
		redis_add_number(&call, removes);
		redis_add_text(&call, cursor);
		err = redis_call_run(&call, 0, found);

		const char *const next = err ? NULL : redis_figure_text(&call, 0);

		snprintf(cursor, sizeof(cursor), "%s", next ? next : "");
		redis_call_end(&call);
	} while (*cursor);
	return err;
}

int redis_find(struct store *base, uint64_t id, struct record **record)
{
	struct list found;

	list_init(&found);

	const int err = search(base, id, false, &found);
	const int result = err ? err : !list_is_empty(&found);

	if (result > 0)
		*record = record_of(list_pop(&found));
	records_free(&found);
	return result;
}

/* A job counts as claimed if any of its copies is, since that one stays. */
int redis_remove(struct store *base, uint64_t id)
{
	enum job_state state = JOB_STATES;
	struct list found;

	list_init(&found);

	const int err = search(base, id, true, &found);

	list_for_each (link, &found)
		if (state != JOB_CLAIMED)
			state = record_of(link)->state;
	records_free(&found);
	return err ? err : (int)state;
}
