/* The kernel's close cancels nothing, and a request that looks its descriptor up late could find
 * the number reused. So a close stops the descriptor's jobs, and waits until they have ended. */
#pragma once

#include "io/flight.h"

static inline bool close_waits_for(const struct flight *flight, struct descriptors of)
{
	return unlikely(flight->closes.count) && (fd_index_find(&flight->closes, of.fd, NULL) ||
						  fd_index_find(&flight->closes, of.source, NULL));
}

void close_wake(struct flight *flight, int fd) SYMBOL(close_wake);

/* A job with these descriptors has left the index. */
static inline void close_wake_for(struct flight *flight, struct descriptors of)
{
	if (unlikely(flight->closes.count)) {
		close_wake(flight, of.fd);
		close_wake(flight, of.source);
	}
}

/* For a job that will make no more requests. */
static inline void close_stop_waiting_for(struct flight *flight, struct job *job)
{
	fd_index_remove(&flight->by_fd, job);
	close_wake_for(flight, descriptors_of(&job->op));
}
