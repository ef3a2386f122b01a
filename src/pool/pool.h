/* A whole pool. Users, and the folders below this one, see only its first member. */
#pragma once

#include <ringpool/pool.h>

#include "driver/helpers.h"
#include "homes/queue.h"
#include "io/stacks.h"
#include "observe/reporter.h"
#include "tasks/run_queue.h"

#include <pthread.h>

struct pool {
	struct ringpool shared;
	struct run_queue tasks;
	struct io_crew io;

	pthread_t supervisor;
	_Atomic uint32_t ready; /* a latch: the core workers have started, or one has failed */
	int start_error;        /* before `ready` */
	uint64_t features;      /* likewise */

	pthread_mutex_t reconfigure_lock;
	struct reporting reporting;
	struct helpers helpers;
	struct stacks stacks;
};

static inline struct pool *pool_of(const struct ringpool *pool)
{
	return container_of(pool, struct pool, shared);
}

/* ringpool_create(). `may_fall_back`: to epoll, though nobody asked for it. */
int pool_create(struct ringpool **pool, const struct ringpool_options *options, bool may_fall_back)
	SYMBOL(pool_create);

/* Moves the pool on to a phase, unless it is past it. Async-signal-safe. */
void pool_advance(struct ringpool *pool, enum phase phase) SYMBOL(pool_advance);

/* Whether every accepted job has finished, or is only being published. */
bool pool_has_finished_all(const struct ringpool *pool) SYMBOL(pool_has_finished_all);

bool pool_is_publishing(const struct ringpool *pool) SYMBOL(pool_is_publishing);

/* Whether no place is taken, and no thread is in the middle of accepting a job without one. */
bool pool_is_quiet(const struct ringpool *pool) SYMBOL(pool_is_quiet);

/* Both crews' options, already checked. Returns 0 or -ENOMEM. */
int pool_configure(struct ringpool *pool, const struct ringpool_options *options)
	SYMBOL(pool_configure);
