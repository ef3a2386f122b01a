/* The statistics in Prometheus's text format. No number goes through the locale's point. */
#include <ringpool/stats.h>

#include "crew/crew.h"
#include "os/prometheus.h"
#include "os/text.h"

#include <stdlib.h>

/* The buckets that are shown: from 1 µs to 69 s, each four times the last. */
#define FIRST_BOUND (UINT64_C(1) << 10)
#define LAST_BOUND (UINT64_C(1) << 36)

/* One crew of one pool. */
struct subject {
	const char *pool, *crew;
	struct ringpool_crew_stats stats;
	struct ringpool_crew_options options;
	struct ringpool_histogram histograms[SPANS];
	bool has_histograms;
};

struct metric {
	const char *name, *type, *help;
	size_t offset, size; /* in a subject */
	bool is_time;
};

#define FIELD(field) offsetof(struct subject, field), sizeof(((struct subject *)0)->field)
#define GAUGE(field, help)                                       \
	{                                                        \
#field, "gauge", help, FIELD(stats.field), false \
	}
#define LIMIT(field, help)                                         \
	{                                                          \
#field, "gauge", help, FIELD(options.field), false \
	}
#define COUNTER(field, help)                                                \
	{                                                                   \
#field "_total", "counter", help, FIELD(stats.field), false \
	}
#define SECONDS(field, help)                                                            \
	{                                                                               \
#field "_seconds_total", "counter", help, FIELD(stats.field##_ns), true \
	}

static const struct metric metrics[] = {
	GAUGE(workers, "Workers now."),
	GAUGE(busy_workers, "Workers that run a task or have IO in flight."),
	GAUGE(largest_workers, "The most workers at one time."),
	LIMIT(core_workers, "Workers that stay when idle."),
	LIMIT(max_workers, "The limit on workers."),
	LIMIT(max_inflight, "Jobs that one worker carries."),
	LIMIT(queue_limit, "Jobs that may wait."),
	GAUGE(queued, "Jobs that have not started."),
	GAUGE(running, "Jobs that have started and not ended."),
	GAUGE(fibers, "Fibers that have started and not ended."),
	GAUGE(queued_urgent, "Urgent tasks that wait for a worker."),
	GAUGE(queued_background, "Background tasks that wait for a worker."),
	GAUGE(running_background, "Workers that run a background task."),
	GAUGE(behind_keys, "Tasks that wait for their key."),
	GAUGE(longest_key_queue, "The most tasks that wait for one key."),
	GAUGE(scheduled, "Tasks that wait for their time."),
	GAUGE(overloaded, "1 while tasks that wait too long are shed."),
	COUNTER(accepted, "Jobs accepted."),
	COUNTER(refused, "Jobs refused."),
	COUNTER(ran, "Jobs that ran."),
	COUNTER(cancelled, "Jobs cancelled."),
	COUNTER(expired, "Jobs that timed out."),
	COUNTER(discarded, "Jobs that the policy discarded, or that were shed."),
	COUNTER(shed, "Tasks discarded for having waited too long."),
	COUNTER(workers_started, "Workers started."),
	COUNTER(start_failures, "Workers that could not start."),
	COUNTER(saturated, "Submits that found the crew full."),
	COUNTER(discarded_oldest, "Jobs discarded for a newer one."),
	COUNTER(caller_ran, "Jobs left to their submitter."),
	COUNTER(blocked, "Submits that waited for room."),
	COUNTER(block_timeouts, "Submits that gave up waiting for room."),
	COUNTER(backoff_retries, "Retries after a pause."),
	COUNTER(extra_workers, "Workers granted past the limit."),
	SECONDS(wait, "Time inside tasks and off the CPU, with timing on."),
	SECONDS(compute, "Time inside tasks and on the CPU, with timing on."),
};

static const struct metric histograms[SPANS] = {
	[SPAN_WAIT] = {.name = "queue_wait_seconds",
		       .type = "histogram",
		       .help = "From a job's submit to its start."},
	[SPAN_RUN] = {.name = "run_seconds",
		      .type = "histogram",
		      .help = "From a job's start to its end."},
};

/* `bound` is a bucket's, or 0. */
static void put_sample(FILE *out, const char *name, const char *suffix,
		       const struct subject *subject, uint64_t bound, double value, bool is_time)
{
	fprintf(out, "ringpool_%s%s{pool=\"", name, suffix);
	put_label_value(out, subject->pool);
	fprintf(out, "\",crew=\"%s", subject->crew);
	if (bound)
		fputs(bound == NEVER ? "\",le=\"+Inf" : "\",le=\"", out);
	if (bound && bound != NEVER)
		put_seconds(out, bound);
	fputs("\"} ", out);
	if (is_time)
		put_seconds(out, value);
	else
		fprintf(out, "%.0f", value);
	fputc('\n', out);
}

static void put_heading(FILE *out, const struct metric *metric)
{
	fprintf(out, "# HELP ringpool_%s %s\n# TYPE ringpool_%s %s\n", metric->name, metric->help,
		metric->name, metric->type);
}

static void put_histogram(FILE *out, const struct subject *subject, enum span span)
{
	const struct ringpool_histogram *const histogram = &subject->histograms[span];
	const char *const name = histograms[span].name;
	uint64_t seen = 0;
	unsigned bucket = 0;

	for (uint64_t bound = FIRST_BOUND; bound <= LAST_BOUND; bound *= 4) {
		while (ringpool_bucket_limit(bucket) <= bound)
			seen += histogram->buckets[bucket++];
		put_sample(out, name, "_bucket", subject, bound, seen, false);
	}
	put_sample(out, name, "_bucket", subject, NEVER, histogram->count, false);
	put_sample(out, name, "_sum", subject, 0, histogram->sum_ns, true);
	put_sample(out, name, "_count", subject, 0, histogram->count, false);
}

static uint64_t value_of(const struct metric *metric, const struct subject *subject)
{
	const void *const field = (const char *)subject + metric->offset;

	return metric->size == sizeof(uint32_t) ? *(const uint32_t *)field
						: *(const uint64_t *)field;
}

/* The format wants all of a metric's samples together. */
static void put_metrics(FILE *out, const struct subject *subjects, size_t count)
{
	for (const struct metric *metric = metrics; metric < metrics + ARRAY_SIZE(metrics);
	     metric++) {
		put_heading(out, metric);
		for (size_t i = 0; i < count; i++)
			put_sample(out, metric->name, "", &subjects[i], 0,
				   value_of(metric, &subjects[i]), metric->is_time);
	}
	for (enum span span = 0; span < SPANS; span++) {
		put_heading(out, &histograms[span]);
		for (size_t i = 0; i < count; i++)
			if (subjects[i].has_histograms)
				put_histogram(out, &subjects[i], span);
	}
}

static void put_drivers(FILE *out, struct ringpool *const *pools, unsigned count)
{
	static const struct metric info = {
		.name = "driver_info",
		.type = "gauge",
		.help = "Always 1. Its labels say which driver runs, and why."};

	put_heading(out, &info);
	for (unsigned i = 0; i < count; i++) {
		fprintf(out, "ringpool_%s{pool=\"", info.name);
		put_label_value(out, pools[i]->name);
		fprintf(out, "\",driver=\"%s\",reason=\"%s\"} 1\n",
			ringpool_driver_name(pools[i]->driver.kind), pools[i]->driver.reason);
	}
}

static void read_subjects(struct ringpool *pool, struct subject *subjects)
{
	struct ringpool_options options;
	struct ringpool_stats stats;

	ringpool_get_options(pool, &options);
	ringpool_get_stats(pool, &stats);
	for (enum ringpool_crew id = RINGPOOL_TASK_CREW; id <= RINGPOOL_IO_CREW; id++) {
		struct subject *const subject = &subjects[id];
		const bool io = id == RINGPOOL_IO_CREW;

		subject->pool = options.name;
		subject->crew = pool_crew(pool, id)->type->name;
		subject->stats = io ? stats.io : stats.tasks;
		subject->options = io ? options.io : options.tasks;
		subject->has_histograms =
			ringpool_get_histograms(pool, id, &subject->histograms[SPAN_WAIT],
						&subject->histograms[SPAN_RUN]) == 0;
	}
}

static int check_pools(struct ringpool *const *pools, unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		const int err = pool_check(pools[i]);

		if (err)
			return err;
		for (unsigned j = 0; j < i; j++)
			if (strcmp(pools[i]->name, pools[j]->name) == 0)
				return -EINVAL;
	}
	return 0;
}

int ringpool_format_metrics(struct ringpool *const *pools, unsigned count, char **text)
{
	if (!pools || !count || !text)
		return -EINVAL;
	*text = NULL;

	const int err = check_pools(pools, count);

	if (err)
		return err;

	struct subject *const subjects = calloc(2 * (size_t)count, sizeof(*subjects));
	struct text printed;
	FILE *const out = subjects ? text_open(&printed) : NULL;

	if (out) {
		for (size_t i = 0; i < count; i++)
			read_subjects(pools[i], &subjects[2 * i]);
		put_metrics(out, subjects, 2 * (size_t)count);
		put_drivers(out, pools, count);
	}
	free(subjects);
	if (!out || text_close(&printed, out))
		return -ENOMEM;
	*text = printed.bytes;
	return (int)printed.len;
}
