/* A pool's helper threads, which make the calls that would hold up a home.
 *
 * They come in sets with a cap each, so that calls which take long never use up the threads that
 * quick ones need. A set takes offers of work in turn. The supervisor starts a helper when an offer
 * finds none idle, and one that has been idle for a second leaves. */
#pragma once

#include <ringpool/ops.h>

#include "os/bell.h"
#include "os/list.h"
#include "os/lock.h"

#include <pthread.h>

enum helper_set_name {
	HELP_WITH_FILES, /* reads, writes and opens, which are mostly quick */
	HELP_WITH_DISKS, /* syncs, allocation and large closes, which take as long as a disk does */
	HELP_WITH_PEERS, /* what takes as long as someone else likes */
	HELPER_SETS
};

struct helper {
	struct helper_set *set;
	_Atomic uint32_t state; /* enum helper_state */
	struct list idle;
	pthread_t thread;

	/* For a driver that makes calls which can be interrupted. */
	struct bell bell;
	void *driver_data;
	void (*free_driver_data)(void *data); /* before the thread ends */
};

/* Work for one helper. `work` returns true to be offered again, behind the others. While the set
 * has no thread and cannot start one, the supervisor calls it with NULL, and it must not block. */
struct offer {
	struct list link; /* the set's lock; to itself while it is not waiting */
	bool (*work)(struct offer *offer, struct helper *helper);
};

struct helper_set {
	struct helpers *all;
	struct lock lock;
	struct list offers; /* oldest first */
	_Atomic uint32_t offered;
	struct list idle; /* newest first, so that the rest get to leave */
	uint32_t coming;  /* helpers that are awake or starting, and will look at the offers */
	uint32_t threads;
	bool closing;
	struct helper helpers[RINGPOOL_MAX_HELPERS];
};

struct helpers {
	const char *pool_name;
	struct bell *supervisor;
	_Atomic bool need_supervisor;
	struct helper_set sets[HELPER_SETS];
};

/* `helpers` must be zeroed. */
void helpers_init(struct helpers *helpers, const char *pool_name, struct bell *supervisor)
	SYMBOL(helpers_init);

void helpers_offer(struct helper_set *set, struct offer *offer) SYMBOL(helpers_offer);

/* False if a helper has it already. */
bool helpers_withdraw(struct helper_set *set, struct offer *offer) SYMBOL(helpers_withdraw);

/* For the supervisor: starts and joins threads. Returns when to call again without the bell. */
uint64_t helpers_supervise(struct helpers *helpers) SYMBOL(helpers_supervise);

/* For the supervisor, once all drivers that use them are closed: ends the threads. */
void helpers_finish(struct helpers *helpers) SYMBOL(helpers_finish);
