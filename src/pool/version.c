/* What stays the same from release to release, and what differs from kernel to kernel. */
#include <ringpool.h>

#include "pool/pool.h"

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

int ringpool_get_features(struct ringpool *pool, uint64_t *found, uint64_t *in_use)
{
	const int err = pool_check(pool);

	if (!err && found)
		*found = pool->features;
	if (!err && in_use)
		*in_use = pool->features & ~(uint64_t)RINGPOOL_FEATURE_FUTEX_WAIT;
	return err;
}

const char *ringpool_feature_name(uint64_t feature)
{
	switch (feature) {
	case RINGPOOL_FEATURE_REGISTERED_RING:
		return "registered_ring";
	case RINGPOOL_FEATURE_SEND_ZC:
		return "send_zc";
	case RINGPOOL_FEATURE_FUTEX_WAIT:
		return "futex_wait";
	case RINGPOOL_FEATURE_NO_IOWAIT:
		return "no_iowait";
	default:
		return NULL;
	}
}
