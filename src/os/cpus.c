#include "os/cpus.h"

#include "os/file.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint32_t cpus_in_mask(void)
{
	cpu_set_t mask[8192 / CPU_SETSIZE]; /* the kernel's largest configuration */

	if (sched_getaffinity(0, sizeof(mask), mask))
		return 1;
	return (uint32_t)CPU_COUNT_S(sizeof(mask), mask);
}

/* Version 2 has "QUOTA PERIOD" in one file, version 1 a file for each. No quota is "max" or -1. */
static uint32_t quota_at(const char *cgroup, bool v2)
{
	char text[64];
	char *rest;

	if (!file_read(text, sizeof(text),
		       v2 ? "/sys/fs/cgroup%s/cpu.max" : "/sys/fs/cgroup/cpu%s/cpu.cfs_quota_us",
		       cgroup))
		return UINT32_MAX;

	const long long quota = strtoll(text, &rest, 10);

	if (!v2 && file_read(text, sizeof(text), "/sys/fs/cgroup/cpu%s/cpu.cfs_period_us", cgroup))
		rest = text;

	const long long period = strtoll(rest, NULL, 10);

	if (quota <= 0 || period <= 0)
		return UINT32_MAX;
	return (uint32_t)min_u64((uint64_t)((quota + period - 1) / period), UINT32_MAX);
}

/* Every ancestor's quota applies too. */
static uint32_t least_quota(char *cgroup, bool v2)
{
	uint32_t cpus = quota_at(cgroup, v2);

	for (char *slash; (slash = strrchr(cgroup, '/'));) {
		*slash = '\0';
		cpus = (uint32_t)min_u64(cpus, quota_at(cgroup, v2));
	}
	return cpus;
}

static bool names_cpu(char *controllers)
{
	while (controllers)
		if (strcmp(strsep(&controllers, ","), "cpu") == 0)
			return true;
	return false;
}

uint32_t usable_cpus(void)
{
	uint32_t cpus = cpus_in_mask();
	char text[PATH_MAX];

	if (!file_read(text, sizeof(text), "/proc/self/cgroup"))
		return cpus;
	for (char *lines = text; lines;) {
		char *line = strsep(&lines, "\n"); /* ID:CONTROLLERS:PATH */

		strsep(&line, ":");

		char *const controllers = strsep(&line, ":");
		const bool v2 = line && !*controllers;

		if (v2 || (line && names_cpu(controllers)))
			cpus = (uint32_t)min_u64(cpus, least_quota(line, v2));
	}
	return cpus;
}
