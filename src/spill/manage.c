/* Listing, requeueing and removing stored jobs. These calls use the store on the caller's thread.
 */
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
		more = CALL_STORE(spill, list, JOB_ASIDE, cursor, &records);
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

	const int64_t count = CALL_STORE(spill, requeue, id);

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

int ringpool_spill_remove(struct ringpool_spill *spill, uint64_t id)
{
	const int err = spill_check(spill, true);

	if (err)
		return err;

	const int state = id && id <= INT64_MAX ? CALL_STORE(spill, remove, id) : JOB_STATES;

	if (state < 0)
		return state;
	if (state == JOB_STATES)
		return store_fail(-ENOENT, "no job with that id is stored");
	if (state == JOB_CLAIMED)
		return store_fail(-EBUSY, "the job is claimed: it is running, or about to");
	pthread_mutex_lock(&spill->lock);
	spill->stats.backlog = sub_or_zero(spill->stats.backlog, state != JOB_ASIDE);
	spill_notify(spill); /* it may have been the last that ringpool_spill_wait_empty() awaits */
	pthread_mutex_unlock(&spill->lock);
	return 0;
}
