/* Who the calling thread is: its id, and whether it is a pool's or the host's.
 *
 * The host is the program that links the library. It may give its threads any priority, so one of
 * them can lose its CPU for seconds at any instruction. A pool's threads never wait for one. */
#pragma once

#include "os/base.h"

#include <unistd.h>

/* A tag is a thread's id above two flags. The lowest bit is left free for a lock's own use. */
#define TAG_HOST 2U
#define TAG_SHIFT 2

extern THREAD_LOCAL uint32_t cached_tag SYMBOL(cached_tag);

/* As getpid(), whose system call would be a quarter of a round trip. */
pid_t process_id(void) SYMBOL(process_id);

/* Never 0. */
static inline uint32_t thread_tag(void)
{
	if (unlikely(!cached_tag))
		cached_tag = (uint32_t)gettid() << TAG_SHIFT | TAG_HOST;
	return cached_tag;
}

static inline bool thread_is_hosts(void)
{
	return thread_tag() & TAG_HOST;
}

/* The first thing that a pool's thread does... */
static inline void thread_mark_as_pools(void)
{
	cached_tag = thread_tag() & ~TAG_HOST;
}

/* ...and the last, since what runs at its exit is the host's code. */
static inline void thread_mark_as_hosts(void)
{
	cached_tag = thread_tag() | TAG_HOST;
}
