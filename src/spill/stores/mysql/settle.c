/* Giving claimed jobs their fates. A receipt is a job's `seq` and the ticket of its claim. */
#include "spill/stores/mysql/queue.h"

/* A request is sent once its text is this long, which leaves room for the batches still open. */
#define LONG_REQUEST (MAX_REQUEST / 2)

struct settling {
	struct batch done;
	struct batch alike; /* a run of jobs that get the same change as `model` */
	const struct record *model;
	struct batch given_back;
	unsigned count, leaving; /* in this request: jobs, and those that leave the backlog */
};

static bool are_alike(const struct record *a, const struct record *b)
{
	return a->fate == b->fate && a->receipt[1] == b->receipt[1] && a->attempts == b->attempts &&
	       a->crashes == b->crashes && a->error == b->error &&
	       (a->fate != FATE_DELAYED || a->delay_ns == b->delay_ns);
}

static void add_update(struct queue *queue, struct settling *settling)
{
	const struct record *const model = settling->model;
	const bool keeps_place = model->fate == FATE_READY || model->fate == FATE_BEGUN;
	struct link *const link = &queue->link;

	link_add(link,
		 "UPDATE " JOBS_BY_SEQ " SET attempts = %" PRIu32 ", crashes = %" PRIu32
		 ", error = %" PRId32,
		 model->attempts, keeps_place ? model->crashes : 0, model->error);
	if (model->fate == FATE_READY)
		link_add(link, ", state = 'due'");
	else if (model->fate == FATE_DELAYED)
		link_add(link, ", state = 'delayed', turn = 0, place = @now + %" PRId64,
			 delay_us(model));
	else if (model->fate == FATE_ASIDE)
		link_add(link, ", state = 'aside', turn = 0, place = " WALL);
	link_add(link,
		 " WHERE state = 'claimed' AND owner = %" PRId64 " AND ticket = %" PRIu64 " AND ",
		 queue->me.id, model->receipt[1]);
	add_seqs(link, &settling->alike);
	link_add(link, ";");
	settling->alike.count = 0;
}

static void add_record(struct queue *queue, struct settling *settling, const struct record *record)
{
	const int64_t seq = (int64_t)record->receipt[0];

	settling->count++;
	settling->leaving += record->fate == FATE_DONE || record->fate == FATE_ASIDE;
	if (record->fate == FATE_DONE) {
		settling->done.seqs[settling->done.count++] = seq;
		return;
	}
	if (settling->alike.count && !are_alike(settling->model, record))
		add_update(queue, settling);
	if (record->fate == FATE_READY)
		settling->given_back.seqs[settling->given_back.count++] = seq;
	settling->model = record;
	settling->alike.seqs[settling->alike.count++] = seq;
}

static int commit(struct queue *queue, struct settling *settling)
{
	struct link *const link = &queue->link;

	if (settling->alike.count)
		add_update(queue, settling);

	/* After a TRUNCATE, a job that was never claimed may have the `seq` of one that is done. */
	if (settling->done.count) {
		link_add(link, "DELETE " JOBS " FROM " JOBS_BY_SEQ " WHERE ticket <> 0 AND ");
		add_seqs(link, &settling->done);
		link_add(link, ";");
	}
	link_add(link, "COMMIT;");
	if (settling->given_back.count) {
		link_add(link, "SELECT MIN(place) FROM " JOBS_BY_SEQ " WHERE ");
		add_seqs(link, &settling->given_back);
	}

	const int err = link_send(link);
	const struct row first_given_back = link_row(link, 0);

	if (err)
		return err;
	if (row_has(first_given_back, 0))
		scan_rewind(&queue->scan, row_number(first_given_back, 0));
	queue->backlog.jobs = sub_or_zero(queue->backlog.jobs, settling->leaving);
	return 0;
}

int queue_settle(struct store *store, const struct list *records)
{
	struct queue *const queue = queue_of(store);
	struct link *const link = &queue->link;
	const bool delays = has_delays(records);
	int err = queue_reach(queue);

	for (const struct list *next = records->next; !err && next != records;) {
		struct settling settling = {0};

		if (delays)
			link_add(link, TICK "SELECT " QUEUE_CLOCK " INTO @now FROM " META
					    " WHERE id = 1;");
		link_add(link, "START TRANSACTION;");
		for (; next != records && settling.count < BATCH && link->len < LONG_REQUEST;
		     next = next->next)
			add_record(queue, &settling, record_at(next));
		err = commit(queue, &settling);
		if (!err && next != records)
			err = lease_keep(queue);
	}
	return err;
}
