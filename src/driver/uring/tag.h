/* The name that the kernel knows a request by: its `user_data`.
 *
 * To cancel a request, the kernel walks one of 64 hash chains, which hold all that wait. With
 * thousands in each, that is a cache miss for every step. (Its bulk cancels are worse: they start
 * over after each match.) But requests tend to be cancelled in about the order of their start. So a
 * tag is chosen to put a run of consecutive requests in one chain, which then stays in the cache.
 * If a kernel hashes otherwise, only that gain is lost. The benchmark's `receives-` rows
 * show the gain. */
#pragma once

#include "driver/request.h"

#define TAG_BUCKET_SHIFT 58
#define TAG_RUN 256

/* The kernel multiplies by the first, and takes the top bits. The second undoes that. */
#define TAG_HASH UINT64_C(0x61c8864680b583eb)
#define TAG_UNHASH UINT64_C(0xe217c1e66c88cc3)

static_assert(TAG_HASH * TAG_UNHASH == 1, "a tag must lead back to its request");

/* The bucket replaces the address's top bits, and the lowest bit says so. An address whose top bits
 * are in use, as with memory tagging, stays as it is. */
static inline uint64_t tag_of(const struct request *request)
{
	const uint64_t address = (uintptr_t)request;
	const uint64_t bucket = (uint64_t)request->bucket << TAG_BUCKET_SHIFT | 1;

	return (address | (address >> TAG_BUCKET_SHIFT ? 0 : bucket)) * TAG_UNHASH;
}

static inline struct request *tagged_request(uint64_t tag)
{
	const uint64_t hash = tag * TAG_HASH;
	const uint64_t address_bits = (UINT64_C(1) << TAG_BUCKET_SHIFT) - 2;

	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's format */
	return (struct request *)(uintptr_t)(hash & 1 ? hash & address_bits : hash);
}
