/* What one driver knows about the descriptors that it reads and writes.
 *
 * A user may close a descriptor at any time that it has no job, and get the same number for
 * something else. So facts are kept only while an attempt uses them. Beyond that there is a hint
 * for sockets, whose calls fail harmlessly on anything else. */
#pragma once

#include "driver/descriptor.h"
#include "driver/helper_queue.h"

#define DESCRIPTOR_BUCKETS 512
#define SOCKET_HINTS 32768 /* descriptors */

struct descriptor {
	struct descriptor *next;
	int fd;
	uint32_t users;
	uint32_t splices; /* of those, that a helper makes for the epoll driver */
	struct descriptor_facts facts;
	bool refuses_tries; /* RWF_NOWAIT */
	bool is_resident;
	uint8_t reads;    /* that could not be tried; `is_resident` is renewed when it wraps */
	int8_t is_direct; /* 1 or -1, once it has been asked whether it has O_DIRECT */

	/* Each is made when it is first needed. A device's reads must not wait for its writes, so
	 * they have the second. */
	bool has_queue[2];
	struct helper_queue in_order[2];
};

/* Zeroed, it is empty. */
struct known {
	struct descriptor *buckets[DESCRIPTOR_BUCKETS];
	struct descriptor *unused; /* oldest first, since a helper may still be leaving its queue */
	struct descriptor **unused_end;
	uint32_t unused_count;
	uint64_t sockets[SOCKET_HINTS / 64];
};

void known_destroy(struct known *known) SYMBOL(known_destroy);

/* NULL unless an attempt uses it. */
static inline struct descriptor *known_find(const struct known *known, int fd)
{
	struct descriptor *found = known->buckets[(unsigned)fd % DESCRIPTOR_BUCKETS];

	while (found && found->fd != fd)
		found = found->next;
	return found;
}

/* Finds or examines it, and counts one more user. NULL without memory. */
struct descriptor *known_use(struct known *known, int fd) SYMBOL(known_use);
void known_release(struct known *known, struct descriptor *descriptor) SYMBOL(known_release);

/* As descriptor_is_resident(). Swap can be turned on at any time, so it asks again now and then. */
static inline bool known_is_resident(struct descriptor *file)
{
	if (!file->reads++)
		file->is_resident = descriptor_is_resident(file->fd);
	return file->is_resident;
}

/* Whether a read or a write goes to a device that is known to have had writes in order. */
static inline bool known_queues_writes(const struct descriptor *device, const struct op *op)
{
	return op_is(op, OP_OUT) && device->has_queue[0];
}

static inline bool known_hints_socket(const struct known *known, int fd)
{
	return (unsigned)fd < SOCKET_HINTS && (known->sockets[fd / 64] >> fd % 64 & 1);
}

static inline void known_set_hint(struct known *known, int fd, bool is_socket)
{
	if ((unsigned)fd < SOCKET_HINTS && known_hints_socket(known, fd) != is_socket)
		known->sockets[fd / 64] ^= UINT64_C(1) << fd % 64;
}
