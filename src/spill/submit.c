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

static int make_entry(struct ringpool_spill *spill, const char *handler, const void *payload,
		      size_t size, struct entry **entry)
{
	if (!spill || (size && !payload))
		return store_fail(-EINVAL, "spill and payload must not be NULL");
	if (spill_check_name(handler))
		return -EINVAL;
	if (size > RINGPOOL_SPILL_MAX_PAYLOAD)
		return store_fail(-EMSGSIZE, "the payload has %zu bytes, and may have at most %u",
				  size, RINGPOOL_SPILL_MAX_PAYLOAD);

	struct entry *const spare = spares_take(&spill->spares, size);
	struct record *const record =
		spare ? record_init(spare, handler, strlen(handler), payload, size)
		      : record_create(handler, strlen(handler), payload, size);

	if (!record)
		return store_fail(-ENOMEM, "out of memory");
	record->turn = atomic_fetch_add_explicit(&spill->turns, 1, memory_order_relaxed) + 1;
	record->id = spill->id_base + record->turn;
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

int ringpool_spill_submit_async(struct ringpool_spill *spill, const char *handler,
				const void *payload, size_t size, ringpool_spill_done_fn *done,
				void *arg)
{
	struct entry *entry = NULL;
	const int err = done ? make_entry(spill, handler, payload, size, &entry)
			     : store_fail(-EINVAL, "done must not be NULL");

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

int ringpool_spill_submit(struct ringpool_spill *spill, const char *handler, const void *payload,
			  size_t size)
{
	struct entry *entry = NULL;
	struct waiter waiter;
	/* Refused in a callback even if it would not wait, or the mistake would show only under
	 * load. */
	int result = ringpool_in_callback() ? spill_check(spill, true)
					    : make_entry(spill, handler, payload, size, &entry);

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
