/* The buffers that one ring's receive streams share.
 *
 * A buffer that the kernel has filled leaves its slot, and another takes its place. So the slots
 * run out only within one batch of completions, however long a stream or a user holds on to one. */
#pragma once

#include "driver/items.h"
#include "driver/uring/ring.h"

#define BUFFER_GROUP 0

struct buffers;

int buffers_open(struct buffers **out, struct ring *ring) SYMBOL(buffers_open);

/* After the ring is closed. */
void buffers_close(struct buffers *buffers) SYMBOL(buffers_close);

/* Takes the buffer that an event has filled. */
struct item *buffers_take(struct buffers *buffers, const struct ring_event *event)
	SYMBOL(buffers_take);

/* Fills the empty slots. False if memory has run out and all of them are empty. */
bool buffers_refill(struct buffers *buffers, struct spare_items *spares) SYMBOL(buffers_refill);
