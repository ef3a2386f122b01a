/* Requested reports. Each is written by a thread of its own, so that neither a submitter nor the
 * supervisor waits for stuck workers or a slow descriptor. */
#pragma once

#include "pool/pool.h"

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
