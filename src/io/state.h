/* How far an IO job has come. Only its home's worker reads or writes this.
 *
 *     NEW ─────────────────────────────┐
 *      │ behind another of a sequence  │
 *      ▼                               ▼
 *    BEHIND ──────its turn──────────▶ IDLE ──request──▶ IN_DRIVER ──zero copy──▶ LINGERING
 *                                    │ ▲ │ ◀──────────────┴──last completion────────┘
 *                  RESTING ◀─────────┤ │ │
 *                  WAITING ◀─────────┤ │ └──a stream has no more items──▶ DRAINING
 *                     └──over──────────┘
 *
 * One whose key another has goes from IDLE to BEHIND_KEY before its first step, and back when its
 * turn or a stop has come.
 *
 * A job ends from IDLE, RESTING, WAITING or DRAINING, and so never with a request out. If another
 * thread holds on to it just then, it passes through ENDING. A stop is not a state: it is the job's
 * `outcome`, which each step obeys as soon as its state allows. */
#pragma once

#include "job/job.h"

enum io_state {
	IO_NEW,        /* its worker does not know it yet */
	IO_BEHIND,     /* it waits for its turn in a sequence */
	IO_IDLE,       /* it is ready for its next step, or a stream that is paused */
	IO_IN_DRIVER,  /* its request has an attempt under way */
	IO_LINGERING,  /* it has its result, but the kernel still has its buffer */
	IO_RESTING,    /* it lacks something that cannot be waited for, and has a timer */
	IO_WAITING,    /* for its time, room, a watcher, or as a close for its descriptor's jobs */
	IO_DRAINING,   /* a stream that has ended, with items held back by a pause */
	IO_BEHIND_KEY, /* it waits for its key. In this state and the next, it takes no step. */
	IO_ENDING,     /* its outcome is known, and job_detach() has failed so far */
	IO_STATES
};

static inline bool io_is(const struct job *job, enum io_state state)
{
	return job->io.state == state;
}

static inline void io_move(struct job *job, enum io_state to)
{
	static const uint16_t moves[IO_STATES] = {
		[IO_NEW] = 1 << IO_BEHIND | 1 << IO_IDLE,
		[IO_BEHIND] = 1 << IO_IDLE,
		[IO_IDLE] = 1 << IO_IN_DRIVER | 1 << IO_RESTING | 1 << IO_WAITING |
			    1 << IO_DRAINING | 1 << IO_BEHIND_KEY | 1 << IO_ENDING,
		[IO_IN_DRIVER] = 1 << IO_IDLE | 1 << IO_LINGERING,
		[IO_LINGERING] = 1 << IO_IDLE,
		[IO_RESTING] = 1 << IO_IDLE | 1 << IO_ENDING,
		[IO_WAITING] = 1 << IO_IDLE | 1 << IO_ENDING,
		[IO_DRAINING] = 1 << IO_ENDING,
		[IO_BEHIND_KEY] = 1 << IO_IDLE,
	};

	check(moves[job->io.state] >> to & 1);
	job->io.state = (uint8_t)to;
}

static inline bool io_has_request_out(const struct job *job)
{
	return io_is(job, IO_IN_DRIVER) || io_is(job, IO_LINGERING);
}
