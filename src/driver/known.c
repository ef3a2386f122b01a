#include "driver/known.h"

#include <stdlib.h>
#include <string.h>

#define UNUSED_KEPT 64

static struct descriptor *pop_unused(struct known *known)
{
	struct descriptor *const oldest = known->unused;

	known->unused = oldest->next;
	known->unused_count--;
	return oldest;
}

/* NULL if there is none that the helpers have left. */
static struct descriptor *take_unused(struct known *known)
{
	struct descriptor *const oldest = known->unused;

	for (size_t i = 0; oldest && i < ARRAY_SIZE(oldest->in_order); i++)
		if (oldest->has_queue[i] && !helper_queue_is_unused(&oldest->in_order[i]))
			return NULL;
	return oldest ? pop_unused(known) : NULL;
}

void known_destroy(struct known *known)
{
	while (known->unused) {
		struct descriptor *const descriptor = pop_unused(known);

		for (size_t i = 0; i < ARRAY_SIZE(descriptor->in_order); i++)
			if (descriptor->has_queue[i])
				helper_queue_await_unused(&descriptor->in_order[i]);
		free(descriptor);
	}
}

struct descriptor *known_use(struct known *known, int fd)
{
	struct descriptor **const bucket = &known->buckets[(unsigned)fd % DESCRIPTOR_BUCKETS];
	struct descriptor *descriptor = known_find(known, fd);

	if (descriptor) {
		descriptor->users++;
		return descriptor;
	}
	descriptor = take_unused(known);
	if (!descriptor)
		descriptor = malloc(sizeof(*descriptor));
	if (!descriptor)
		return NULL;
	memset(descriptor, 0, offsetof(struct descriptor, in_order));
	descriptor->next = *bucket;
	descriptor->fd = fd;
	descriptor->users = 1;
	descriptor->facts = descriptor_examine(fd);
	*bucket = descriptor;
	known_set_hint(known, fd, descriptor->facts.type == TYPE_SOCKET);
	return descriptor;
}

void known_release(struct known *known, struct descriptor *descriptor)
{
	if (--descriptor->users)
		return;

	struct descriptor **link = &known->buckets[(unsigned)descriptor->fd % DESCRIPTOR_BUCKETS];

	while (*link != descriptor)
		link = &(*link)->next;
	*link = descriptor->next;

	descriptor->next = NULL;
	*(known->unused ? known->unused_end : &known->unused) = descriptor;
	known->unused_end = &descriptor->next;
	known->unused_count++;
	for (struct descriptor *surplus;
	     known->unused_count > UNUSED_KEPT && (surplus = take_unused(known));)
		free(surplus);
}
