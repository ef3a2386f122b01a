/*
 * Counting jobs. A count takes as long as there are jobs, but a stored counter would be a row that
 * every application's transaction has to lock. So a small backlog is counted each time, a larger
 * one now and then, and the largest is left to the optimizer's estimate.
 */
#include "spill/stores/mysql/queue.h"

#include <string.h>

#define IN_BACKLOG "state IN ('claimed', 'due', 'delayed', 'scheduled')"

#define EXACT_BACKLOG 200000

/* Counting a large backlog gets one part in this many of the time. */
#define LARGE_SHARE 50

/* A small one is slow to count while an old snapshot keeps the deleted jobs in the index. */
#define SLOW_COUNT (5 * MILLISECOND)
#define SLOW_SHARE 10

void backlog_add_query(struct link *link, uint64_t limit)
{
	link_add(link,
		 "SELECT COUNT(*) FROM (SELECT 1 FROM " JOBS_IN_LINE " WHERE " IN_BACKLOG
		 " LIMIT %" PRIu64 ") few;",
		 limit);
}

/* Only a count may say that there are no jobs. */
bool backlog_is_stale(const struct backlog *backlog)
{
	return !backlog->jobs || deadline_passed(backlog->next_count);
}

static int64_t estimate(struct link *link, const char *condition)
{
	const int err = link_ask(
		link, "EXPLAIN FORMAT = TRADITIONAL SELECT 1 FROM " JOBS_IN_LINE " WHERE %s",
		condition);

	if (err || !link->result_count)
		return err;
	for (unsigned column = 0; column < mysql_num_fields(link->results[0]); column++)
		if (strcmp(mysql_fetch_field_direct(link->results[0], column)->name, "rows") == 0)
			return row_number(link_row(link, 0), column);
	return 0;
}

/* An estimate includes deleted jobs, and rests on statistics that may be old. So a high one stands
 * only if there are many jobs, and a low one is no licence to count without end. */
int64_t count_jobs(struct link *link, const char *condition, int64_t exact_up_to)
{
	const int64_t guess = estimate(link, condition);

	if (guess < 0)
		return guess;

	const int64_t many = guess > exact_up_to ? SMALL_BACKLOG : exact_up_to;
	int err = link_ask(link, "SELECT 1 FROM " JOBS_IN_LINE " WHERE %s LIMIT %" PRId64 ", 1",
			   condition, many);

	if (link_row(link, 0).values)
		return max_i64(guess, many);
	if (!err)
		err = link_ask(link, "SELECT COUNT(*) FROM " JOBS_IN_LINE " WHERE %s", condition);
	return err ? err : row_number(link_row(link, 0), 0);
}

int backlog_update(struct queue *queue, uint64_t counted, uint64_t cost_ns)
{
	const uint64_t began = clock_now();
	uint64_t rest = cost_ns > SLOW_COUNT ? SLOW_SHARE * cost_ns : 0;

	if (counted >= SMALL_BACKLOG) {
		const int64_t jobs = count_jobs(&queue->link, IN_BACKLOG, EXACT_BACKLOG);

		if (jobs < 0)
			return (int)jobs;
		counted = (uint64_t)jobs;
		rest += LARGE_SHARE * (clock_now() - began);
	}
	queue->backlog.jobs = counted;
	queue->backlog.next_count = begin_rest(&queue->backlog.rest_ns, rest);
	return 0;
}
