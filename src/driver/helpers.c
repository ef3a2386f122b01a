#include "driver/helpers.h"

#include "os/thread.h"

#define HELPER_IDLE_TIME SECOND
#define HELPER_START_AGAIN (20 * MILLISECOND)
#define HELPER_JOIN_AGAIN MILLISECOND

/* The moves between AWAKE and IDLE are made under the set's lock. */
enum helper_state {
	HELPER_VACANT,
	HELPER_AWAKE,
	HELPER_IDLE,
	HELPER_GONE, /* and not joined yet */
};

void helpers_init(struct helpers *helpers, const char *pool_name, struct bell *supervisor)
{
	helpers->pool_name = pool_name;
	helpers->supervisor = supervisor;
	for (struct helper_set *set = helpers->sets; set < helpers->sets + HELPER_SETS; set++) {
		set->all = helpers;
		list_init(&set->offers);
		list_init(&set->idle);
		for (size_t i = 0; i < ARRAY_SIZE(set->helpers); i++) {
			set->helpers[i].set = set;
			set->helpers[i].bell.fd = -1;
		}
	}
}

static void call_supervisor(struct helpers *helpers)
{
	atomic_store(&helpers->need_supervisor, true);
	bell_ring(helpers->supervisor);
}

static void add_offer(struct helper_set *set, struct offer *offer)
{
	lock_assert_held(&set->lock);
	list_append(&set->offers, &offer->link);
	add_alone(&set->offered, 1);
}

static void remove_offer(struct helper_set *set, struct offer *offer)
{
	lock_assert_held(&set->lock);
	list_remove(&offer->link);
	list_init(&offer->link);
	add_alone(&set->offered, -1);
}

static bool lacks_helper(const struct helper_set *set)
{
	lock_assert_held(&set->lock);
	return load_relaxed(&set->offered) > set->coming;
}

/* Returns one that the caller must wake, or NULL. */
static struct helper *take_idle_helper(struct helper_set *set)
{
	struct list *const link = list_pop(&set->idle);

	if (!link)
		return NULL;

	struct helper *const helper = container_of(link, struct helper, idle);

	atomic_store(&helper->state, HELPER_AWAKE);
	set->coming++;
	return helper;
}

void helpers_offer(struct helper_set *set, struct offer *offer)
{
	lock_take(&set->lock);
	add_offer(set, offer);

	const bool lacks = lacks_helper(set);
	struct helper *const idle = lacks ? take_idle_helper(set) : NULL;
	const bool may_grow = set->threads < RINGPOOL_MAX_HELPERS;

	lock_release(&set->lock);
	if (idle)
		futex_wake(&idle->state);
	else if (lacks && may_grow)
		call_supervisor(set->all);
}

bool helpers_withdraw(struct helper_set *set, struct offer *offer)
{
	lock_take(&set->lock);

	const bool waits = !list_is_empty(&offer->link);

	if (waits)
		remove_offer(set, offer);
	lock_release(&set->lock);
	return waits;
}

/* Lets go of the lock meanwhile. False if nobody came for it in time. */
static bool await_offer(struct helper *helper)
{
	struct helper_set *const set = helper->set;

	atomic_store(&helper->state, HELPER_IDLE);
	list_prepend(&set->idle, &helper->idle);
	lock_release(&set->lock);

	const uint64_t deadline = deadline_after(HELPER_IDLE_TIME);

	while (atomic_load(&helper->state) == HELPER_IDLE &&
	       futex_wait(&helper->state, HELPER_IDLE, deadline))
		;
	lock_take(&set->lock);
	if (atomic_load(&helper->state) == HELPER_IDLE) {
		list_remove(&helper->idle);
		return false;
	}
	set->coming--;
	return true;
}

/* Lets go of the lock meanwhile. */
static void take_offer(struct helper_set *set, struct helper *helper)
{
	struct offer *const offer = container_of(set->offers.next, struct offer, link);

	remove_offer(set, offer);
	lock_release(&set->lock);

	const bool again = offer->work(offer, helper);

	lock_take(&set->lock);
	if (again)
		add_offer(set, offer);
}

static void *helper_main(void *arg)
{
	struct helper *const helper = arg;
	struct helper_set *const set = helper->set;

	thread_set_name(set->all->pool_name, "help", 0);
	lock_take(&set->lock);
	set->coming--;
	do {
		while (!list_is_empty(&set->offers))
			take_offer(set, helper);
	} while (!set->closing && await_offer(helper));
	lock_release(&set->lock);

	if (helper->driver_data)
		helper->free_driver_data(helper->driver_data);
	helper->driver_data = NULL;
	atomic_store(&helper->state, HELPER_GONE);
	call_supervisor(set->all);
	return NULL;
}

static void count_threads(struct helper_set *set, int threads, int coming)
{
	lock_take(&set->lock);
	set->threads += (uint32_t)threads;
	set->coming += (uint32_t)coming;
	lock_release(&set->lock);
}

/* Counts the new thread, if one is needed. */
static bool reserve_thread(struct helper_set *set)
{
	lock_take(&set->lock);

	const bool lacks = lacks_helper(set);

	set->threads += lacks;
	set->coming += lacks;
	lock_release(&set->lock);
	return lacks;
}

static void report_lack_of_threads(struct helper_set *set)
{
	lock_take(&set->lock);
	for (uint32_t left = set->threads ? 0 : load_relaxed(&set->offered);
	     left && !list_is_empty(&set->offers); left--)
		take_offer(set, NULL);
	lock_release(&set->lock);
}

static uint64_t supervise_set(struct helper_set *set)
{
	struct helper *const end = set->helpers + RINGPOOL_MAX_HELPERS;
	uint64_t next = NEVER;

	for (struct helper *helper = set->helpers; helper < end; helper++) {
		if (atomic_load(&helper->state) != HELPER_GONE)
			continue;
		if (pthread_tryjoin_np(helper->thread, NULL)) {
			next = deadline_after(HELPER_JOIN_AGAIN);
			continue;
		}
		atomic_store(&helper->state, HELPER_VACANT);
		count_threads(set, -1, 0);
	}
	for (struct helper *helper = set->helpers; helper < end; helper++) {
		if (atomic_load(&helper->state) != HELPER_VACANT)
			continue;
		if (!reserve_thread(set))
			break;
		atomic_store(&helper->state, HELPER_AWAKE);
		if (thread_start(&helper->thread, 0, helper_main, helper)) {
			atomic_store(&helper->state, HELPER_VACANT);
			count_threads(set, -1, -1);
			report_lack_of_threads(set);
			return min_u64(next, deadline_after(HELPER_START_AGAIN));
		}
	}
	return next;
}

uint64_t helpers_supervise(struct helpers *helpers)
{
	uint64_t next = NEVER;

	if (!atomic_exchange(&helpers->need_supervisor, false))
		return NEVER;
	for (size_t i = 0; i < HELPER_SETS; i++)
		next = min_u64(next, supervise_set(&helpers->sets[i]));
	if (next != NEVER)
		atomic_store(&helpers->need_supervisor, true);
	return next;
}

static void dismiss_helpers(struct helper_set *set)
{
	for (;;) {
		lock_take(&set->lock);
		set->closing = true;

		struct helper *const idle = take_idle_helper(set);

		lock_release(&set->lock);
		if (!idle)
			return;
		futex_wake(&idle->state);
	}
}

void helpers_finish(struct helpers *helpers)
{
	for (struct helper_set *set = helpers->sets; set < helpers->sets + HELPER_SETS; set++) {
		dismiss_helpers(set);
		for (size_t i = 0; i < ARRAY_SIZE(set->helpers); i++) {
			if (atomic_load(&set->helpers[i].state) != HELPER_VACANT)
				pthread_join(set->helpers[i].thread, NULL);
			bell_close(&set->helpers[i].bell);
		}
	}
}
