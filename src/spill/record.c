#include "spill/spill.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

const char *const state_names[JOB_STATES] = {
	[JOB_DUE] = "due",
	[JOB_CLAIMED] = "claimed",
	[JOB_DELAYED] = "delayed",
	[JOB_ASIDE] = "set_aside",
};

uint64_t record_id_base(void)
{
	uint64_t id = clock_read(CLOCK_REALTIME);

	(void)!getrandom(&id, sizeof(id), 0);
	return id >> 2;
}

struct record *record_init(struct entry *entry, const char *handler, size_t handler_len,
			   const void *payload, size_t size)
{
	entry->record = (struct record){.size = size, .payload = entry->payload};
	memcpy(entry->record.handler, handler, min_u64(handler_len, RINGPOOL_SPILL_MAX_NAME));
	if (size)
		memcpy(entry->payload, payload, size);
	return &entry->record;
}

struct record *record_create(const char *handler, size_t handler_len, const void *payload,
			     size_t size)
{
	struct entry *const entry = malloc(sizeof(*entry) + size);

	if (!entry)
		return NULL;
	*entry = (struct entry){.capacity = (uint32_t)size};
	return record_init(entry, handler, handler_len, payload, size);
}

void record_free(struct record *record)
{
	free(entry_of(record));
}

void records_free(struct list *records)
{
	list_for_each (link, records)
		record_free(record_of(link));
	list_init(records);
}

struct ringpool_spill_job record_view(const struct record *record)
{
	return (struct ringpool_spill_job){
		.id = record->id,
		.handler = record->handler,
		.payload = record->payload,
		.size = record->size,
		.attempt = record->attempts,
		.error = record->error,
	};
}
