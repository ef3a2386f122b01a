/* Naming jobs in a request, and making records of the rows in a reply. */
#include "spill/stores/mysql/queue.h"

#include <stdlib.h>
#include <string.h>

/* MariaDB makes no range of a comparison of rows, so this is spelt out. */
void add_after(struct link *link, struct key key)
{
	link_add(link,
		 "(place > %" PRId64 " OR (place = %" PRId64 " AND (turn > %" PRId64
		 " OR (turn = %" PRId64 " AND seq > %" PRId64 "))))",
		 key.place, key.place, key.turn, key.turn, key.seq);
}

void add_seqs(struct link *link, const struct batch *batch)
{
	for (unsigned i = 0; i < batch->count; i++)
		link_add(link, "%s%" PRId64, i ? "," : "seq IN (", batch->seqs[i]);
	link_add(link, ")");
}

void add_seq_ranges(struct link *link, const struct batch *batch)
{
	for (unsigned first = 0, last = 0; first < batch->count; first = ++last) {
		while (last + 1 < batch->count && batch->seqs[last + 1] - 1 == batch->seqs[last])
			last++;
		link_add(link, "%sseq BETWEEN %" PRId64 " AND %" PRId64, first ? " OR " : "(",
			 batch->seqs[first], batch->seqs[last]);
	}
	link_add(link, ")");
}

enum column {
	SEQ,
	ID,
	HANDLER,
	PAYLOAD,
	ATTEMPTS,
	CRASHES,
	ERROR,
	STATE,
	PLACE,
	TICKET,
};

void add_records_query(struct link *link, const struct batch *batch)
{
	link_add(link,
		 "SELECT seq, COALESCE(id, seq), handler, IF(size > %u, NULL, payload), attempts,"
		 " crashes, error, state, place, ticket FROM " JOBS_BY_SEQ " WHERE ",
		 RINGPOOL_SPILL_MAX_PAYLOAD);
	add_seq_ranges(link, batch);
}

bool read_name(struct name *name, struct row row, unsigned column)
{
	const size_t len = row.sizes[column];

	*name = (struct name){0};
	if (!len || len >= sizeof(name->text) || memchr(row.values[column], '\0', len))
		return false;
	memcpy(name->text, row.values[column], len);
	return true;
}

enum job_state state_of(const struct clocks *clocks, const char *state, int64_t place,
			uint64_t *delay_ns)
{
	const bool is_delayed = strcmp(state, "delayed") == 0;
	const int64_t now = is_delayed ? clocks->queue : clocks->wall;

	*delay_ns = 0;
	if ((is_delayed || strcmp(state, "scheduled") == 0) && place > now) {
		*delay_ns =
			min_u64((uint64_t)(place - now), RINGPOOL_SPILL_MAX_DELAY / MICROSECOND) *
			MICROSECOND;
		return JOB_DELAYED;
	}
	if (strcmp(state, "claimed") == 0)
		return JOB_CLAIMED;
	return strcmp(state, "aside") == 0 ? JOB_ASIDE : JOB_DUE;
}

/* A row that got past the table's checks has no handler, and so is set aside as it is. */
static struct record *make_record(struct queue *queue, struct row row)
{
	const int64_t place = row_number(row, PLACE);
	struct name name;
	const bool is_sound = read_name(&name, row, HANDLER) && row_has(row, PAYLOAD);
	struct record *const record = record_create(name.text, is_sound ? strlen(name.text) : 0,
						    row.values[PAYLOAD], row.sizes[PAYLOAD]);

	if (!record)
		return NULL;
	record->id = (uint64_t)row_number(row, ID);
	record->attempts = (uint32_t)row_number(row, ATTEMPTS);
	record->crashes = (uint32_t)row_number(row, CRASHES);
	record->error = (int32_t)row_number(row, ERROR);
	record->recovered = place < 0;
	record->state = state_of(&queue->clocks, row_has(row, STATE) ? row.values[STATE] : "",
				 place, &record->delay_ns);
	record->receipt[0] = (uint64_t)row_number(row, SEQ);
	record->receipt[1] = (uint64_t)row_number(row, TICKET);
	return record;
}

/* The server would copy the payloads to sort the rows. They mostly come in the batch's order, so
 * the search for each begins where the last one ended. */
int read_records(struct queue *queue, const struct batch *batch, struct list *records)
{
	const unsigned result = queue->link.result_count - 1;
	struct record *found[BATCH] = {0};
	unsigned at = 0;
	int count = 0;

	for (struct row row; count >= 0 && (row = link_row(&queue->link, result)).values;) {
		const int64_t seq = row_number(row, SEQ);

		for (unsigned tries = batch->count; tries && batch->seqs[at] != seq; tries--)
			at = (at + 1) % batch->count;
		if (batch->seqs[at] != seq || found[at])
			continue;
		found[at] = make_record(queue, row);
		count = found[at] ? count + 1 : store_fail(-ENOMEM, "out of memory");
	}
	for (unsigned i = 0; i < batch->count; i++)
		if (found[i])
			list_append(records, &found[i]->link);
	return count;
}
