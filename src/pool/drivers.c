#include "pool/drivers.h"

#include "pool/error.h"

#include <stdio.h>
#include <stdlib.h>

#define LONGEST_SHOWN 32 /* bytes of a name that is not known */

static const char *const driver_names[] = {
	[RINGPOOL_DRIVER_AUTO] = "auto",
	[RINGPOOL_DRIVER_URING] = "uring",
	[RINGPOOL_DRIVER_EPOLL] = "epoll",
};

/* Unlike strcasecmp(), whatever the locale: a Turkish one has another capital for "i". */
static bool is_spelt(const char *text, const char *name)
{
	while (*name && (*text | ('a' ^ 'A')) == *name)
		text++, name++;
	return !*name && !*text;
}

/* A file of variables with CRLF leaves a byte that would not show. */
static int refuse_driver_name(const char *name)
{
	char shown[4 * LONGEST_SHOWN + 1], *end = shown;
	size_t len = 0;

	for (; name[len] && len < LONGEST_SHOWN; len++) {
		const unsigned char c = (unsigned char)name[len];

		end += sprintf(end, c < ' ' || c > '~' || c == '"' || c == '\\' ? "\\x%02x" : "%c",
			       c);
	}
	return error_say(-EINVAL, "RINGPOOL_DRIVER is \"%s%s\", and must be uring, epoll or auto",
			 shown, name[len] ? "..." : "");
}

int driver_choose(struct driver_choice *choice, const struct ringpool_options *options,
		  bool may_fall_back)
{
	if (options->driver != RINGPOOL_DRIVER_AUTO) {
		*choice = (struct driver_choice){options->driver, "set in the options"};
		return 0;
	}

	const char *const name = secure_getenv("RINGPOOL_DRIVER");

	if (!name || !*name) {
		*choice = (struct driver_choice){may_fall_back ? RINGPOOL_DRIVER_AUTO
							       : RINGPOOL_DRIVER_URING,
						 "the default"};
		return 0;
	}
	for (enum ringpool_driver kind = RINGPOOL_DRIVER_AUTO; kind <= RINGPOOL_DRIVER_EPOLL;
	     kind++) {
		if (is_spelt(name, driver_names[kind])) {
			*choice = (struct driver_choice){kind, kind ? "set by RINGPOOL_DRIVER"
								    : "the default"};
			return 0;
		}
	}
	return refuse_driver_name(name);
}

/* NULL for a shortage, which may pass, and would leave a server on the slower driver for good. */
static const char *reason_to_fall_back(int err)
{
	switch (-err) {
	case EPERM: /* a seccomp profile, or the sysctl */
		return "io_uring is forbidden: EPERM";
	case EACCES: /* SELinux or AppArmor */
		return "io_uring is forbidden: EACCES";
	case ENOSYS:
	case EINVAL:
	case EOPNOTSUPP:
		return "io_uring is missing or too old";
	default:
		return NULL;
	}
}

int driver_open_first(struct driver **out, struct ringpool *pool)
{
	struct driver_choice *const choice = &pool->driver;
	struct bell *const bell = &pool->supervisor.bell;

	if (choice->kind == RINGPOOL_DRIVER_AUTO) {
		choice->kind = RINGPOOL_DRIVER_URING;

		const int err = driver_open(out, choice->kind, DRIVER_FOR_TASKS, bell, NULL);

		if (!reason_to_fall_back(err))
			return err;
		*choice = (struct driver_choice){RINGPOOL_DRIVER_EPOLL, reason_to_fall_back(err)};
	}
	return driver_open(out, choice->kind, DRIVER_FOR_TASKS, bell, NULL);
}

enum ringpool_driver ringpool_get_driver(const struct ringpool *pool)
{
	return pool ? pool->driver.kind : RINGPOOL_DRIVER_AUTO;
}

const char *ringpool_get_driver_reason(const struct ringpool *pool)
{
	return pool ? pool->driver.reason : "";
}

const char *ringpool_driver_name(enum ringpool_driver driver)
{
	return (unsigned)driver < ARRAY_SIZE(driver_names) ? driver_names[driver] : NULL;
}
