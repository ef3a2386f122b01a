/* The two ways in: straight to the pool if that keeps the order and there is room, or to the store
 * thread.
 */
#include "spill/spill.h"

#include <semaphore.h>
#include <stdio.h>
#include <string.h>

struct waiter {
	sem_t answered;
	int result;
	char words[WORDS_SIZE];
};

static int check_request(const struct ringpool_spill *spill,
			 const struct ringpool_spill_request *request)
{
	if (!spill || (request->size && !request->payload))
		return store_fail(-EINVAL, "spill and payload must not be NULL");
	if (spill_check_name(request->handler))
		return -EINVAL;
	if (request->size > RINGPOOL_SPILL_MAX_PAYLOAD)
		return store_fail(-EMSGSIZE, "the payload has %zu bytes, and may have at most %u",
				  request->size, RINGPOOL_SPILL_MAX_PAYLOAD);
	if (request->delay_ns > RINGPOOL_SPILL_MAX_DELAY)
		return store_fail(-EINVAL, "delay_ns must not exceed a year");
	return 0;
}

static int make_entry(struct ringpool_spill *spill, struct ringpool_spill_request *request,
		      struct entry **entry)
{
	const int err = check_request(spill, request);

	if (err)
		return err;

	const size_t name_len = strlen(request->handler);
	struct entry *const spare = spares_take(&spill->spares, request->size);
	struct record *const record =
		spare ? record_init(spare, request->handler, name_len, request->payload,
				    request->size)
		      : record_create(request->handler, name_len, request->payload, request->size);

	if (!record)
		return store_fail(-ENOMEM, "out of memory");
	record->turn = atomic_fetch_add_explicit(&spill->turns, 1, memory_order_relaxed) + 1;
	record->id = request->id = spill->id_base + record->turn;
	record->delay_ns = request->delay_ns;
	record->fate = request->delay_ns ? FATE_DELAYED : FATE_READY;
	*entry = entry_of(record);
	(*entry)->spill = spill;
	return 0;
}

/* A submitter that waits holds one entry at most, so only the others are limited. */
static int hand_to_thread(struct ringpool_spill *spill, struct entry *entry, bool waits)
{
	const uint64_t bytes = record_cost(&entry->record);
	int err = spill_check(spill, waits);

	if (err)
		return err;
	pthread_mutex_lock(&spill->lock);
	if (spill->drained) {
		err = store_fail(-ESHUTDOWN, "the spill is being closed");
	} else if (!waits && spill->pending_bytes &&
		   spill->pending_bytes + bytes > spill->options.max_pending_bytes) {
		err = store_fail(-EAGAIN,
				 "jobs that await their commit have reached max_pending_bytes");
	} else {
		spill->pending_bytes += bytes;
		spill->bypass = false;
		list_append(&spill->submitted, &entry->record.link);
		spill_notify(spill);
	}
	pthread_mutex_unlock(&spill->lock);
	return err;
}

static int submit(struct ringpool_spill *spill, struct entry *entry, ringpool_spill_done_fn *done,
		  void *arg, bool waits)
{
	if (load_acquire(&spill->bypass) && entry_run_directly(entry))
		return RINGPOOL_SPILL_DIRECT;
	entry->done = done;
	entry->arg = arg;

	const int err = hand_to_thread(spill, entry, waits);

	if (err)
		record_free(&entry->record);
	return err ? err : RINGPOOL_SPILL_PENDING;
}

static int submit_async(struct ringpool_spill *spill, struct ringpool_spill_request *request,
			ringpool_spill_done_fn *done, void *arg)
{
	struct entry *entry = NULL;
	const int err = make_entry(spill, request, &entry);

	return entry ? submit(spill, entry, done, arg, false) : err;
}

static void wake_waiter(int result, void *arg)
{
	struct waiter *const waiter = arg;

	waiter->result = result;
	if (result < 0)
		snprintf(waiter->words, sizeof(waiter->words), "%s", ringpool_spill_last_error());
	sem_post(&waiter->answered);
}

static int submit_and_wait(struct ringpool_spill *spill, struct ringpool_spill_request *request)
{
	struct entry *entry = NULL;
	struct waiter waiter;
	/* Refused in a callback even if it would not wait, or the mistake would show only under
	 * load. */
	int result = ringpool_in_callback() ? spill_check(spill, true)
					    : make_entry(spill, request, &entry);

	if (!entry)
		return result;
	sem_init(&waiter.answered, 0, 0);
	result = submit(spill, entry, wake_waiter, &waiter, true);
	if (result == RINGPOOL_SPILL_PENDING) {
		while (sem_wait(&waiter.answered))
			;
		result = waiter.result < 0 ? store_fail(waiter.result, "%s", waiter.words)
					   : waiter.result;
	}
	sem_destroy(&waiter.answered);
	return result;
}

int ringpool_spill_submit(struct ringpool_spill *spill, const char *handler, const void *payload,
			  size_t size)
{
	struct ringpool_spill_request request = {
		.handler = handler, .payload = payload, .size = size};

	return submit_and_wait(spill, &request);
}

int ringpool_spill_submit_async(struct ringpool_spill *spill, const char *handler,
				const void *payload, size_t size, ringpool_spill_done_fn *done,
				void *arg)
{
	struct ringpool_spill_request request = {
		.handler = handler, .payload = payload, .size = size};

	return done ? submit_async(spill, &request, done, arg)
		    : store_fail(-EINVAL, "done must not be NULL");
}

int ringpool_spill_enqueue(struct ringpool_spill *spill, struct ringpool_spill_request *request,
			   ringpool_spill_done_fn *done, void *arg)
{
	static const uint64_t zeros[ARRAY_SIZE(request->reserved)];

	if (!request)
		return store_fail(-EINVAL, "request must not be NULL");
	request->id = 0;
	if (memcmp(request->reserved, zeros, sizeof(zeros)) != 0)
		return store_fail(-EINVAL, "reserved must be zero");
	return done ? submit_async(spill, request, done, arg) : submit_and_wait(spill, request);
}
