/* Storing new jobs, many to a statement. */
#include "spill/stores/mysql/queue.h"

#include <stdlib.h>
#include <string.h>

/* Up to this, a limit on the backlog is exact: producers take turns to count and insert. */
#define EXACT_LIMIT 10000

/* A lock by name is the server's own, so the applications' inserts never meet it. */
#define TURN_LOCK "SHA2(CONCAT(DATABASE(), '/$'), 256)"

/* The lock lasts as long as its session, and a server waits hours for a client that has vanished.
 * So a producer that falls silent during its turn is hung up on. */
#define BEGIN_TURN "SET wait_timeout = 4;"
#define END_TURN "DO RELEASE_LOCK(" TURN_LOCK "); SET wait_timeout = DEFAULT"

/* Reads the clocks, the end of the line, and the backlog if `limit` is near enough to matter. */
static int prepare(struct queue *queue, const struct list *records, uint64_t limit)
{
	struct link *const link = &queue->link;
	struct backlog *const backlog = &queue->backlog;
	const bool is_exact = limit <= EXACT_LIMIT;
	const bool counts = is_exact || (limit != UINT64_MAX && backlog_is_stale(backlog) &&
					 (!backlog->next_count || backlog->jobs >= limit / 2));
	const uint64_t began = clock_now();

	if (has_delays(records))
		link_add(link, TICK);
	if (is_exact)
		link_add(link, BEGIN_TURN);

	/* Places are ahead of the wall clock only after it has stepped back. */
	link_add(link,
		 "SELECT " META_COLUMNS ", (SELECT place FROM " JOBS_IN_LINE
		 " WHERE state = 'due' AND place >= " WALL " ORDER BY place DESC LIMIT 1), %s"
		 " FROM " META " WHERE id = 1;",
		 is_exact ? "GET_LOCK(" TURN_LOCK ", 2)" : "1");
	if (counts)
		backlog_add_query(link, is_exact ? limit : SMALL_BACKLOG);

	int err = link_send(link);
	const struct row row = link_row(link, 0);
	const int64_t last_place = row_number(row, META_COLUMN_COUNT);
	const uint64_t counted = (uint64_t)row_number(link_row(link, 1), 0);

	if (!err)
		err = tables_read_meta(queue, row);
	if (err)
		return err;
	if (!row_number(row, META_COLUMN_COUNT + 1))
		return store_fail(-EBUSY, "MySQL: another producer holds the lock for max_backlog");
	queue_has_place(queue, last_place);
	if (is_exact)
		*backlog = (struct backlog){.jobs = counted};
	else if (counts)
		return backlog_update(queue, counted, clock_now() - began);
	return 0;
}

/* What differs from one ordinary job to the next is bound, so that equal batches have equal text
 * and need one prepared statement between them. */
struct bindings {
	MYSQL_BIND values[BATCH][4];
	int64_t places[BATCH];
};

static void add_job(struct queue *queue, const struct record *record, struct bindings *bindings,
		    int index)
{
	MYSQL_BIND *const values = bindings->values[index];
	const char *state = "due";
	int64_t place = queue->newest;
	uint64_t turn = 0;

	if (record->fate == FATE_DELAYED) {
		state = "delayed";
		place = queue->clocks.queue + delay_us(record);
	} else if (record->fate == FATE_ASIDE) {
		state = "aside";
	} else if (record->fate == FATE_IN_TURN) {
		place = (int64_t)record->after;
		turn = record->id;
	}
	if (record->fate == FATE_READY || record->fate == FATE_IN_TURN)
		scan_rewind(&queue->scan, place);
	link_add(&queue->link, "%s(?,?,?,?,'%s',%" PRIu64 ",%" PRIu32 ",%" PRId32 ")",
		 index ? "," : "", state, turn, record->attempts, record->error);
	bindings->places[index] = place;
	values[0] = number_value(&record->id);
	values[1] = bytes_value(record->handler, strlen(record->handler));
	values[2] = bytes_value(record->payload, record->size);
	values[3] = number_value(&bindings->places[index]);
}

/* Stores as many jobs as one statement can take and `limit` allows, and moves `*next` past them.
 * Returns how many. Those that a lost reply has left in the table stay as they are. */
static int insert_some(struct queue *queue, const struct list **next, const struct list *end,
		       uint64_t limit, struct bindings *bindings)
{
	struct link *const link = &queue->link;
	uint64_t room = link->max_packet - PACKET_OVERHEAD, backlog = queue->backlog.jobs;
	int count = 0;

	if (backlog >= limit)
		return store_fail_at_limit();
	if (record_at(*next)->size > max_payload(link))
		return store_fail(-EMSGSIZE,
				  "MySQL: a payload of %zu bytes does not fit the server's "
				  "max_allowed_packet of %" PRIu64,
				  record_at(*next)->size, link->max_packet);

	queue_next_place(queue);
	link_add(link, "INSERT INTO " JOBS
		       " (id, handler, payload, place, state, turn, attempts, error) VALUES ");
	for (; *next != end && count < BATCH && backlog < limit; *next = (*next)->next) {
		const struct record *const record = record_at(*next);

		if (record->size + JOB_OVERHEAD > room)
			break;
		room -= record->size + JOB_OVERHEAD;
		backlog += record->fate != FATE_ASIDE;
		add_job(queue, record, bindings, count++);
	}
	link_add(link, " ON DUPLICATE KEY UPDATE id = id");

	const int err = link_send_with(link, (MYSQL_BIND *)bindings->values);

	if (err)
		return err;
	queue->backlog.jobs = backlog;
	return count;
}

int queue_append(struct store *store, const struct list *records, uint64_t limit)
{
	struct queue *const queue = queue_of(store);
	struct bindings *const bindings = malloc(sizeof(*bindings));

	if (!bindings)
		return store_fail(-ENOMEM, "out of memory");

	int result = queue_reach(queue), stored = 0;

	if (!result)
		result = prepare(queue, records, limit);
	for (const struct list *next = records->next; result >= 0 && next != records;) {
		result = lease_keep(queue);
		if (result >= 0)
			result = insert_some(queue, &next, records, limit, bindings);
		stored += result > 0 ? result : 0;
	}
	free(bindings);

	/* If this fails it hangs up, which gives up the lock as well. */
	if (limit <= EXACT_LIMIT && queue->link.mysql && link_ask(&queue->link, END_TURN) &&
	    result < 0)
		result = store_last_failure();
	return result >= 0 || stored || result == -ENOBUFS || result == -EMSGSIZE ? stored : result;
}
