/* A spill's figures, for Prometheus. */
#include "spill/spill.h"

#include "os/prometheus.h"

#include <inttypes.h>
#include <stdlib.h>

/* Enough for all the lines with the longest pool name, each of whose bytes may take five. */
#define TEXT_SIZE (2048 + 16 * (128 + 5 * RINGPOOL_MAX_NAME))

struct page {
	FILE *out;
	const char *pool;
	const char *metric; /* the one whose samples come next */
};

int spill_take_census(struct ringpool_spill *spill)
{
	struct census census = {0};
	const int err = CALL_STORE(spill, count, &census);

	pthread_mutex_lock(&spill->lock);
	spill->census = census;
	spill->has_census = !err;
	pthread_mutex_unlock(&spill->lock);
	return err;
}

/* Returns whether there is one. */
static bool get_census(struct ringpool_spill *spill, struct census *census)
{
	const bool asks = spill_may_wait(spill);

	if (asks)
		spill_take_census(spill);
	pthread_mutex_lock(&spill->lock);
	if (!asks && !spill->wants_census) {
		spill->wants_census = true;
		spill_notify(spill);
	}
	*census = spill->census;

	/* The store sees as claimed what still waits here, and that can be all of a slow queue. */
	const uint64_t claimed_at = min_u64(spill->ready_since, oldest_since(&spill->queued));
	const bool has_census = spill->has_census;

	pthread_mutex_unlock(&spill->lock);
	census->oldest_due_ns =
		max_u64(census->oldest_due_ns, sub_or_zero(clock_now(), claimed_at));
	return has_census;
}

static void begin_metric(struct page *page, const char *name, const char *type, const char *help)
{
	page->metric = name;
	fprintf(page->out, "# HELP ringpool_spill_%s %s\n# TYPE ringpool_spill_%s %s\n", name, help,
		name, type);
}

/* Up to the value. `state` may be NULL. */
static void begin_sample(const struct page *page, const char *state)
{
	fprintf(page->out, "ringpool_spill_%s{pool=\"", page->metric);
	put_label_value(page->out, page->pool);
	if (state)
		fprintf(page->out, "\",state=\"%s", state);
	fputs("\"} ", page->out);
}

static void put_sample(const struct page *page, const char *state, uint64_t value)
{
	begin_sample(page, state);
	fprintf(page->out, "%" PRIu64 "\n", value);
}

static void put_stats(struct page *page, const struct ringpool_spill_stats *stats)
{
	const struct {
		const char *name, *help;
		uint64_t value;
	} counters[] = {
		{"direct_total", "Submits that went straight to the pool.", stats->direct},
		{"stored_total", "Submits that went to the store.", stats->stored},
		{"succeeded_total", "Jobs whose handler succeeded here.", stats->succeeded},
		{"retried_total", "Attempts that failed here and were put off.", stats->retried},
		{"set_aside_total", "Jobs that were set aside here.", stats->set_aside},
		{"store_failures_total", "Times that the store failed.", stats->store_failures},
	};

	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		begin_metric(page, counters[i].name, "counter", counters[i].help);
		put_sample(page, NULL, counters[i].value);
	}
}

static void put_census(struct page *page, const struct census *census)
{
	begin_metric(page, "jobs", "gauge", "Jobs in the store, whichever process put them there.");
	for (size_t i = 0; i < JOB_STATES; i++)
		put_sample(page, state_names[i], census->jobs[i]);
	begin_metric(page, "oldest_due_seconds", "gauge",
		     "For how long the first due job has been due.");
	begin_sample(page, NULL);
	put_seconds(page->out, (double)census->oldest_due_ns);
	fputc('\n', page->out);
}

int ringpool_spill_format_metrics(struct ringpool_spill *spill, char **text)
{
	struct ringpool_spill_stats stats;
	struct ringpool_options options;
	struct census census;

	if (!text)
		return store_fail(-EINVAL, "text must not be NULL");
	*text = NULL;

	const int err = ringpool_spill_get_stats(spill, &stats);

	if (err)
		return err;
	ringpool_get_options(spill->pool, &options);

	char *const bytes = malloc(TEXT_SIZE);
	struct page page = {.out = bytes ? fmemopen(bytes, TEXT_SIZE, "w") : NULL,
			    .pool = options.name};

	if (!page.out) {
		free(bytes);
		return store_fail(-ENOMEM, "out of memory");
	}
	put_stats(&page, &stats);
	if (get_census(spill, &census))
		put_census(&page, &census);

	const int len = (int)ftell(page.out);

	fclose(page.out);
	*text = bytes;
	return len;
}
