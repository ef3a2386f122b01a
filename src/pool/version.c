/* What stays the same from release to release. */
#include <ringpool.h>

#include "os/base.h"

#if UINTPTR_MAX == UINT64_MAX
static_assert(sizeof(struct ringpool_job) == 448, "public structs never change size");
static_assert(sizeof(struct ringpool_policy) == 80, "public structs never change size");
static_assert(sizeof(struct ringpool_crew_options) == 176, "public structs never change size");
static_assert(sizeof(struct ringpool_options) == 592, "public structs never change size");
static_assert(sizeof(struct ringpool_crew_stats) == 304, "public structs never change size");
static_assert(sizeof(struct ringpool_stats) == 672, "public structs never change size");
static_assert(sizeof(struct ringpool_histogram) == 2624, "public structs never change size");
#endif

#define TEXT(number) #number
#define VERSION_TEXT(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

uint32_t ringpool_version(void)
{
	return RINGPOOL_VERSION;
}

const char *ringpool_version_string(void)
{
	return VERSION_TEXT(RINGPOOL_VERSION_MAJOR, RINGPOOL_VERSION_MINOR, RINGPOOL_VERSION_PATCH);
}
