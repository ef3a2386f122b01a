#include "spill/stores/mysql/link.h"

#include "spill/store.h"

#include <mysqld_error.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEADLOCK_TRIES 4

/*
 * Nothing rests on the server's defaults. READ COMMITTED takes no locks on gaps, which would block
 * the applications' inserts. A lock is given up well within a lease. MariaDB would check a row's
 * constraints at each update, so a row that got past them could never be set aside.
 */
#define SESSION                                                                                \
	"SET NAMES utf8mb4;"                                                                   \
	"SET sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', time_zone = '+00:00',"     \
	" autocommit = 1, completion_type = 'NO_CHAIN', sql_auto_is_null = 0,"                 \
	" sql_safe_updates = 0, sql_big_selects = 1, sql_select_limit = 18446744073709551615," \
	" innodb_lock_wait_timeout = 2, lock_wait_timeout = 2"                                 \
	" /*M! , check_constraint_checks = 0 */;"                                              \
	"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;"

static void drop_reply(struct link *link)
{
	while (link->result_count)
		mysql_free_result(link->results[--link->result_count]);
	link->changed = 0;
}

static void drop_statement(struct link *link)
{
	if (link->statement)
		mysql_stmt_close(link->statement);
	free(link->prepared);
	link->statement = NULL;
	link->prepared = NULL;
}

/* The statement goes last, or closing it would write to a server that may not be listening. */
void link_close(struct link *link)
{
	const struct client_call call = client_enter(&link->address);

	drop_reply(link);
	if (link->mysql)
		mysql_close(link->mysql);
	link->mysql = NULL;
	drop_statement(link);
	client_leave(&call);
}

/* Between requests a server has nothing to say, unless it is hanging up. */
bool link_is_up(const struct link *link)
{
	return link->mysql &&
	       poll(&(struct pollfd){.fd = mysql_get_socket(link->mysql), .events = POLLIN}, 1,
		    0) == 0;
}

static int end_call(struct link *link, const struct client_call *call, int err)
{
	client_leave(call);
	link->len = 0;
	link->timed_out = err == -ETIMEDOUT;
	if (err)
		link_close(link);
	return err;
}

int link_connect(struct link *link)
{
	link_close(link);

	const struct client_call call = client_enter(&link->address);
	int err = end_call(link, &call, client_connect(&link->mysql, &link->address));

	if (!err)
		err = link_ask(link, SESSION "SELECT @@max_allowed_packet");
	if (err)
		return err;
	link->max_packet = (uint64_t)row_number(link_row(link, 0), 0);
	if (link->max_packet >= MAX_REQUEST)
		return 0;
	link_close(link);
	return store_fail(-EINVAL, "MySQL: the server's max_allowed_packet is under 128 KiB");
}

void link_add(struct link *link, const char *format, ...)
{
	const char *const queue = link->address.queue;
	char piece[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(piece, sizeof(piece), format, args);
	va_end(args);
	for (const char *next = piece; *next;) {
		const bool is_queue = *next == '$';
		const size_t len = is_queue ? strlen(queue) : strcspn(next, "$");

		if (len > sizeof(link->request) - link->len)
			abort();
		memcpy(link->request + link->len, is_queue ? queue : next, len);
		link->len += len;
		next += is_queue ? 1 : len;
	}
}

/* Returns 0, or the error's number. */
static unsigned exchange(struct link *link)
{
	MYSQL *const mysql = link->mysql;

	drop_reply(link);
	if (mysql_real_query(mysql, link->request, link->len))
		return mysql_errno(mysql);
	do {
		MYSQL_RES *const result = mysql_store_result(mysql);

		if (result && link->result_count < MAX_RESULTS)
			link->results[link->result_count++] = result;
		else if (result)
			mysql_free_result(result);
		else if (mysql_field_count(mysql))
			break;
		else
			link->changed += mysql_affected_rows(mysql);
	} while (mysql_next_result(mysql) == 0);
	return mysql_errno(mysql);
}

int link_send(struct link *link)
{
	const struct client_call call = client_enter(&link->address);
	unsigned code, tries = 0;

	do
		code = exchange(link);
	while (code == ER_LOCK_DEADLOCK && ++tries < DEADLOCK_TRIES);
	return end_call(link, &call, code ? client_fail(code, mysql_error(link->mysql)) : 0);
}

static int statement_fail(MYSQL_STMT *statement)
{
	return client_fail(mysql_stmt_errno(statement), mysql_stmt_error(statement));
}

static int prepare(struct link *link)
{
	if (link->prepared && strlen(link->prepared) == link->len &&
	    memcmp(link->prepared, link->request, link->len) == 0)
		return 0;
	drop_statement(link);
	link->statement = mysql_stmt_init(link->mysql);
	link->prepared = strndup(link->request, link->len);
	if (!link->statement || !link->prepared)
		return store_fail(-ENOMEM, "out of memory");
	if (mysql_stmt_prepare(link->statement, link->request, link->len))
		return statement_fail(link->statement);
	return 0;
}

static int execute(MYSQL_STMT *statement, MYSQL_BIND *values)
{
	unsigned tries = 0;

	if (mysql_stmt_bind_param(statement, values))
		return statement_fail(statement);
	do {
		if (!mysql_stmt_execute(statement))
			return 0;
	} while (mysql_stmt_errno(statement) == ER_LOCK_DEADLOCK && ++tries < DEADLOCK_TRIES);
	return statement_fail(statement);
}

int link_send_with(struct link *link, MYSQL_BIND *values)
{
	const struct client_call call = client_enter(&link->address);

	drop_reply(link);

	const int err = prepare(link);

	return end_call(link, &call, err ? err : execute(link->statement, values));
}

struct row link_row(const struct link *link, unsigned index)
{
	char *const *const values =
		index < link->result_count ? mysql_fetch_row(link->results[index]) : NULL;

	return (struct row){values, values ? mysql_fetch_lengths(link->results[index]) : NULL};
}

int64_t row_number(struct row row, unsigned column)
{
	return row_has(row, column) ? strtoll(row.values[column], NULL, 10) : 0;
}
