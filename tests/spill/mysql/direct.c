/* Calling the store without a spill, so that a test decides what happens when. */
#include "use.h"

#include <stdio.h>

struct store *store_opened(unsigned flags)
{
	struct store *opened;

	if (store_open(&opened, store, flags) != 0)
		fail_at(__FILE__, __LINE__, "open failed: %s", ringpool_spill_last_error());
	return opened;
}

struct store *consumer_of(const char *handler)
{
	static struct handler handlers[8];
	static int count;
	struct store *const consumer = store_opened(0);

	require(count < LENGTH(handlers));
	(void)snprintf(handlers[count].name, sizeof(handlers->name), "%s", handler);
	require_eq(consumer->ops->start(consumer, &handlers[count++], 1), 0);
	claim_count(consumer, 0);
	return consumer;
}

struct record *numbered_record(int number, enum fate fate)
{
	struct record *const record = record_create("note", 4, &number, sizeof(number));

	require(record);
	record->id = (UINT64_C(1) << 60) + (uint64_t)number;
	record->fate = fate;
	return record;
}

int append_number(struct store *to, int number)
{
	struct list records;

	list_init(&records);
	list_append(&records, &numbered_record(number, FATE_READY)->link);

	const int result = to->ops->append(to, &records, INT64_MAX);

	records_free(&records);
	return result;
}

struct claim claim_into(struct store *from, unsigned max, struct list *records)
{
	struct claim claim = {.max = max, .bytes = 1 << 20, .wake_fd = -1};

	list_init(&claim.records);
	if (from->ops->claim(from, &claim) != 0)
		fail_at(__FILE__, __LINE__, "claim failed: %s", ringpool_spill_last_error());
	list_splice(records, &claim.records);
	return claim;
}

int count_records(const struct list *records)
{
	int count = 0;

	for (const struct list *link = records->next; link != records; link = link->next)
		count++;
	return count;
}

int claim_count(struct store *from, unsigned max)
{
	struct list records;

	list_init(&records);
	claim_into(from, max, &records);

	const int count = count_records(&records);

	records_free(&records);
	return count;
}

int settle_all(struct store *in, struct list *records, enum fate fate)
{
	list_for_each (link, records)
		record_of(link)->fate = fate;

	const int err = in->ops->settle(in, records);

	if (!err)
		records_free(records);
	return err;
}
