/* The first step of every submit, and its undoing. */
#pragma once

#include "crew/crew.h"

/* Checks a job and makes it the library's. Unless that fails, it must be accepted or refused. */
int job_claim(struct ringpool *pool, struct job *job, ringpool_done_fn *done) SYMBOL(job_claim);

/* Gives back a claimed job, and the rest of its sequence. Returns `err`. */
int job_refuse(struct job *job, int err) SYMBOL(job_refuse);
