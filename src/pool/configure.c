/* Putting options into force, and reading them back. */
#include "crew/self.h"
#include "pool/error.h"
#include "pool/options.h"
#include "pool/pool.h"

int pool_configure(struct ringpool *pool, const struct ringpool_options *options)
{
	const struct crews_options crews = {
		.of = {[RINGPOOL_TASK_CREW] = options->tasks, [RINGPOOL_IO_CREW] = options->io}};

	if (crew_provide_seats(pool->tasks, &options->tasks) ||
	    crew_provide_seats(pool->io, &options->io))
		return error_say(-ENOMEM, "out of memory");
	snapshot_write(&pool->crews_options, &crews);
	crew_configure(pool->io, &options->io);
	crew_configure(pool->tasks, &options->tasks);
	return 0;
}

/* The name of a field that is fixed at creation and differs, or NULL. */
static const char *changed_field(const struct ringpool *pool, const struct ringpool_options *wanted)
{
	const struct ringpool_options *const old = &pool->options;

	if (wanted->driver != old->driver && wanted->driver != pool->driver.kind)
		return "driver";
#define COMPARE(field)                   \
	if (old->field != wanted->field) \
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
	COMPARE(fiber_stack_size)
	COMPARE(report_interval_ns)
	COMPARE(report_fd)
	COMPARE(trace_signal)
#undef COMPARE
	return wanted->name && strcmp(old->name, wanted->name) != 0 ? "name" : NULL;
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

	const char *const field = changed_field(pool, options);

	if (field)
		return error_say(-EINVAL, "%s is fixed at creation, and must not change", field);

	pool_enter(pool, HOLD_MEMORY);
	pthread_mutex_lock(&pool_of(pool)->reconfigure_lock);
	err = ringpool_is_shutdown(pool) ? error_say(-ESHUTDOWN, "the pool is shut down")
					 : pool_configure(pool, options);
	pthread_mutex_unlock(&pool_of(pool)->reconfigure_lock);
	pool_leave(pool, HOLD_MEMORY);
	return err;
}

uint32_t ringpool_home_count(const struct ringpool *pool)
{
	return pool ? load_acquire(&pool->io->seats) : 0;
}

int ringpool_get_options(struct ringpool *pool, struct ringpool_options *options)
{
	const int err = options ? pool_check(pool) : -EINVAL;

	if (!err)
		*options = pool_options(pool);
	return err;
}
