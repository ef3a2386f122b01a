/*
 * Claiming. A claim begins with a look, and if that finds nothing, that is all. Otherwise a second
 * request takes the chosen jobs with SKIP LOCKED, and fetches them.
 *
 * Looking from the head of the line each time could be slow without bound. The index keeps deleted
 * jobs for as long as any snapshot in the server is open, and the head may be a million jobs that
 * only other consumers can run. But a job can appear anywhere in the line, as when an application
 * commits late. So there are two cursors:
 *
 *     head ──────── sweep ──────────────── front ──────── end
 *
 * `front` follows the jobs that were taken or passed over. `sweep` goes over the part behind it
 * again and again, and gets a tenth of the time unless it finds work. Mostly that part is empty,
 * and the sweep's first page serves for both.
 */
#include "spill/stores/mysql/look.h"

#define POLL (40 * MILLISECOND)
#define PRODUCER_POLL (250 * MILLISECOND)

#define SWEEP_SHARE 10

static bool is_before(struct key a, struct key b)
{
	if (a.place != b.place)
		return a.place < b.place;
	return a.turn != b.turn ? a.turn < b.turn : a.seq < b.seq;
}

/* Narrows a condition to the jobs that the latest claim took. */
static void add_is_taken(struct queue *queue)
{
	link_add(&queue->link,
		 " AND state = 'claimed' AND owner = %" PRId64 " AND ticket = %" PRId64,
		 queue->me.id, queue->me.ticket);
}

/* Takes those of `me.unsure` that are still due, and returns how many. It needs the consumer's row
 * as last written, so it cannot take effect after undo_lost_claim() has renewed the lease. */
static int take(struct queue *queue, struct list *records)
{
	struct link *const link = &queue->link;
	struct consumer *const me = &queue->me;

	me->ticket++;
	link_add(link,
		 "START TRANSACTION; SELECT COUNT(*) INTO @alive FROM " CONSUMERS
		 " WHERE id = %" PRId64 " AND beat = %" PRId64 " FOR UPDATE;",
		 me->id, me->beat);
	link_add(link, UPDATE_BY_SEQ "@alive AND state = 'due' AND ");
	add_seq_ranges(link, &me->unsure);
	link_add(link,
		 UNLESS_LOCKED_SET "state = 'claimed', owner = %" PRId64 ", ticket = %" PRId64
				   "; COMMIT;",
		 me->id, me->ticket);
	add_records_query(link, &me->unsure);
	add_is_taken(queue);

	const int err = link_send(link);
	const int taken = err ? err : read_records(queue, &me->unsure, records);

	if (taken >= 0)
		me->unsure.count = 0;
	return taken;
}

/* It first reads which jobs the claim got, since an application may hold locks on the others. */
int undo_lost_claim(struct queue *queue)
{
	struct link *const link = &queue->link;
	struct consumer *const me = &queue->me;

	if (!me->unsure.count)
		return 0;
	me->next_renewal = 0;
	queue->scan.must_restart = true;

	int err = lease_renew(queue);

	if (err)
		return err;
	link_add(link, "SELECT seq FROM " JOBS_BY_SEQ " WHERE ");
	add_seq_ranges(link, &me->unsure);
	add_is_taken(queue);
	err = link_send(link);
	if (err)
		return err;

	me->unsure.count = 0;
	for (struct row row; me->unsure.count < BATCH && (row = link_row(link, 0)).values;)
		me->unsure.seqs[me->unsure.count++] = row_number(row, 0);
	if (!me->unsure.count)
		return 0;
	link_add(link, "UPDATE " JOBS_BY_SEQ " SET state = 'due' WHERE ");
	add_seqs(link, &me->unsure);
	add_is_taken(queue);
	err = link_send(link);
	if (!err)
		me->unsure.count = 0;
	return err;
}

/* Tries the page's candidates in turn, until it gets some. Returns how many it has tried. */
static int take_from(struct queue *queue, const struct page *page, struct claim *claim)
{
	struct batch *const batch = &queue->me.unsure;
	unsigned tried = 0;

	while (claim->max && tried < page->count && list_is_empty(&claim->records)) {
		uint64_t bytes = 0;

		do {
			const struct candidate *const candidate = &page->candidates[tried++];

			batch->seqs[batch->count++] = candidate->key.seq;
			bytes += candidate->size;
			queue_has_place(queue, candidate->key.place);
		} while (tried < page->count && batch->count < claim->max && bytes < claim->bytes);

		const int taken = take(queue, &claim->records);

		if (taken < 0)
			return taken;
	}
	return (int)tried;
}

/* Looks from a cursor, takes what it can, and moves the cursor up to the first job that remains. */
static int advance(struct queue *queue, struct cursor *cursor, struct claim *claim,
		   struct page *page)
{
	const int err = look(queue, cursor, claim->max, page);
	const int tried = err ? err : take_from(queue, page, claim);

	if (tried < 0)
		return tried;
	page->remains = (unsigned)tried < page->count;
	cursor->key = page->remains ? page->candidates[tried].key : page->last;
	cursor->key.seq -= page->remains;
	return 0;
}

/* Returns 1 if its page makes a look at the front needless. */
static int sweep(struct queue *queue, struct claim *claim, struct page *page)
{
	struct scan *const scan = &queue->scan;
	const int err = advance(queue, &scan->sweep, claim, page);

	if (err)
		return err;

	const bool has_work = page->remains || !list_is_empty(&claim->records);
	const bool is_done = !is_before(scan->sweep.key, scan->front.key) ||
			     (page->reached_end && !page->remains);

	if (is_done) {
		scan->front = scan->sweep;
		scan->sweep = (struct cursor){.key = FIRST_KEY};
	}
	if (is_done || !has_work)
		scan->next_sweep = begin_rest(&scan->rest_ns, SWEEP_SHARE * page->cost_ns);
	return is_done || has_work;
}

static int find_jobs(struct queue *queue, struct claim *claim, struct page *page)
{
	struct scan *const scan = &queue->scan;

	/* A busy consumer asks for the figures between its batches, and the last ones will do. */
	if (!claim->max && !scan->must_restart && !deadline_passed(scan->long_until)) {
		page->remains = true;
		page->soonest_us = INT64_MAX;
		return 0;
	}
	if (scan->must_restart) {
		scan->sweep = (struct cursor){.key = FIRST_KEY};
		scan->next_sweep = 0;
		scan->must_restart = false;
	}

	int result = deadline_passed(scan->next_sweep) ? sweep(queue, claim, page) : 0;

	if (!result)
		result = advance(queue, &scan->front, claim, page);
	if (result < 0)
		return result;
	scan->long_until =
		page->remains && queue->backlog.jobs >= SMALL_BACKLOG ? deadline_after(POLL) : 0;
	return 0;
}

int queue_claim(struct store *store, struct claim *claim)
{
	struct queue *const queue = queue_of(store);
	struct page page;
	int err = queue_reach(queue);

	if (!err)
		err = undo_lost_claim(queue);
	if (!err)
		err = lease_renew(queue);
	if (!err)
		err = take_over_from_the_dead(queue);
	if (!err)
		err = adopt_scheduled(queue);
	if (!err)
		err = find_jobs(queue, claim, &page);
	if (err)
		return err;

	const bool is_unfinished = queue->scan.must_restart || (!page.remains && !page.reached_end);

	claim->more = is_unfinished || page.remains || page.soonest_us <= 0;
	claim->max_payload = max_payload(&queue->link);
	claim->has_peers = queue->roster.peer_count > 0;
	claim->backlog = queue->backlog.jobs;
	claim->newest = (uint64_t)queue_next_place(queue);
	claim->again_ns = queue->me.id ? POLL : PRODUCER_POLL;
	if (page.soonest_us > 0 && (uint64_t)page.soonest_us < claim->again_ns / MICROSECOND)
		claim->again_ns = (uint64_t)page.soonest_us * MICROSECOND;
	if (is_unfinished && list_is_empty(&claim->records))
		claim->again_ns = 0;
	return 0;
}
