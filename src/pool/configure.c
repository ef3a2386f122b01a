/* Putting options into force, and reading them back. */
#include "crew/admission.h"
#include "crew/roster.h"
#include "pool/error.h"
#include "pool/options.h"
#include "pool/pool.h"

static void configure_crew(struct crew *crew, const struct ringpool_crew_options *options)
{
	crew_lock_both(crew);
	crew->options = *options;
	crew->extra = (uint32_t)min_u64(crew->extra, options->policy.extra_workers);
	crew_update_limits(crew);
	crew_settle_extra(crew);
	crew_share_room(crew);
	crew_restaff(crew);
	crew_unlock_both(crew);
	crew_ring_workers(crew); /* to retire, or to take more */
}

int pool_configure(struct ringpool *pool, const struct ringpool_options *options)
{
	if (crew_provide_seats(&pool->tasks, &options->tasks) ||
	    crew_provide_seats(&pool->io, &options->io))
		return error_say(-ENOMEM, "out of memory");
	configure_crew(&pool->io, &options->io);
	configure_crew(&pool->tasks, &options->tasks);
	return 0;
}

/* The name of a field that is fixed at creation and differs, or NULL. */
static const char *changed_field(const struct ringpool_options *old,
				 const struct ringpool_options *new)
{
#define COMPARE(field)                \
	if (old->field != new->field) \
		return #field;
	COMPARE(before_task)
	COMPARE(after_task)
	COMPARE(on_worker_start)
	COMPARE(on_worker_stop)
	COMPARE(on_abandon)
	COMPARE(on_saturation)
	COMPARE(on_slow_callback)
	COMPARE(hook_arg)
	COMPARE(slow_callback_ns)
	COMPARE(flags)
	COMPARE(stack_size)
	COMPARE(report_interval_ns)
	COMPARE(report_fd)
	COMPARE(trace_signal)
#undef COMPARE
	return new->name &&strcmp(old->name, new->name) != 0 ? "name" : NULL;
}

int ringpool_reconfigure(struct ringpool *pool, const struct ringpool_options *options)
{
	int err = pool_check(pool);

	error_clear();
	if (err || !options)
		return error_say(err ? err : -EINVAL,
				 err == -ECHILD ? "the pool belongs to the parent process"
						: "pool and options must not be NULL");
	if (options_check(options))
		return -EINVAL;

	const char *const field = changed_field(&pool->commons.options, options);

	if (field)
		return error_say(-EINVAL, "%s is fixed at creation, and must not change", field);

	commons_enter(&pool->commons);
	pthread_mutex_lock(&pool->reconfigure_lock);
	err = ringpool_is_shutdown(pool) ? error_say(-ESHUTDOWN, "the pool is shut down")
					 : pool_configure(pool, options);
	pthread_mutex_unlock(&pool->reconfigure_lock);
	commons_leave(&pool->commons);
	return err;
}

uint32_t ringpool_home_count(const struct ringpool *pool)
{
	return pool ? load_acquire(&pool->io.seats) : 0;
}

int ringpool_get_options(struct ringpool *pool, struct ringpool_options *options)
{
	const int err = options ? pool_check(pool) : -EINVAL;

	if (err)
		return err;
	*options = pool->commons.options;
	pthread_mutex_lock(&pool->reconfigure_lock);
	options->tasks = pool->tasks.options;
	options->io = pool->io.options;
	pthread_mutex_unlock(&pool->reconfigure_lock);
	return 0;
}
