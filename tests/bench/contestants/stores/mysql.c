/* What a program would do in MySQL without a spill. Of the setting `store` it takes the port. */
#include "harness.h"
#include "meter.h"
#include "payload.h"

#include <mysql.h>
#include <stdlib.h>
#include <string.h>

/* Each job is only stored: no index but the table's own, no run and no removal. */
static void run_commit_each(void)
{
	static const char create[] = "CREATE TABLE commit_each (seq BIGINT AUTO_INCREMENT "
				     "PRIMARY KEY, payload BLOB) ENGINE = InnoDB";
	static const char sql[] = "INSERT INTO commit_each (payload) VALUES (?)";
	struct payload payload = {0};
	MYSQL_BIND value = {.buffer_type = MYSQL_TYPE_BLOB,
			    .buffer = &payload,
			    .buffer_length = sizeof(payload)};
	const unsigned port = strtoul(strrchr(setting_text("store"), ':') + 1, NULL, 10);
	MYSQL *const db = mysql_init(NULL);

	if (!db)
		fail("out of memory");
	if (!mysql_real_connect(db, "127.0.0.1", "root", NULL, "test", port, NULL, 0) ||
	    mysql_query(db, create))
		fail("%s", mysql_error(db));

	MYSQL_STMT *const insert = mysql_stmt_init(db);

	if (!insert)
		fail("out of memory");
	if (mysql_stmt_prepare(insert, sql, strlen(sql)) || mysql_stmt_bind_param(insert, &value))
		fail("%s", mysql_stmt_error(insert));
	meter_start();
	for (payload.id = 1; payload.id <= job_count; payload.id++) {
		job_begin(payload.id);
		if (mysql_stmt_execute(insert))
			fail("%s", mysql_stmt_error(insert));
		job_end(payload.id);
	}
	meter_stop();
	mysql_stmt_close(insert);
	if (mysql_query(db, "DROP TABLE commit_each"))
		fail("%s", mysql_error(db));
	mysql_close(db);
}

const struct workload workloads[] = {{"commit-each", run_commit_each}, {0}};
