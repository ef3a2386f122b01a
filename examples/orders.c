/*
 * orders: an order and the job that sends its receipt are stored in one MySQL transaction, on the
 * application's own connection. So there is a receipt if and only if there is an order.
 *
 * It makes the table shop_orders, and the tables of a queue named shop.
 */
#include "demo.h"
#include "parse.h"

#include <ringpool/spill.h>

#include <mysql.h>
#include <stdio.h>

#define PATIENCE RINGPOOL_MS(60000)

struct server {
	const char *host, *user, *password, *database;
	unsigned port;
};

/* ---- The application, which could be another process in any language ---- */

static MYSQL *connect_to(const struct server *server)
{
	MYSQL *const db = mysql_init(NULL);
	const unsigned tcp = MYSQL_PROTOCOL_TCP; /* or "localhost" would mean a Unix socket */

	if (!db)
		errx(EXIT_FAILURE, "out of memory");
	if (mysql_options(db, MYSQL_OPT_PROTOCOL, &tcp) ||
	    !mysql_real_connect(db, server->host, server->user, server->password, server->database,
				server->port, NULL, 0))
		errx(EXIT_FAILURE, "cannot connect: %s", mysql_error(db));
	return db;
}

static void execute(MYSQL *db, const char *sql)
{
	if (mysql_query(db, sql))
		errx(EXIT_FAILURE, "%s: %s", sql, mysql_error(db));
}

/* Binds `value` to the statement's ?, so it is never read as SQL. Returns the new row's id. */
static unsigned long long insert(MYSQL *db, const char *sql, const char *value)
{
	MYSQL_STMT *const statement = mysql_stmt_init(db);
	MYSQL_BIND bound = {.buffer_type = MYSQL_TYPE_BLOB,
			    .buffer = (void *)value,
			    .buffer_length = strlen(value)};

	if (!statement)
		errx(EXIT_FAILURE, "out of memory");
	if (mysql_stmt_prepare(statement, sql, strlen(sql)) ||
	    mysql_stmt_bind_param(statement, &bound) || mysql_stmt_execute(statement))
		errx(EXIT_FAILURE, "%s: %s", sql, mysql_stmt_error(statement));

	const unsigned long long id = mysql_stmt_insert_id(statement);

	mysql_stmt_close(statement);
	return id;
}

/* Leaves the transaction open. */
static void begin_order(MYSQL *db, const char *item)
{
	char receipt[128];

	execute(db, "BEGIN");
	snprintf(receipt, sizeof(receipt), "order %llu, %s",
		 insert(db, "INSERT INTO shop_orders (item) VALUES (?)", item), item);
	insert(db, "INSERT INTO shop_jobs (handler, payload) VALUES ('send-receipt', ?)", receipt);
	say("placed %s", receipt);
}

/* ---- The consumer ---- */

static int send_receipt(const struct ringpool_spill_job *job, void *arg)
{
	(void)arg;
	say("  sent the receipt for %.*s\n", (int)job->size, (const char *)job->payload);
	return 0;
}

static void check(int result)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s", ringpool_spill_last_error());
}

static void print_percent_encoded(FILE *out, const char *before, const char *text)
{
	fputs(before, out);
	while (*text)
		fprintf(out, "%%%02x", (unsigned char)*text++);
}

/* Opening the queue makes its tables. */
static struct ringpool_spill *start_consumer(struct ringpool *pool, const struct server *server)
{
	struct ringpool_spill *spill;
	char *address;
	size_t size;
	FILE *const out = open_memstream(&address, &size);

	if (!out)
		errx(EXIT_FAILURE, "out of memory");
	print_percent_encoded(out, "mysql://", server->user);
	print_percent_encoded(out, ":", server->password);
	fprintf(out, strchr(server->host, ':') ? "@[%s]:%u" : "@%s:%u", server->host, server->port);
	print_percent_encoded(out, "/", server->database);
	fputs("/shop", out);
	if (fclose(out))
		errx(EXIT_FAILURE, "out of memory");

	const int opened = ringpool_spill_open(&spill, pool, address, NULL);

	free(address);
	check(opened);
	check(ringpool_spill_register(spill, "send-receipt", send_receipt, NULL));
	check(ringpool_spill_start(spill));
	return spill;
}

/* ---- Three orders ---- */

int main(int argc, char **argv)
{
	const char *const password = getenv("MYSQL_PWD");
	uint64_t port;

	if (argc != 5 || parse_number(argv[2], 1, UINT16_MAX, &port) < 0) {
		fputs("Usage: [MYSQL_PWD=PASSWORD] orders HOST PORT USER DATABASE\n", stderr);
		return 2;
	}
	must_have_output();

	const struct server server = {.host = argv[1],
				      .port = (unsigned)port,
				      .user = argv[3],
				      .password = password ? password : "",
				      .database = argv[4]};
	MYSQL *const slow = connect_to(&server), *const quick = connect_to(&server);
	struct ringpool *const pool = must_create(NULL);
	struct ringpool_spill *const spill = start_consumer(pool, &server);

	execute(quick, "CREATE TABLE IF NOT EXISTS shop_orders"
		       " (id SERIAL PRIMARY KEY, item VARCHAR(64) NOT NULL) ENGINE=InnoDB");

	begin_order(slow, "a lamp");
	say(", and left it open\n");

	begin_order(quick, "a piano");
	say(", and rolled it back\n");
	execute(quick, "ROLLBACK");

	begin_order(quick, "a cook's knife");
	say(", and committed it\n");
	execute(quick, "COMMIT");
	check(ringpool_spill_wait_empty(spill, PATIENCE));

	/* Its job is older than one that has run already, and is found all the same. */
	say("committed the lamp\n");
	execute(slow, "COMMIT");
	check(ringpool_spill_wait_empty(spill, PATIENCE));

	check(ringpool_spill_close(spill, PATIENCE));
	finish(pool);
	mysql_close(slow);
	mysql_close(quick);
	return EXIT_SUCCESS;
}
