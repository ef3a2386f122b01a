/* The handlers, by name. */
#include "spill/spill.h"

#include <stdlib.h>
#include <string.h>

int spill_check_name(const char *name)
{
	if (name && *name && strnlen(name, RINGPOOL_SPILL_MAX_NAME + 1) <= RINGPOOL_SPILL_MAX_NAME)
		return 0;
	return store_fail(-EINVAL, "a handler's name must have from 1 to %d bytes",
			  RINGPOOL_SPILL_MAX_NAME);
}

/* A handler begins with its name. */
static int compare_names(const void *a, const void *b)
{
	return strcmp(a, b);
}

const struct handler *spill_find_handler(const struct ringpool_spill *spill, const char *name)
{
	if (!spill->handlers)
		return NULL;
	return bsearch(name, spill->handlers, spill->handler_count, sizeof(struct handler),
		       compare_names);
}

static int add_handler(struct ringpool_spill *spill, const char *name,
		       ringpool_spill_handler_fn *fn, void *arg)
{
	if (spill->sealed)
		return store_fail(-EBUSY, "handlers must be registered before the spill starts");
	if (spill_find_handler(spill, name))
		return store_fail(-EEXIST, "a handler of that name is registered already");

	struct handler *const handlers =
		reallocarray(spill->handlers, spill->handler_count + 1, sizeof(*handlers));

	if (!handlers)
		return store_fail(-ENOMEM, "out of memory");
	handlers[spill->handler_count] = (struct handler){.fn = fn, .arg = arg};
	memcpy(handlers[spill->handler_count].name, name, strlen(name) + 1);
	spill->handlers = handlers;
	qsort(handlers, ++spill->handler_count, sizeof(*handlers), compare_names);
	return 0;
}

int ringpool_spill_register(struct ringpool_spill *spill, const char *name,
			    ringpool_spill_handler_fn *handler, void *arg)
{
	int err = handler ? spill_check(spill, false)
			  : store_fail(-EINVAL, "handler must not be NULL");

	if (!err)
		err = spill_check_name(name);
	if (err)
		return err;
	pthread_mutex_lock(&spill->lock);
	err = add_handler(spill, name, handler, arg);
	pthread_mutex_unlock(&spill->lock);
	return err;
}
