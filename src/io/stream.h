/* What a stream's steps (io/stream.c) share with the calls that steer it (io/stream_control.c). */
#pragma once

#include "job/job.h"

/* Items move the deadline without moving the timer, which is set right when it fires. */
static inline void stream_restart_silence(struct job *job)
{
	const bool counts = !job->io.paused && !job->io.busy;

	job->deadline = counts ? deadline_if_set(job->pub.timeout_ns) : NEVER;
}
