#include "spill/stores/mysql/look.h"

/* Rows in a page, while there are jobs to pass over. */
#define LONG_PAGE (4 * BATCH)

enum result {
	PAGE,
	FIGURES,
	ROSTER,
};

enum column {
	SIZE = 3, /* after the key */
	HANDLER,
};

/* A page has spare jobs, in case the other consumers are after the same ones. */
static unsigned page_limit(const struct queue *queue, const struct cursor *from, unsigned wanted)
{
	if (from->passes_others)
		return LONG_PAGE;
	return (unsigned)min_u64(wanted * (queue->roster.peer_count + 1) + 1, BATCH);
}

static void read_candidates(struct queue *queue, struct cursor *from, unsigned limit,
			    struct page *page)
{
	unsigned rows = 0;

	page->count = 0;
	page->last = from->key;
	for (struct row row; page->count < BATCH && (row = link_row(&queue->link, PAGE)).values;
	     rows++) {
		struct name name;

		page->last = row_key(row);
		if (!read_name(&name, row, HANDLER) || !roster_leaves(&queue->roster, &name))
			page->candidates[page->count++] =
				(struct candidate){page->last, (uint64_t)row_number(row, SIZE)};
	}
	page->reached_end = rows < limit && page->count < BATCH;
	from->passes_others = page->count < rows;
}

static void add_first_place(struct link *link, const char *state)
{
	link_add(link,
		 ", (SELECT place FROM " JOBS_IN_LINE " WHERE state = '%s' ORDER BY place LIMIT 1)",
		 state);
}

static int64_t first_place(struct row figures, unsigned index)
{
	const unsigned column = META_COLUMN_COUNT + index;

	return row_has(figures, column) ? max_i64(row_number(figures, column), 0) : INT64_MAX;
}

/* The consumers are read after the jobs, so that none is missed that was there to run them. */
static int read_page(struct queue *queue, struct cursor *from, unsigned wanted, struct page *page)
{
	struct link *const link = &queue->link;
	const unsigned limit = page_limit(queue, from, wanted);
	const bool counts = backlog_is_stale(&queue->backlog);
	const uint64_t began = clock_now();

	link_add(link, "SELECT place, turn, seq, size, handler FROM " JOBS_IN_LINE
		       " WHERE state = 'due' AND ");
	add_after(link, from->key);
	link_add(link, LINE_ORDER " LIMIT %u; SELECT " META_COLUMNS, limit);
	add_first_place(link, "delayed");
	add_first_place(link, "scheduled");
	link_add(link, " FROM " META " WHERE id = 1;");
	if (queue->me.id)
		roster_add_query(queue);
	if (counts)
		backlog_add_query(link, SMALL_BACKLOG);

	int err = link_send(link);
	const struct row figures = link_row(link, FIGURES);

	if (!err)
		err = tables_read_meta(queue, figures);
	if (!err && queue->me.id)
		err = roster_read(queue, ROSTER);
	if (err)
		return err;

	page->cost_ns = clock_now() - began;
	page->first_delayed = first_place(figures, 0);
	page->first_scheduled = first_place(figures, 1);
	page->soonest_us = min_i64(page->first_delayed - queue->clocks.queue,
				   page->first_scheduled - queue->clocks.wall);
	queue->scan.saw_scheduled = page->first_scheduled != INT64_MAX;
	read_candidates(queue, from, limit, page);
	if (!counts)
		return 0;

	const struct row count = link_row(link, link->result_count - 1);

	return backlog_update(queue, (uint64_t)row_number(count, 0), page->cost_ns);
}

/* A job joins the line at the time when it became due. */
static void add_promotion(struct queue *queue, const char *state, int64_t first, int64_t now,
			  int64_t skew)
{
	if (first > now)
		return;
	link_add(&queue->link, UPDATE_IN_LINE "state = '%s' AND place <= %" PRId64 LINE_ORDER,
		 state, now);
	link_add(&queue->link,
		 UNLESS_LOCKED_SET "state = 'due', place = GREATEST(place - %" PRId64 ", 0);",
		 skew);
	scan_rewind(&queue->scan, first - skew);
}

int look(struct queue *queue, struct cursor *from, unsigned wanted, struct page *page)
{
	const struct clocks *const clocks = &queue->clocks;
	int err = read_page(queue, from, wanted, page);

	if (err || !wanted || page->soonest_us > 0)
		return err;
	add_promotion(queue, "delayed", page->first_delayed, clocks->queue, clocks->skew);
	add_promotion(queue, "scheduled", page->first_scheduled, clocks->wall, 0);
	err = link_send(&queue->link);
	return err ? err : read_page(queue, from, wanted, page);
}

/* If the wall clock has stepped back since an INSERT, its delay starts again. */
int adopt_scheduled(struct queue *queue)
{
	if (!queue->roster.is_stale || !queue->scan.saw_scheduled)
		return 0;
	link_add(&queue->link, "SELECT skew INTO @skew FROM " META " WHERE id = 1;");
	link_add(&queue->link, UPDATE_IN_LINE "state = 'scheduled'" LINE_ORDER UNLESS_LOCKED_SET);
	return link_ask(&queue->link, "state = 'delayed', place = LEAST(place, " WALL
				      " + delay_ms * 1000) + @skew");
}
