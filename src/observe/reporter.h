/* Requested reports. Each is written by a thread of its own, so that neither a submitter nor the
 * supervisor waits for stuck workers or a slow descriptor. */
#pragma once

#include "crew/crew.h"

#include <pthread.h>

/* One requested report at a time. It goes round from the requester to the supervisor to a thread of
 * its own, and each owns `cause` in turn. */
enum report_state {
	REPORT_NONE,
	REPORT_PREPARING,
	REPORT_WANTED,
	REPORT_WRITING,
};

struct reporting {
	_Atomic uint32_t state;
	_Atomic uint64_t next_at; /* earlier requests are skipped */
	_Atomic uint64_t skipped;
	uint64_t skipped_before; /* goes with `cause` */
	struct job_summary cause;
	pthread_mutex_t lock; /* one report at a time questions the workers */
};

/* The supervisor's. */
struct reporter {
	pthread_t thread;
	bool joinable;
};

/* `cause` is the job that found its crew saturated, or NULL. Async-signal-safe. */
void reporter_request(struct ringpool *pool, const struct job *cause) SYMBOL(reporter_request);

/* Starts the thread if a report is wanted. */
void reporter_run(struct reporter *reporter, struct ringpool *pool) SYMBOL(reporter_run);

/* Waits for the last one. */
void reporter_finish(struct reporter *reporter) SYMBOL(reporter_finish);
