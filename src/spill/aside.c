/* The jobs that are set aside. These calls use the store on the caller's thread. */
#include "spill/spill.h"

int64_t ringpool_spill_list(struct ringpool_spill *spill, ringpool_spill_visit_fn *visit, void *arg)
{
	if (!visit)
		return store_fail(-EINVAL, "visit must not be NULL");

	const int err = spill_check(spill, true);
	uint64_t cursor[2] = {0};
	int64_t seen = 0;
	int more = err ? err : 1;

	while (more > 0) {
		struct list records;
		bool goes_on = true;

		list_init(&records);
		pthread_mutex_lock(&spill->store_lock);
		more = spill->store->ops->list(spill->store, cursor, &records);
		pthread_mutex_unlock(&spill->store_lock);
		list_for_each (link, &records) {
			const struct ringpool_spill_job job = record_view(record_of(link));

			if (more < 0 || !goes_on)
				break;
			seen++;
			goes_on = visit(&job, arg);
		}
		records_free(&records);
		if (!goes_on)
			break;
	}
	return more < 0 ? more : seen;
}

int64_t ringpool_spill_requeue(struct ringpool_spill *spill, uint64_t id)
{
	const int err = spill_check(spill, true);

	if (err)
		return err;
	pthread_mutex_lock(&spill->store_lock);
	const int64_t count = spill->store->ops->requeue(spill->store, id);

	pthread_mutex_unlock(&spill->store_lock);
	if (!count)
		return id == RINGPOOL_SPILL_ALL
			       ? 0
			       : store_fail(-ENOENT, "no job with that id is set aside");
	pthread_mutex_lock(&spill->lock); /* after a failure too, some may be due */
	spill->bypass = false;
	spill_notify(spill);
	pthread_mutex_unlock(&spill->lock);
	return count;
}
