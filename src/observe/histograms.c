#include "crew/crew.h"

/* The buckets' loads pair with counters_time(). The runs are read first, and so never outnumber the
 * waits. */
static void add_share(struct ringpool_histogram *sum, const struct histogram *share)
{
	sum->sum_ns += load_relaxed(&share->sum_ns);
	for (unsigned i = 0; i < RINGPOOL_BUCKETS; i++) {
		const uint64_t count = load_acquire(&share->buckets[i]);

		sum->buckets[i] += count;
		sum->count += count;
	}
}

static void sum_shares(const struct crew *crew, enum span span, struct ringpool_histogram *sum)
{
	if (!sum)
		return;
	*sum = (struct ringpool_histogram){0};
	add_share(sum, &crew->histograms[span]);
	crew_for_each_seat (seat, crew)
		add_share(sum, &seat->histograms[span]);
}

int ringpool_get_histograms(struct ringpool *pool, enum ringpool_crew crew,
			    struct ringpool_histogram *wait, struct ringpool_histogram *run)
{
	const int err =
		crew == RINGPOOL_TASK_CREW || crew == RINGPOOL_IO_CREW ? pool_check(pool) : -EINVAL;

	if (err)
		return err;
	if (!pool_times_jobs(pool))
		return -ENODATA;

	const struct crew *const chosen = pool_crew(pool, crew);

	sum_shares(chosen, SPAN_RUN, run);
	sum_shares(chosen, SPAN_WAIT, wait);
	return 0;
}

uint64_t ringpool_bucket_limit(unsigned bucket)
{
	if (bucket >= RINGPOOL_BUCKETS - 1)
		return RINGPOOL_FOREVER;

	const unsigned shift = (unsigned)sub_or_zero(bucket >> BUCKET_BITS, 1);

	return ((uint64_t)(bucket - (shift << BUCKET_BITS) + 1) << shift) - 1;
}

uint64_t ringpool_percentile(const struct ringpool_histogram *histogram, double percent)
{
	uint64_t seen = 0;

	if (!histogram || !(percent >= 0 && percent <= 100))
		return 0;
	for (unsigned i = 0; i < RINGPOOL_BUCKETS; i++) {
		seen += histogram->buckets[i];
		if (seen && (double)seen * 100 >= (double)histogram->count * percent)
			return ringpool_bucket_limit(i);
	}
	return 0;
}
