/* From an address to its store. An address is never quoted, since it may hold a password. */
#include "spill/store.h"

#include <string.h>
#include <strings.h>

static const struct scheme {
	const char *name;
	store_open_fn *open;
	const char *why_not; /* without `open` */
} schemes[] = {
	{"sqlite:", sqlite_store_open, NULL},
#ifdef RINGPOOL_REDIS
	{"redis:", redis_store_open, NULL},
#endif
#ifdef RINGPOOL_MYSQL
	{"mysql:", mysql_store_open, NULL},
	{"mariadb:", mysql_store_open, NULL},
#endif
	{"redis:", NULL, "this library was built without hiredis"},
	{"mysql:", NULL, "this library was built without libmariadb"},
	{"mariadb:", NULL, "this library was built without libmariadb"},
	{"rediss:", NULL, "rediss:// asks for TLS, which the Redis store does not have"},
};

int store_open(struct store **out, const char *address, unsigned flags)
{
	if (flags & STORE_READ_ONLY)
		flags |= STORE_EXISTING;
	for (const struct scheme *scheme = schemes; scheme < schemes + ARRAY_SIZE(schemes);
	     scheme++) {
		const size_t len = strlen(scheme->name);

		if (strncasecmp(address, scheme->name, len) == 0)
			return scheme->open ? scheme->open(out, address + len, flags)
					    : store_fail(-ENOTSUP, "%s", scheme->why_not);
	}
	return store_fail(-EINVAL, "a store must be sqlite:PATH, redis://HOST/STREAM or "
				   "mysql://USER@HOST/DATABASE");
}
