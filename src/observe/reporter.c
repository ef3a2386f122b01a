#include "observe/reporter.h"

#include <ringpool/stats.h>

#include "crew/self.h"
#include "observe/report.h"
#include "os/thread.h"

void reporter_request(struct ringpool *pool, const struct job *cause)
{
	struct reporting *const reporting = pool->reporting;
	const uint64_t now = clock_now();
	uint32_t state = load_acquire(&reporting->state);

	if (state != REPORT_NONE || now < load_relaxed(&reporting->next_at) ||
	    !atomic_compare_exchange_strong(&reporting->state, &state, REPORT_PREPARING)) {
		atomic_fetch_add(&reporting->skipped, 1);
		return;
	}
	store_relaxed(&reporting->next_at, time_add(now, pool->options.report_interval_ns));
	reporting->skipped_before = atomic_exchange(&reporting->skipped, 0);
	reporting->cause =
		cause ? (struct job_summary){cause->op.name, now, label_of(cause->pub.label)}
		      : (struct job_summary){0};
	happens_before(reporting);
	atomic_store(&reporting->state, REPORT_WANTED);
	pool_call_supervisor(pool);
}

void ringpool_request_report(struct ringpool *pool)
{
	if (pool_check(pool))
		return;
	pool_enter(pool, HOLD_MEMORY);
	reporter_request(pool, NULL);
	pool_leave(pool, HOLD_MEMORY);
}

/* A report that could not be written counts as skipped. */
static void close_request(struct reporting *reporting, int err)
{
	if (err)
		atomic_fetch_add(&reporting->skipped, reporting->skipped_before + 1);
	atomic_store(&reporting->state, REPORT_NONE);
}

static void *reporter_main(void *arg)
{
	struct ringpool *const pool = arg;
	struct reporting *const reporting = pool->reporting;

	thread_set_name(pool->name, "rep", 0);
	happens_after(reporting);
	close_request(reporting, report_write(pool, pool->options.report_fd,
					      reporting->cause.since ? &reporting->cause : NULL,
					      reporting->skipped_before));
	return NULL;
}

void reporter_run(struct reporter *reporter, struct ringpool *pool)
{
	if (atomic_load(&pool->reporting->state) != REPORT_WANTED)
		return;
	atomic_store(&pool->reporting->state, REPORT_WRITING);
	reporter_finish(reporter);

	const int err = thread_start(&reporter->thread, 0, reporter_main, pool);

	reporter->joinable = !err;
	if (err)
		close_request(pool->reporting, err);
}

void reporter_finish(struct reporter *reporter)
{
	if (reporter->joinable)
		pthread_join(reporter->thread, NULL);
	reporter->joinable = false;
}
