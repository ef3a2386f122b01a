/* A contestant's command line. */
#include "harness.h"
#include "meter.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *const *settings;
static bool *asked;

static const char *find_setting(const char *name)
{
	const size_t len = strlen(name);

	for (size_t i = 0; settings[i]; i++) {
		if (strncmp(settings[i], name, len) == 0 && settings[i][len] == '=') {
			asked[i] = true;
			return settings[i] + len + 1;
		}
	}
	return NULL;
}

uint64_t setting(const char *name, uint64_t fallback)
{
	const char *text = find_setting(name);
	char *end;

	if (!text)
		return fallback;
	errno = 0;
	const uint64_t value = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || errno)
		fail("%s must be a whole number, not '%s'", name, text);
	return value;
}

uint64_t setting_positive(const char *name, uint64_t fallback)
{
	const uint64_t value = setting(name, fallback);

	if (value == 0 || value > INT32_MAX)
		fail("%s must be from 1 to %d", name, INT32_MAX);
	return value;
}

const char *setting_text(const char *name)
{
	const char *text = find_setting(name);

	if (!text)
		fail("this workload needs %s=...", name);
	return text;
}

static int usage(void)
{
	fprintf(stderr, "Usage: %s WORKLOAD [NAME=VALUE...]\nWorkloads:", program_invocation_name);
	for (const struct workload *workload = workloads; workload->name; workload++)
		fprintf(stderr, " %s", workload->name);
	fputc('\n', stderr);
	return 2;
}

int main(int argc, char **argv)
{
	const struct workload *workload = workloads;

	if (argc < 2)
		return usage();
	while (workload->name && strcmp(workload->name, argv[1]) != 0)
		workload++;
	if (!workload->name)
		return usage();

	settings = argv + 2;
	asked = allocate(argc, sizeof(*asked));
	meter_init(setting_positive("count", 1000000));
	workload->run();
	for (size_t i = 0; settings[i]; i++) {
		if (!asked[i])
			fail("%s has no use for '%s'", workload->name, settings[i]);
	}
	meter_report();
	return 0;
}
