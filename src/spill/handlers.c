/* Handlers: their names, running one in the pool, and what its result means for the job. */
#include "spill/spill.h"

#include <stdlib.h>
#include <string.h>

static _Thread_local const struct ringpool_spill *handling;

int spill_check_name(const char *name)
{
	if (name && *name && strnlen(name, RINGPOOL_SPILL_MAX_NAME + 1) <= RINGPOOL_SPILL_MAX_NAME)
		return 0;
	return store_fail(-EINVAL, "a handler's name must have from 1 to %d bytes",
			  RINGPOOL_SPILL_MAX_NAME);
}

/* A handler begins with its name. */
static int compare_names(const void *a, const void *b)
{
	return strcmp(a, b);
}

const struct handler *spill_find_handler(const struct ringpool_spill *spill, const char *name)
{
	if (!spill->handlers)
		return NULL;
	return bsearch(name, spill->handlers, spill->handler_count, sizeof(struct handler),
		       compare_names);
}

static int add_handler(struct ringpool_spill *spill, const char *name,
		       ringpool_spill_handler_fn *fn, void *arg)
{
	if (spill->started)
		return store_fail(-EBUSY, "handlers must be registered before the spill starts");
	if (spill_find_handler(spill, name))
		return store_fail(-EEXIST, "a handler of that name is registered already");

	struct handler *const handlers =
		reallocarray(spill->handlers, spill->handler_count + 1, sizeof(*handlers));

	if (!handlers)
		return store_fail(-ENOMEM, "out of memory");
	handlers[spill->handler_count] = (struct handler){.fn = fn, .arg = arg};
	memcpy(handlers[spill->handler_count].name, name, strlen(name) + 1);
	spill->handlers = handlers;
	qsort(handlers, ++spill->handler_count, sizeof(*handlers), compare_names);
	return 0;
}

int ringpool_spill_register(struct ringpool_spill *spill, const char *name,
			    ringpool_spill_handler_fn *handler, void *arg)
{
	int err = handler ? spill_check(spill, false)
			  : store_fail(-EINVAL, "handler must not be NULL");

	if (!err)
		err = spill_check_name(name);
	if (err)
		return err;
	pthread_mutex_lock(&spill->lock);
	err = add_handler(spill, name, handler, arg);
	pthread_mutex_unlock(&spill->lock);
	return err;
}

bool spill_in_handler(const struct ringpool_spill *spill)
{
	return handling == spill;
}

static int64_t call_handler(void *arg)
{
	struct entry *const entry = arg;
	const struct ringpool_spill *const outer = handling;
	const struct ringpool_spill_job job = record_view(&entry->record);

	/* A close cancels one job at a time, and one that it has yet to reach must not overtake. */
	entry->gave_way = entry->spill->closing;
	if (entry->gave_way)
		return -ECANCELED;

	handling = entry->spill;
	const int result = entry->handler->fn(&job, entry->handler->arg);

	handling = outer;
	entry->gave_way = result == -ECANCELED && ringpool_stop_requested();
	return result;
}

static void set_fate(struct entry *entry)
{
	const struct ringpool_spill_options *const options = &entry->spill->options;
	const struct ringpool_job *const job = &entry->job;
	struct record *const record = &entry->record;

	if (job->outcome != RINGPOOL_RAN || entry->gave_way) {
		record->fate = entry->claimed ? FATE_READY : FATE_IN_TURN;
		record->attempts--;
		return;
	}
	record->error = (int32_t)job->result;
	record->fate = !job->result                               ? FATE_DONE
		       : record->attempts < options->max_attempts ? FATE_RETRY
								  : FATE_ASIDE;
	record->delay_ns = options->retry_ns;
	for (uint32_t i = 1;
	     i < min_u64(record->attempts, 64) && record->delay_ns < options->max_retry_ns; i++)
		record->delay_ns = min_u64(2 * record->delay_ns, options->max_retry_ns);
}

static void on_handled(struct ringpool_job *job, int64_t result)
{
	struct entry *const entry = container_of(job, struct entry, job);
	struct ringpool_spill *const spill = entry->spill;
	struct record *const record = &entry->record;

	if (!result) {
		atomic_fetch_add(&spill->succeeded, 1);
		if (!entry->claimed) {
			spares_give(&spill->spares, entry);
			return;
		}
	}
	set_fate(entry);
	pthread_mutex_lock(&spill->lock);
	spill->stats.retried += record->fate == FATE_RETRY;
	spill->stats.set_aside += record->fate == FATE_ASIDE;
	list_append(entry->claimed ? &spill->finished : &spill->rescued, &record->link);
	spill->pending_bytes += entry->claimed ? 0 : record_cost(record);
	if (record->fate == FATE_READY || record->fate == FATE_IN_TURN ||
	    spill->pending_bytes >= spill->options.max_pending_bytes)
		spill->bypass = false;
	spill_notify(spill);
	pthread_mutex_unlock(&spill->lock);
}

int entry_run(struct entry *entry)
{
	entry->job.label = entry->record.handler;
	entry->job.flags = RINGPOOL_TRY | RINGPOOL_CANCEL_ON_SHUTDOWN;
	entry->job.group = entry->spill->running;
	ringpool_prep_task(&entry->job, call_handler, entry);
	return ringpool_submit(entry->spill->pool, &entry->job, on_handled);
}

bool entry_run_directly(struct entry *entry)
{
	struct ringpool_spill *const spill = entry->spill;

	entry->handler = spill_find_handler(spill, entry->record.handler);
	entry->record.attempts = 1;
	entry->record.after = load_relaxed(&spill->newest);
	if (entry->handler && entry_run(entry) == 0) {
		atomic_fetch_add_explicit(&spill->direct, 1, memory_order_relaxed);
		return true;
	}
	entry->record.attempts = 0;
	return false;
}
