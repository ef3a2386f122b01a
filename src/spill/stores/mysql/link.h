/*
 * A connection, and the requests that go over it.
 *
 * A request is one or more statements, put together with link_add() and sent in one round trip. No
 * transaction outlasts its request, so a process that is stopped or cut off holds no row's lock.
 * The text has only constants and numbers. Names and payloads go beside it, as bound values.
 */
#pragma once

#include "spill/stores/mysql/client.h"

/* The batches' sizes keep every request's text under this. */
#define MAX_REQUEST (128U << 10)

#define MAX_RESULTS 4

struct link {
	struct mysql_address address;
	MYSQL *mysql;        /* NULL while it is down */
	uint64_t max_packet; /* the server's max_allowed_packet */
	bool timed_out;      /* the last failure was that the server gave no answer */

	/* The last reply, until the next request is sent. */
	MYSQL_RES *results[MAX_RESULTS]; /* one for each SELECT */
	unsigned result_count;
	uint64_t changed; /* rows */

	/* The last statement with bound values, and its text. Preparing one takes a round trip, and
	 * nearly half as long as running it. */
	MYSQL_STMT *statement;
	char *prepared;

	size_t len;
	char request[MAX_REQUEST];
};

/* The calls that return an int fail as a store does, and then hang up. That ends what the server
 * has left half done, and the host's name may lead to a better server by the next time. */

bool link_is_up(const struct link *link) SYMBOL(mysql_link_is_up);
int link_connect(struct link *link) SYMBOL(mysql_link_connect);
void link_close(struct link *link) SYMBOL(mysql_link_close);

/* Adds to the request. Each $ becomes the queue's name. */
__attribute__((format(printf, 2, 3))) void link_add(struct link *link, const char *format, ...)
	SYMBOL(mysql_link_add);

/* Sends the request, and again after a deadlock. */
int link_send(struct link *link) SYMBOL(mysql_link_send);

/* The same for a single statement, which has one of `values` for each of its question marks. */
int link_send_with(struct link *link, MYSQL_BIND *values) SYMBOL(mysql_link_send_with);

/* Adds the last of a request, and sends it. */
#define link_ask(link, ...) (link_add(link, __VA_ARGS__), link_send(link))

static inline MYSQL_BIND bytes_value(const void *bytes, size_t size)
{
	return (MYSQL_BIND){
		.buffer_type = MYSQL_TYPE_LONG_BLOB,
		.buffer = (void *)(size ? bytes : ""),
		.buffer_length = size,
	};
}

static inline MYSQL_BIND number_value(const void *int64)
{
	return (MYSQL_BIND){.buffer_type = MYSQL_TYPE_LONGLONG, .buffer = (void *)int64};
}

struct row {
	char *const *values; /* NULL after the last row */
	const unsigned long *sizes;
};

/* The next row of the reply's result number `index`. */
struct row link_row(const struct link *link, unsigned index) SYMBOL(mysql_link_row);

/* Whether there is such a row, and the column is not NULL. */
static inline bool row_has(struct row row, unsigned column)
{
	return row.values && row.values[column];
}

/* 0 unless row_has() it. */
int64_t row_number(struct row row, unsigned column) SYMBOL(mysql_row_number);
