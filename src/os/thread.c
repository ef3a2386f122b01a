#include "os/thread.h"

#include "os/file.h"

#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#define NAME_MAX_LEN 15

void thread_set_name(const char *pool, const char *role, uint32_t number)
{
	char suffix[NAME_MAX_LEN + 1];
	char name[2 * sizeof(suffix)];

	snprintf(suffix, sizeof(suffix), "-%s%.0u", role, number);

	size_t len = strnlen(pool, NAME_MAX_LEN - strlen(suffix));

	while (len && (pool[len] & 0xc0) == 0x80) /* not in the middle of a UTF-8 character */
		len--;
	snprintf(name, sizeof(name), "%.*s%s", (int)len, pool, suffix);
	pthread_setname_np(pthread_self(), name);
}

bool thread_is_runnable(pid_t tid)
{
	char stat[64]; /* "TID (NAME) STATE ...", where only the name can hold a bracket */

	if (!file_read(stat, sizeof(stat), "/proc/self/task/%d/stat", tid))
		return false;

	const char *const name_end = strrchr(stat, ')');

	return name_end && strncmp(name_end, ") R", 3) == 0;
}

uint64_t thread_sleep_count(void)
{
	struct rusage usage = {0};

	getrusage(RUSAGE_THREAD, &usage);
	return (uint64_t)usage.ru_nvcsw;
}
