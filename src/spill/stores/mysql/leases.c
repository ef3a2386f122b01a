/*
 * Who is alive. Each consumer has a row with its handlers, and renews the lease in it.
 *
 * An expired lease alone proves nothing: the server may have been down, or its clock may have
 * stepped forward. So a consumer is dead only once another has also watched its row stand still
 * for several renewals' time, on a monotonic clock and without a break in the watch.
 */
#include "spill/stores/mysql/queue.h"

#include <stdlib.h>
#include <string.h>

#define LEASE (4 * SECOND)
#define RENEWAL (LEASE / 8)
#define WATCH (LEASE / 2)

/* The server may run a request from a lost connection late, so `beat` only ever rises. */
static int write_lease(struct queue *queue)
{
	struct consumer *const me = &queue->me;
	char *const names = malloc(me->handler_count * sizeof(struct name) + 1);
	char *end = names;

	if (!names)
		return store_fail(-ENOMEM, "out of memory");
	for (size_t i = 0; i < me->handler_count; i++)
		end = stpcpy(end, me->handlers[i].name) + 1;

	MYSQL_BIND value = bytes_value(names, (size_t)(end - names));

	me->beat++;
	link_add(&queue->link,
		 "INSERT INTO " CONSUMERS " (id, beat, expires, handlers) VALUES (%" PRId64
		 ", %" PRId64 ", @expires, ?)"
		 " ON DUPLICATE KEY UPDATE beat = GREATEST(beat, %" PRId64 "), expires = @expires",
		 me->id, me->beat, me->beat);

	const int err = link_send_with(&queue->link, &value);

	free(names);
	return err;
}

int lease_renew(struct queue *queue)
{
	const uint64_t now = clock_now();

	if (!queue->me.id || now < queue->me.next_renewal)
		return 0;

	int err = link_ask(&queue->link,
			   TICK "SET @expires = %" PRIu64 " + COALESCE((SELECT " QUEUE_CLOCK
				" FROM " META " WHERE id = 1), " WALL ")",
			   LEASE / MICROSECOND);

	if (!err)
		err = write_lease(queue);
	if (err)
		return err;
	queue->me.next_renewal = now + RENEWAL;
	queue->roster.is_stale = true;
	return 0;
}

enum column {
	ID,
	BEAT,
	EXPIRES,
	HANDLERS,
};

void roster_add_query(struct queue *queue)
{
	link_add(&queue->link, "SELECT id, beat, expires, handlers FROM " CONSUMERS);
	if (!queue->roster.is_stale)
		link_add(&queue->link, " WHERE (SELECT BIT_XOR(id) FROM " CONSUMERS ") <> %" PRId64,
			 queue->roster.digest);
	link_add(&queue->link, " ORDER BY id;");
}

/* A name comes first in both a `struct name` and a `struct handler`. */
static int compare_names(const void *a, const void *b)
{
	return strcmp(a, b);
}

static int compare_peers(const void *a, const void *b)
{
	const struct peer *const left = a, *const right = b;

	return (left->id > right->id) - (left->id < right->id);
}

static const void *search(const void *key, const void *array, size_t count, size_t size,
			  int (*compare)(const void *, const void *))
{
	return count ? bsearch(key, array, count, size, compare) : NULL;
}

bool roster_leaves(const struct roster *roster, const struct name *name)
{
	return search(name, roster->names, roster->name_count, sizeof(*name), compare_names);
}

/* Adds those of a peer's handlers that this consumer lacks. False if memory has run out. */
static bool add_names(struct roster *roster, const struct consumer *me, struct row row)
{
	for (size_t at = 0; at < row.sizes[HANDLERS];) {
		const char *const text = row.values[HANDLERS] + at;
		const size_t len = strlen(text); /* libmariadb ends every value with a NUL */

		at += len + 1;
		if (len >= sizeof(struct name) || search(text, me->handlers, me->handler_count,
							 sizeof(*me->handlers), compare_names))
			continue;

		/* The array doubles each time that its count is a power of two. */
		if (!(roster->name_count & (roster->name_count - 1))) {
			struct name *const names = reallocarray(
				roster->names, 2 * roster->name_count + 1, sizeof(*names));

			if (!names)
				return false;
			roster->names = names;
		}
		memcpy(roster->names[roster->name_count++].text, text, len + 1);
	}
	return true;
}

static struct peer judge(const struct queue *queue, const struct roster *fresh, struct row row)
{
	const struct roster *const old = &queue->roster;
	const uint64_t now = fresh->read_at;
	struct peer peer = {row_number(row, ID), row_number(row, BEAT), now, false};
	const struct peer *const before =
		search(&peer, old->peers, old->peer_count, sizeof(peer), compare_peers);

	if (before && before->beat == peer.beat)
		peer.still_since = before->still_since;
	peer.is_dead = row_number(row, EXPIRES) <= queue->clocks.queue &&
		       now - peer.still_since >= WATCH && now >= fresh->grace_until;
	return peer;
}

void roster_free(const struct roster *roster)
{
	free(roster->peers);
	free(roster->names);
}

int roster_read(struct queue *queue, unsigned result)
{
	struct roster *const old = &queue->roster;
	struct roster fresh = {.read_at = clock_now(), .grace_until = old->grace_until};
	struct row row = link_row(&queue->link, result);

	if (!row.values)
		return 0;

	/* If this consumer was cut off, the others may have been too, and get time to come back. */
	if (old->read_at && fresh.read_at - old->read_at > WATCH)
		fresh.grace_until = fresh.read_at + LEASE;

	fresh.peers = calloc(mysql_num_rows(queue->link.results[result]), sizeof(*fresh.peers));
	for (; row.values; row = link_row(&queue->link, result)) {
		fresh.digest ^= row_number(row, ID);
		if (row_number(row, ID) == queue->me.id)
			continue;
		if (!fresh.peers || !add_names(&fresh, &queue->me, row)) {
			roster_free(&fresh);
			return store_fail(-ENOMEM, "out of memory");
		}
		fresh.peers[fresh.peer_count++] = judge(queue, &fresh, row);
	}
	if (fresh.name_count)
		qsort(fresh.names, fresh.name_count, sizeof(*fresh.names), compare_names);

	/* One that has gone may have given jobs back, and those left for it are now nobody's. */
	if (fresh.digest != old->digest)
		queue->scan.must_restart = true;
	roster_free(old);
	*old = fresh;
	return 0;
}

/*
 * Makes a batch of a consumer's jobs due, and deletes its row once it has none. It does nothing if
 * the consumer has renewed its lease since `beat`. A claim locks that row too, so no job is ever
 * claimed by a consumer that has none. Returns 1 if it changed anything.
 */
static int dismiss(struct queue *queue, int64_t id, int64_t beat)
{
	struct link *const link = &queue->link;

	link_add(link,
		 "START TRANSACTION; SELECT COUNT(*) INTO @still FROM " CONSUMERS
		 " WHERE id = %" PRId64 " AND beat <= %" PRId64 " FOR UPDATE;",
		 id, beat);
	link_add(link,
		 UPDATE_IN_LINE
		 "@still AND state = 'claimed' AND owner = %" PRId64 UNLESS_LOCKED_SET
		 "state = 'due', place = IF(place < 0, place, place - %" PRId64 ");",
		 id, RECOVERED);
	link_add(link,
		 "SELECT EXISTS (SELECT 1 FROM " JOBS_IN_LINE
		 " WHERE state = 'claimed' AND owner = %" PRId64 ") INTO @holds;",
		 id);

	const int err = link_ask(link,
				 "DELETE FROM " CONSUMERS " WHERE id = %" PRId64
				 " AND @still AND NOT @holds; COMMIT",
				 id);

	/* Each SELECT ... INTO counts as one row. */
	return err ? err : link->changed > 2;
}

int take_over_from_the_dead(struct queue *queue)
{
	struct roster *const roster = &queue->roster;

	for (size_t i = 0; i < roster->peer_count; i++) {
		struct peer *const peer = &roster->peers[i];
		const int changed = peer->is_dead ? dismiss(queue, peer->id, peer->beat) : 0;

		if (changed < 0)
			return changed;
		peer->is_dead = changed;
		if (changed)
			queue->scan.must_restart = true;
	}
	return 0;
}

int lease_withdraw(struct queue *queue)
{
	int changed;

	do
		changed = dismiss(queue, queue->me.id, queue->me.beat);
	while (changed > 0);
	return changed;
}
