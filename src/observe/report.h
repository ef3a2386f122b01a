/* The report's text. */
#pragma once

#include "crew/crew.h"

/* `cause` is the job that found its crew saturated, or NULL. Returns 0 or -errno. */
int report_write(struct ringpool *pool, int fd, const struct job_summary *cause, uint64_t skipped)
	SYMBOL(report_write);
