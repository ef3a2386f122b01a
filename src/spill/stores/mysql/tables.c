/*
 * A queue's tables. Making one is atomic but making three is not, so each has a comment that marks
 * it as ours, and whoever finds some missing makes the rest.
 */
#include "spill/stores/mysql/queue.h"

#include <string.h>

#define MARK "ringpool-spill"

enum table {
	TABLE_META,
	TABLE_CONSUMERS,
	TABLE_JOBS,
	TABLES
};

static const struct definition {
	const char *suffix, *columns;
} definitions[TABLES] = {
	/* One row, with the format and the queue's clock. */
	[TABLE_META] = {"meta", "id TINYINT NOT NULL PRIMARY KEY,"
				"format INT NOT NULL,"
				"skew BIGINT NOT NULL DEFAULT 0,"
				"latest BIGINT NOT NULL DEFAULT 0"},

	/* `expires` is on the queue's clock. Each of the `handlers` ends with a NUL. */
	[TABLE_CONSUMERS] = {"consumers", "id BIGINT NOT NULL PRIMARY KEY,"
					  "beat BIGINT NOT NULL,"
					  "expires BIGINT NOT NULL,"
					  "handlers LONGBLOB NOT NULL"},

	/*
	 * A job without an `id` is an application's, and goes by its `seq`. `handler` is wider than
	 * a name, or a lax sql_mode would cut a long one to fit. `size` spares reading the payload.
	 * `turn` orders the direct jobs that share a place. `owner` and `ticket` name the last
	 * claim.
	 */
	[TABLE_JOBS] = {"jobs",
			"seq BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,"
			"id BIGINT,"
			"handler VARBINARY(255) NOT NULL,"
			"payload LONGBLOB NOT NULL,"
			"delay_ms BIGINT NOT NULL DEFAULT 0,"
			"size INT UNSIGNED AS (LENGTH(payload)) STORED,"
			"state ENUM('claimed', 'due', 'delayed', 'scheduled', 'aside') NOT NULL"
			" DEFAULT (IF(delay_ms > 0, 'scheduled', 'due')),"
			"place BIGINT NOT NULL DEFAULT (" WALL " + delay_ms * 1000),"
			"turn BIGINT NOT NULL DEFAULT 0,"
			"owner BIGINT NOT NULL DEFAULT 0,"
			"ticket BIGINT NOT NULL DEFAULT 0,"
			"attempts INT UNSIGNED NOT NULL DEFAULT 0,"
			"crashes INT UNSIGNED NOT NULL DEFAULT 0,"
			"error INT NOT NULL DEFAULT 0,"
			"UNIQUE KEY id (id),"
			"KEY line (state, place, turn),"
			"CONSTRAINT `$_name_limit`"
			" CHECK (LENGTH(handler) BETWEEN 1 AND 63 AND INSTR(handler, x'00') = 0),"
			"CONSTRAINT `$_payload_limit` CHECK (LENGTH(payload) <= 16777216),"
			"CONSTRAINT `$_delay_limit` CHECK (delay_ms BETWEEN 0 AND 31536000000),"
			"CONSTRAINT `$_id_limit` CHECK (id > 0)"},
};

static int check_format(const struct queue *queue, int64_t format)
{
	if (format > FORMAT)
		return store_fail(-EPROTONOSUPPORT,
				  "MySQL: the queue %s has format %" PRId64 ", newer than %d",
				  queue->link.address.queue, format, FORMAT);
	if (format < 1)
		return store_fail(-EPROTO, "MySQL: %s_meta is not that of a ringpool store",
				  queue->link.address.queue);
	return 0;
}

int tables_read_meta(struct queue *queue, struct row row)
{
	const int err = row.values ? check_format(queue, row_number(row, 0))
				   : store_fail(-ENOENT, "MySQL: the row of %s_meta has gone",
						queue->link.address.queue);

	queue->clocks = (struct clocks){row_number(row, 1), row_number(row, 2), row_number(row, 3)};
	if (err)
		link_close(&queue->link);
	return err;
}

/* What exists of a queue. */
struct survey {
	bool has[TABLES];
	bool has_format;
};

/* Returns 1 if the queue is whole, and 0 if it is ours to complete. */
static int take_survey(struct queue *queue, struct survey *survey)
{
	struct link *const link = &queue->link;
	const char *foreign = NULL;
	bool is_whole = true;

	for (enum table table = 0; table < TABLES; table++)
		link_add(link,
			 "SELECT table_comment = '" MARK "' AND engine = 'InnoDB'"
			 " FROM information_schema.tables"
			 " WHERE table_schema = DATABASE() AND table_name = '$_%s';",
			 definitions[table].suffix);

	int err = link_send(link);

	*survey = (struct survey){0};
	for (enum table table = 0; !err && table < TABLES; table++) {
		const struct row row = link_row(link, table);

		survey->has[table] = row_number(row, 0);
		is_whole &= survey->has[table];
		if (row.values && !survey->has[table])
			foreign = definitions[table].suffix;
	}

	/* The format comes first, since a newer one may have other tables. */
	if (!err && survey->has[TABLE_META])
		err = link_ask(link, "SELECT format FROM " META " WHERE id = 1");
	if (!err && survey->has[TABLE_META]) {
		const struct row row = link_row(link, 0);

		survey->has_format = row.values;
		err = row.values ? check_format(queue, row_number(row, 0)) : 0;
	}
	if (!err && foreign)
		err = store_fail(-EPROTO, "MySQL: the table %s_%s is not that of a ringpool store",
				 link->address.queue, foreign);
	return err ? err : is_whole && survey->has_format;
}

static int make_missing(struct link *link, const struct survey *survey)
{
	int err = 0;

	for (enum table table = 0; !err && table < TABLES; table++) {
		if (!survey->has[table])
			link_add(link,
				 "CREATE TABLE IF NOT EXISTS `$_%s` (%s)"
				 " ENGINE = InnoDB ROW_FORMAT = DYNAMIC COMMENT = '" MARK "';",
				 definitions[table].suffix, definitions[table].columns);
		if (table == TABLE_META && !survey->has_format)
			link_add(link, "INSERT IGNORE INTO " META " (id, format) VALUES (1, %d)",
				 FORMAT);
		if (link->len)
			err = link_send(link);
	}
	return err;
}

int tables_open(struct queue *queue)
{
	struct survey survey;
	int found = take_survey(queue, &survey);

	if (found == 0 && !(queue->flags & STORE_EXISTING)) {
		found = make_missing(&queue->link, &survey);
		if (found == 0)
			found = take_survey(queue, &survey);
	}
	if (found == 0)
		return store_fail(-ENOENT, "MySQL: there is no queue %s in that database",
				  queue->link.address.queue);
	return found < 0 ? found : 0;
}
