/* Opening, starting and closing a spill, and the calls that ask about it. */
#include "spill/spill.h"

#include "os/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_RUNNING 65536
#define DEFAULT_POOL_BYTES (64U << 20)

#if UINTPTR_MAX == UINT64_MAX
static_assert(sizeof(struct ringpool_spill_job) == 72, "public structs never change size");
static_assert(sizeof(struct ringpool_spill_request) == 88, "public structs never change size");
static_assert(sizeof(struct ringpool_spill_options) == 128, "public structs never change size");
static_assert(sizeof(struct ringpool_spill_stats) == 128, "public structs never change size");
#endif

bool spill_may_wait(const struct ringpool_spill *spill)
{
	return !ringpool_in_callback() && !pthread_equal(pthread_self(), spill->thread);
}

int spill_check(const struct ringpool_spill *spill, bool waits)
{
	if (!spill)
		return store_fail(-EINVAL, "spill must not be NULL");
	if (spill->pid != getpid())
		return store_fail(-ECHILD, "the spill belongs to the parent process");
	if (waits && !spill_may_wait(spill))
		return store_fail(-EDEADLK, "a callback must not wait for the store");
	return 0;
}

void ringpool_spill_options_init(struct ringpool_spill_options *options)
{
	if (options)
		*options = (struct ringpool_spill_options){
			.max_attempts = 10,
			.max_running = 256,
			.max_backlog = 100000000,
			.max_pending_bytes = 64U << 20,
			.retry_ns = SECOND,
			.max_retry_ns = 3600 * SECOND,
		};
}

/* NULL if none is broken. */
static const char *broken_rule(const struct ringpool_spill_options *options)
{
	static const uint64_t zeros[ARRAY_SIZE(options->reserved)];

	if (options->mode > RINGPOOL_SPILL_ALWAYS)
		return "mode must be overflow or always";
	if (!options->max_attempts || !options->max_backlog || !options->max_pending_bytes)
		return "max_attempts, max_backlog and max_pending_bytes must be at least 1";
	if (!options->max_running || options->max_running > MAX_RUNNING)
		return "max_running must be from 1 to 65536";
	if (options->retry_ns > options->max_retry_ns ||
	    options->max_retry_ns > RINGPOOL_SPILL_MAX_DELAY)
		return "retry_ns must not exceed max_retry_ns, nor that a year";
	if (options->flags & ~(uint64_t)RINGPOOL_SPILL_SHARED)
		return "flags has a bit that is not a spill's flag";
	if (options->reserved0 || memcmp(options->reserved, zeros, sizeof(zeros)) != 0)
		return "reserved must be zero";
	return NULL;
}

static void spill_init(struct ringpool_spill *spill, struct ringpool *pool,
		       const struct ringpool_spill_options *options)
{
	pthread_condattr_t monotonic;

	*spill = (struct ringpool_spill){.pool = pool,
					 .options = *options,
					 .pid = getpid(),
					 .id_base = record_id_base(),
					 .bell = -1,
					 .ready_since = NEVER};
	spill->options.max_backlog = min_u64(options->max_backlog, INT64_MAX);
	if (!options->max_pool_bytes)
		spill->options.max_pool_bytes = DEFAULT_POOL_BYTES;
	pthread_mutex_init(&spill->lock, NULL);
	pthread_mutex_init(&spill->store_lock, NULL);
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&spill->marks.has_answer, &monotonic);
	pthread_cond_init(&spill->has_round, &monotonic);
	pthread_condattr_destroy(&monotonic);
	list_init(&spill->submitted);
	list_init(&spill->rescued);
	list_init(&spill->queued);
	list_init(&spill->begun);
	list_init(&spill->finished);
}

static void spill_free(struct ringpool_spill *spill)
{
	if (spill->store)
		spill->store->ops->close(spill->store);
	if (spill->bell >= 0)
		close(spill->bell);
	ringpool_group_destroy(spill->running);
	pthread_cond_destroy(&spill->has_round);
	pthread_cond_destroy(&spill->marks.has_answer);
	pthread_mutex_destroy(&spill->store_lock);
	pthread_mutex_destroy(&spill->lock);
	spares_destroy(&spill->spares);
	free(spill->handlers);
	free(spill);
}

/* It takes none of the host's signals, and a full file gives it an error rather than SIGXFSZ. */
static int start_store_thread(struct ringpool_spill *spill)
{
	spill->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (spill->bell < 0)
		return store_fail(-errno, "cannot make an eventfd: %s", strerror(errno));
	pthread_mutex_lock(&spill->lock); /* `thread` is set before its first round */
	const int err = thread_start(&spill->thread, 0, store_thread_main, spill);

	pthread_mutex_unlock(&spill->lock);
	return err ? store_fail(err, "cannot start a thread: %s", strerror(-err)) : 0;
}

int ringpool_spill_open(struct ringpool_spill **spill, struct ringpool *pool, const char *store,
			const struct ringpool_spill_options *options)
{
	struct ringpool_spill_options defaults;

	if (spill)
		*spill = NULL;
	if (!spill || !pool || !store)
		return store_fail(-EINVAL, "spill, pool and store must not be NULL");
	if (ringpool_in_callback())
		return store_fail(-EDEADLK, "a callback must not wait for the store");
	ringpool_spill_options_init(&defaults);
	if (!options)
		options = &defaults;
	if (broken_rule(options))
		return store_fail(-EINVAL, "%s", broken_rule(options));

	struct ringpool_spill *const new = aligned_alloc(CACHE_LINE, sizeof(*new));

	if (!new)
		return store_fail(-ENOMEM, "out of memory");
	spill_init(new, pool, options);

	const unsigned flags = options->flags & RINGPOOL_SPILL_SHARED ? STORE_SHARED : 0;
	int err = ringpool_group_create(&new->running) ? store_fail(-ENOMEM, "out of memory")
						       : store_open(&new->store, store, flags);

	if (!err)
		err = start_store_thread(new);
	if (err)
		spill_free(new);
	else
		*spill = new;
	return err;
}

/* It waits for one round, so that a job submitted next is not stored for want of knowing better. */
int ringpool_spill_start(struct ringpool_spill *spill)
{
	int err = spill_check(spill, true);

	if (err)
		return err;
	pthread_mutex_lock(&spill->lock);
	const bool was_sealed = spill->sealed;

	spill->sealed = true;
	pthread_mutex_unlock(&spill->lock);
	if (was_sealed)
		return store_fail(-EALREADY, "the spill has started already");

	err = CALL_STORE(spill, start, spill->handlers, spill->handler_count);
	pthread_mutex_lock(&spill->lock);
	spill->sealed = spill->started = !err;
	spill_notify(spill);
	while (!err && !spill->rounds)
		pthread_cond_wait(&spill->has_round, &spill->lock);
	pthread_mutex_unlock(&spill->lock);
	return err;
}

static int check_outside_handlers(const struct ringpool_spill *spill)
{
	const int err = spill_check(spill, true);

	return !err && spill_in_handler(spill)
		       ? store_fail(-EDEADLK, "a handler must not wait for its own spill")
		       : err;
}

static bool takes_no_more(const struct ringpool_spill *spill)
{
	return spill->halted || spill->closing;
}

/* The lock, which it lets go of meanwhile. A direct job that fails is handed to the store thread
 * before it leaves the group, and a stored one may submit a direct one; so both must be empty at
 * once. A task that waits for the group runs its jobs, so it goes back there after each round. */
static int await_empty(struct ringpool_spill *spill, uint64_t deadline)
{
	const struct timespec until = to_timespec(min_u64(deadline, INT64_MAX));
	int err = 0;

	while (!err && (!spill->empty || ringpool_group_wait(spill->running, 0))) {
		const uint64_t rounds = spill->rounds;

		pthread_mutex_unlock(&spill->lock);
		err = ringpool_group_wait(spill->running,
					  deadline == NEVER ? RINGPOOL_FOREVER
							    : sub_or_zero(deadline, clock_now()));
		pthread_mutex_lock(&spill->lock);
		while (!err && !spill->empty && !takes_no_more(spill) && spill->rounds == rounds)
			err = -pthread_cond_timedwait(&spill->has_round, &spill->lock, &until);
		if (!err && !spill->empty)
			err = takes_no_more(spill)        ? -ESHUTDOWN
			      : deadline_passed(deadline) ? -ETIMEDOUT
							  : 0;
	}
	return err;
}

int ringpool_spill_wait_empty(struct ringpool_spill *spill, uint64_t timeout_ns)
{
	int err = check_outside_handlers(spill);

	if (err)
		return err;
	pthread_mutex_lock(&spill->lock);
	spill->waiters++;
	if (timeout_ns)
		spill_notify(spill); /* other processes may have added jobs */
	err = await_empty(spill, deadline_after(timeout_ns));
	spill->waiters--;
	pthread_cond_broadcast(&spill->has_round);
	pthread_mutex_unlock(&spill->lock);
	return err ? store_fail(err, "jobs are left: %s", strerror(-err)) : 0;
}

int ringpool_spill_get_stats(struct ringpool_spill *spill, struct ringpool_spill_stats *stats)
{
	if (!stats)
		return store_fail(-EINVAL, "stats must not be NULL");

	const int err = spill_check(spill, false);

	if (err)
		return err;
	pthread_mutex_lock(&spill->lock);
	*stats = spill->stats;
	pthread_mutex_unlock(&spill->lock);
	stats->direct = atomic_load(&spill->direct);
	stats->succeeded = atomic_load(&spill->succeeded);
	return 0;
}

int ringpool_spill_close(struct ringpool_spill *spill, uint64_t patience_ns)
{
	int err = check_outside_handlers(spill);

	if (err)
		return err;
	pthread_mutex_lock(&spill->lock);
	spill->closing = true;
	spill_notify(spill);
	pthread_mutex_unlock(&spill->lock);

	ringpool_group_cancel(spill->running);
	if (ringpool_group_wait(spill->running, RINGPOOL_FOREVER))
		return store_fail(-EDEADLK, "a callback must not wait for the handlers");

	pthread_mutex_lock(&spill->lock);
	spill->drained = true;
	spill->give_up = deadline_after(patience_ns);
	spill_notify(spill);
	while (spill->waiters)
		pthread_cond_wait(&spill->has_round, &spill->lock);
	pthread_mutex_unlock(&spill->lock);
	pthread_join(spill->thread, NULL);

	err = spill->close_error;
	if (err)
		store_fail(err, "%s", spill->close_words);
	spill_free(spill);
	return err;
}
