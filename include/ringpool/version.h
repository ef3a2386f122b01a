/**
 * Versions: the library's, and what its kernel can do.
 *
 * A program that is built against one release works with every later one.
 */
#ifndef RINGPOOL_VERSION_H
#define RINGPOOL_VERSION_H

#include <ringpool/base.h>

/** The version of these headers. RINGPOOL_VERSION_OF() makes a number to compare with. */
#define RINGPOOL_VERSION_MAJOR 1
#define RINGPOOL_VERSION_MINOR 1
#define RINGPOOL_VERSION_PATCH 0
#define RINGPOOL_VERSION_OF(major, minor, patch) ((major)*1000000U + (minor)*1000U + (patch))
#define RINGPOOL_VERSION \
	RINGPOOL_VERSION_OF(RINGPOOL_VERSION_MAJOR, RINGPOOL_VERSION_MINOR, RINGPOOL_VERSION_PATCH)

/** Returns the RINGPOOL_VERSION of the library that is running. */
RINGPOOL_API uint32_t ringpool_version(void);

/** Returns the same as text, such as "1.1.0". */
RINGPOOL_API const char *ringpool_version_string(void);

/** What a kernel may offer. A pool needs none that came after Linux 6.1. */
enum ringpool_feature {
	RINGPOOL_FEATURE_REGISTERED_RING = 1 << 0, /* a cheaper way into the ring */
	RINGPOOL_FEATURE_SEND_ZC = 1 << 1,         /* zero-copy send */
	RINGPOOL_FEATURE_FUTEX_WAIT = 1 << 2,      /* Linux 6.7: for ringpool_prep_sqe() only */
	RINGPOOL_FEATURE_NO_IOWAIT = 1 << 3, /* Linux 6.15: idle workers do not count as IO wait */
};

/**
 * Says which features the pool found, and which of those it uses. Either pointer may be NULL.
 * The epoll driver has none.
 *
 * Returns 0.
 */
RINGPOOL_API int ringpool_get_features(struct ringpool *pool, uint64_t *found, uint64_t *in_use);

/** Returns the name of one feature, such as "no_iowait", or NULL if there is no such feature. */
RINGPOOL_API const char *ringpool_feature_name(uint64_t feature);

#endif
