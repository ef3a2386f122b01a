#include "job/semaphore.h"

#include <limits.h>
#include <stdlib.h>

/* Two counts in one word. Whoever brings both to 0 frees the semaphore. */
#define USED_BY_CALL UINT64_C(1) /* its creator, and each release that is under way */
#define USED_BY_JOB (UINT64_C(1) << 32)

struct ringpool_semaphore {
	_Atomic uint64_t users;
	_Atomic unsigned permits;
	_Atomic unsigned wanted; /* by the oldest waiter, when the list was last served */
	struct wait_list waiting;
};

static bool grant_permits(struct wait_list *list, struct watcher *watcher)
{
	struct ringpool_semaphore *const semaphore =
		container_of(list, struct ringpool_semaphore, waiting);

	/* Say, then look. Pairs with add-then-look in ringpool_semaphore_release(). */
	if (load_relaxed(&semaphore->wanted) != watcher->wants)
		atomic_store(&semaphore->wanted, watcher->wants);
	if (atomic_load(&semaphore->permits) < watcher->wants ||
	    !watcher_move(watcher, WATCHER_CHOSEN))
		return false;
	atomic_fetch_sub(&semaphore->permits, watcher->wants);
	return true;
}

int ringpool_semaphore_create(struct ringpool_semaphore **semaphore, unsigned permits)
{
	if (!semaphore)
		return -EINVAL;
	*semaphore = malloc(sizeof(**semaphore));
	if (!*semaphore)
		return -ENOMEM;
	atomic_init(&(*semaphore)->users, USED_BY_CALL);
	atomic_init(&(*semaphore)->permits, permits);
	atomic_init(&(*semaphore)->wanted, 0);
	wait_list_init(&(*semaphore)->waiting, grant_permits);
	return 0;
}

static void stop_using(struct ringpool_semaphore *semaphore, uint64_t user)
{
	happens_before(&semaphore->users);
	if (atomic_fetch_sub(&semaphore->users, user) == user) {
		happens_after(&semaphore->users);
		free(semaphore);
	}
}

int ringpool_semaphore_destroy(struct ringpool_semaphore *semaphore)
{
	if (!semaphore)
		return -EINVAL;
	if (atomic_load(&semaphore->users) >= USED_BY_JOB)
		return -EBUSY;
	stop_using(semaphore, USED_BY_CALL);
	return 0;
}

static bool add_permits(struct ringpool_semaphore *semaphore, unsigned more)
{
	unsigned permits = load_relaxed(&semaphore->permits);

	happens_before(&semaphore->permits);
	do {
		if (more > UINT_MAX - permits)
			return false;
	} while (!atomic_compare_exchange_weak(&semaphore->permits, &permits, permits + more));
	race_point();
	return true;
}

/* Whoever gets the permits may destroy the semaphore while this is still in it. A release that can
 * serve nobody does not ask, or a stream of them could keep a home serving. */
int ringpool_semaphore_release(struct ringpool_semaphore *semaphore, unsigned permits)
{
	if (!semaphore)
		return -EINVAL;
	atomic_fetch_add(&semaphore->users, USED_BY_CALL);

	const bool fits = add_permits(semaphore, permits);

	if (fits && !wait_list_is_empty(&semaphore->waiting) &&
	    atomic_load(&semaphore->permits) >= atomic_load(&semaphore->wanted))
		wait_list_serve(&semaphore->waiting);
	stop_using(semaphore, USED_BY_CALL);
	return fits ? 0 : -EOVERFLOW;
}

void semaphore_count_in(struct ringpool_semaphore *semaphore)
{
	atomic_fetch_add(&semaphore->users, USED_BY_JOB);
}

void semaphore_count_out(struct ringpool_semaphore *semaphore)
{
	stop_using(semaphore, USED_BY_JOB);
}

enum watch_result semaphore_watch(struct ringpool_semaphore *semaphore, struct watcher *watcher,
				  bool give_up)
{
	if (give_up)
		wait_list_withdraw(&semaphore->waiting, watcher);
	else if (watcher_is(watcher, WATCHER_UNLISTED))
		wait_list_join(&semaphore->waiting, watcher);
	if (watcher_is_out(watcher))
		return WATCH_GOES_ON;
	if (!watcher_is(watcher, WATCHER_CHOSEN))
		return WATCH_GIVEN_UP;
	happens_after(&semaphore->permits);
	return WATCH_OVER;
}
