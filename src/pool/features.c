/* What differs from kernel to kernel. */
#include <ringpool/version.h>

#include "pool/pool.h"

int ringpool_get_features(struct ringpool *pool, uint64_t *found, uint64_t *in_use)
{
	const int err = pool_check(pool);

	if (!err && found)
		*found = pool_of(pool)->features;
	if (!err && in_use)
		*in_use = pool_of(pool)->features & ~(uint64_t)RINGPOOL_FEATURE_FUTEX_WAIT;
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
