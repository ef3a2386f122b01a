#include "observe/report.h"

#include <ringpool/stats.h>

#include "crew/self.h"
#include "observe/reporter.h"
#include "observe/trace.h"
#include "os/file.h"
#include "os/text.h"

#include <inttypes.h>
#include <stdlib.h>

#define ANSWER_TIME (100 * MILLISECOND)

static const char *const phase_names[] = {
	[PHASE_RUNNING] = "running",
	[PHASE_DRAINING] = "shutting down",
	[PHASE_STOPPING] = "shutting down now",
	[PHASE_CLOSING] = "stopping its workers",
	[PHASE_TERMINATED] = "terminated",
};

static const char *const policy_names[] = {
	[RINGPOOL_REJECT] = "reject",
	[RINGPOOL_DISCARD] = "discard",
	[RINGPOOL_DISCARD_OLDEST] = "discard-oldest",
	[RINGPOOL_CALLER_RUNS] = "caller-runs",
	[RINGPOOL_BLOCK] = "block",
	[RINGPOOL_BACKOFF] = "backoff",
	[RINGPOOL_NEW_THREAD] = "new-thread",
	[RINGPOOL_CUSTOM] = "custom",
};

static const char *const growth_names[] = {
	[RINGPOOL_GROW_ADAPTIVE] = "adaptive",
	[RINGPOOL_GROW_EAGER] = "eager",
	[RINGPOOL_GROW_QUEUE_FIRST] = "queue-first",
};

/* Only printable ASCII gets through, so that no text can end its quotes or its line. */
static void put_quoted(FILE *out, const char *text)
{
	if (!*text)
		return;
	fputs(" \"", out);
	for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
		if (*c == '"' || *c == '\\')
			fprintf(out, "\\%c", *c);
		else if (*c < ' ' || *c > '~')
			fprintf(out, "\\x%02x", *c);
		else
			fputc(*c, out);
	}
	fputc('"', out);
}

static void put_age(FILE *out, uint64_t since, bool exact)
{
	const uint64_t ms = sub_or_zero(clock_coarse(), since) / MILLISECOND;

	fprintf(out, " for %s%" PRIu64 ".%03" PRIu64 " s", exact ? "" : "at most ", ms / 1000,
		ms % 1000);
}

/* All are asked before any is waited for, so that stuck workers cost one timeout together. */
static void question_workers(struct ringpool *pool)
{
	const int signal = pool->options.trace_signal;

	crew_for_each_seat (home, pool->io) {
		atomic_store(&home->activity.asked, true);
		bell_ring(&home->mailbox.bell);
	}
	crew_for_each_seat (seat, pool->tasks)
		if (signal && seat_is_working(seat))
			trace_ask(seat, signal);
}

static void put_trace(FILE *out, struct activity *activity, uint64_t deadline)
{
	void *frames[TRACE_DEPTH];
	uint32_t depth;

	if (!HAVE_BACKTRACE) {
		fputs("      no stack trace: this C library has no backtrace()\n", out);
		return;
	}
	while (!(depth = load_acquire(&activity->traced)) &&
	       futex_wait(&activity->traced, 0, deadline))
		;
	for (uint32_t i = 0; i < depth; i++)
		frames[i] = load_relaxed(&activity->trace[i]);

	char **const symbols = depth ? trace_symbols(frames, depth) : NULL;

	if (!symbols)
		fputs("      no stack trace\n", out);
	for (uint32_t i = 0; symbols && i < depth; i++) {
		fprintf(out, "      #%u", i);
		put_quoted(out, symbols[i]);
		fputc('\n', out);
	}
	free(symbols);
}

static void put_oldest(FILE *out, struct activity *activity, uint64_t deadline)
{
	while (atomic_load(&activity->asked)) {
		if (!futex_wait(&activity->asked, true, deadline)) {
			fputs("; not answering", out);
			return;
		}
	}

	struct job_summary oldest;

	snapshot_read(&activity->oldest, &oldest);
	if (oldest.since) {
		fprintf(out, "; oldest: %s", op_table[oldest.op_name].text);
		put_quoted(out, oldest.label.text);
		put_age(out, oldest.since, true);
	}
}

static void put_fiber(FILE *out, const struct fiber_summary *fiber)
{
	char **const symbol = trace_symbols(&fiber->function, 1);

	fputs("      fiber", out);
	put_quoted(out, fiber->job.label.text);
	if (symbol) {
		fputs(" in", out);
		put_quoted(out, *symbol);
	}
	free(symbol);
	put_age(out, fiber->job.since, true);
	fprintf(out, ": waits for %s", fiber->waits.what);
	if (fiber->waits.fd >= 0)
		fprintf(out, " on descriptor %d", fiber->waits.fd);
	fputc('\n', out);
}

/* A home that has not answered may have left a late answer to an earlier report. */
static void put_fibers(FILE *out, struct activity *activity)
{
	struct fiber_listing *const listing =
		atomic_load(&activity->asked) ? NULL : atomic_exchange(&activity->fibers, NULL);

	if (!listing)
		return;
	happens_after(&activity->fibers);
	for (uint32_t i = 0; i < listing->count; i++)
		put_fiber(out, &listing->fibers[i]);
	if (listing->others)
		fprintf(out, "      and %u more fibers\n", listing->others);
	free(listing);
}

static void put_worker(FILE *out, struct seat *seat, uint64_t deadline)
{
	struct activity *const activity = &seat->activity;
	const bool io = seat->crew->id == RINGPOOL_IO_CREW;
	const enum doing doing = load_acquire(&activity->doing);
	const char *separator = "; in flight:";

	fprintf(out, "    %s %u: ", io ? "home" : "worker", seat->number);
	if (doing == DOING_NOTHING) {
		fputs(io ? "in its ring" : "idle", out);
	} else {
		const struct label label = activity_label(activity);

		fputs(io ? "callback" : "task", out);
		put_quoted(out, label.text);
		put_age(out, load_relaxed(&activity->since), doing != DOING_UNSTAMPED_JOB);
	}
	for (unsigned name = 0; name < OP_NAMES; name++) {
		const uint32_t count = load_relaxed(&activity->in_flight[name]);

		if (count) {
			fprintf(out, "%s %u %s", separator, count, op_table[name].text);
			separator = ",";
		}
	}
	if (io)
		put_oldest(out, activity, deadline);
	fputc('\n', out);
	if (io)
		put_fibers(out, activity);
	else if (doing != DOING_NOTHING && seat->crew->pool->options.trace_signal)
		put_trace(out, activity, deadline);
}

/* A line for each feature that is in use. */
static void put_overload(FILE *out, const struct crew *crew,
			 const struct ringpool_crew_options *options,
			 const struct ringpool_crew_stats *stats)
{
	if (options->target_wait_ns || stats->shed)
		fprintf(out, "    shed %" PRIu64 ", target wait %" PRIu64 " us, %s\n", stats->shed,
			options->target_wait_ns / MICROSECOND,
			stats->overloaded ? "overloaded" : "not overloaded");
	if (stats->queued_urgent || stats->queued_background || stats->running_background)
		fprintf(out,
			"    urgent queued %" PRIu64 "; background queued %" PRIu64
			", running %u of %u\n",
			stats->queued_urgent, stats->queued_background, stats->running_background,
			quota_background_cap(crew));
	if (stats->behind_keys)
		fprintf(out,
			"    behind keys %" PRIu64 "; longest: key %" PRIu64 " with %" PRIu64 "\n",
			stats->behind_keys, stats->longest_key, stats->longest_key_queue);
	if (stats->scheduled)
		fprintf(out, "    scheduled %" PRIu64 "\n", stats->scheduled);
}

static void put_crew(FILE *out, struct crew *crew, const struct ringpool_crew_options *options,
		     const struct ringpool_crew_stats *stats, uint64_t deadline)
{
	fprintf(out, "  %s: policy %s, growth %s\n", crew->type->name,
		policy_names[options->policy.kind], growth_names[options->growth]);
	fprintf(out,
		"    workers %u, busy %u, core %u, max %u, largest %u, failed starts %" PRIu64 "\n",
		stats->workers, stats->busy_workers, options->core_workers, options->max_workers,
		stats->largest_workers, stats->start_failures);
	fprintf(out, "    running %" PRIu64 " of %" PRIu64 ", queued %" PRIu64, stats->running,
		(uint64_t)options->max_workers * options->max_inflight, stats->queued);
	if (options->queue_limit != RINGPOOL_UNBOUNDED)
		fprintf(out, " of %u", options->queue_limit);
	fprintf(out,
		"\n    accepted %" PRIu64 ", ran %" PRIu64 ", cancelled %" PRIu64
		", expired %" PRIu64 ", discarded %" PRIu64 ", refused %" PRIu64
		", saturated %" PRIu64 "\n",
		stats->accepted, stats->ran, stats->cancelled, stats->expired, stats->discarded,
		stats->refused, stats->saturated);
	put_overload(out, crew, options, stats);
	crew_for_each_seat (seat, crew)
		if (seat_is_working(seat))
			put_worker(out, seat, deadline);
}

static void put_report(FILE *out, struct ringpool *pool, const struct job_summary *cause,
		       uint64_t skipped)
{
	const struct ringpool_options options = pool_options(pool);
	struct ringpool_stats stats;

	ringpool_get_stats(pool, &stats);
	fputs("ringpool", out);
	put_quoted(out, options.name);
	fprintf(out, ": %s", phase_names[pool_phase(pool)]);
	if (skipped)
		fprintf(out, "; %" PRIu64 " reports skipped", skipped);
	fprintf(out, "\n  driver: %s (%s)", ringpool_driver_name(pool->driver.kind),
		pool->driver.reason);
	if (cause) {
		fprintf(out, "\n  saturated: no room for %s", op_table[cause->op_name].text);
		put_quoted(out, cause->label.text);
	}
	fputc('\n', out);

	pthread_mutex_lock(&pool->reporting->lock);
	const uint64_t deadline = deadline_after(ANSWER_TIME);

	question_workers(pool);
	put_crew(out, pool->tasks, &options.tasks, &stats.tasks, deadline);
	put_crew(out, pool->io, &options.io, &stats.io, deadline);
	pthread_mutex_unlock(&pool->reporting->lock);
}

int report_write(struct ringpool *pool, int fd, const struct job_summary *cause, uint64_t skipped)
{
	struct text text;
	FILE *const out = text_open(&text);

	if (!out)
		return -ENOMEM;
	put_report(out, pool, cause, skipped);

	const int err = text_close(&text, out) ? -ENOMEM : file_write(fd, text.bytes, text.len);

	free(text.bytes);
	return err;
}

int ringpool_report(struct ringpool *pool, int fd)
{
	int err = pool_check(pool);

	if (err)
		return err;
	if (fd < 0)
		return -EBADF;
	if (self.must_not_wait)
		return -EDEADLK;
	pool_enter(pool, HOLD_MEMORY);
	err = report_write(pool, fd, NULL, 0);
	pool_leave(pool, HOLD_MEMORY);
	return err;
}
