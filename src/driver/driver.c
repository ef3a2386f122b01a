/* The seam's calls, each passed on to the driver that was chosen. */
#include "driver/attempt.h"

#include <stdlib.h>

/* A branch, where a table of functions would keep io_uring's fast paths from being inlined. */
#define OF_KIND(kind, name) \
	(likely((kind) == RINGPOOL_DRIVER_URING) ? uring_##name : epolled_##name)

int driver_open(struct driver **out, enum ringpool_driver kind, enum driver_use use,
		struct bell *bell, struct helpers *helpers)
{
	struct driver *const driver = calloc(1, OF_KIND(kind, size(use)));

	if (!driver)
		return -ENOMEM;
	driver->kind = kind;

	const int err = OF_KIND(kind, open(driver, use, bell));

	if (err) {
		free(driver);
		return err;
	}
	aside_init(&driver->aside, OF_KIND(kind, aside_calls()), helpers, bell);
	driver->aside.may_block = use == DRIVER_FOR_TASKS;
	*out = driver;
	return 0;
}

void driver_close(struct driver *driver)
{
	aside_destroy(&driver->aside);
	known_destroy(&driver->known);
	OF_KIND(driver->kind, close(driver));
	items_destroy(&driver->spares);
	free(driver);
}

uint64_t driver_features(struct driver *driver)
{
	return OF_KIND(driver->kind, features(driver));
}

ALWAYS_INLINE bool driver_start(struct driver *driver, struct request *request)
{
	return OF_KIND(driver->kind, start(driver, request));
}

void driver_cancel(struct driver *driver, struct request *request)
{
	if (is_aside(request))
		aside_cancel(&driver->aside, request);
	else
		OF_KIND(driver->kind, cancel(driver, request));
}

ALWAYS_INLINE unsigned driver_backlog(const struct driver *driver)
{
	return OF_KIND(driver->kind, backlog(driver));
}

ALWAYS_INLINE bool driver_submit(struct driver *driver)
{
	return OF_KIND(driver->kind, submit(driver));
}

void driver_flush(struct driver *driver)
{
	OF_KIND(driver->kind, flush(driver));
}

ALWAYS_INLINE void driver_sleep(struct driver *driver, uint64_t deadline,
				const struct sleep_condition *unless)
{
	OF_KIND(driver->kind, sleep(driver, deadline, unless));
}

ALWAYS_INLINE void driver_pause(struct driver *driver, uint64_t deadline)
{
	OF_KIND(driver->kind, pause(driver, deadline));
}

ALWAYS_INLINE bool driver_reap(struct driver *driver, struct completion *completion)
{
	return OF_KIND(driver->kind, reap(driver, completion));
}

void driver_recycle(struct driver *driver, struct item *item)
{
	if (driver)
		items_give(&driver->spares, item);
	else
		free(item);
}
