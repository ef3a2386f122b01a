#include "driver/uring/buffers.h"

#include <stdlib.h>
#include <sys/mman.h>

#define SLOTS 256
#define SLOTS_SIZE (SLOTS * sizeof(struct io_uring_buf))

struct buffers {
	struct io_uring_buf_ring *shared;
	struct item *lent[SLOTS]; /* to the kernel, by slot */
	uint16_t empty[SLOTS];    /* a stack of the slots that are not lent */
	unsigned empties;
};

int buffers_open(struct buffers **out, struct ring *ring)
{
	struct buffers *const buffers = calloc(1, sizeof(*buffers));

	if (!buffers)
		return -ENOMEM;
	buffers->shared =
		mmap(NULL, SLOTS_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (buffers->shared == MAP_FAILED) {
		free(buffers);
		return -ENOMEM;
	}

	struct io_uring_buf_reg shared = {
		.ring_addr = (uintptr_t)buffers->shared,
		.ring_entries = SLOTS,
		.bgid = BUFFER_GROUP,
	};
	const int err = io_uring_register_buf_ring(&ring->uring, &shared, 0);

	if (err) {
		buffers_close(buffers);
		return err;
	}
	for (uint16_t slot = 0; slot < SLOTS; slot++)
		buffers->empty[buffers->empties++] = slot;
	*out = buffers;
	return 0;
}

void buffers_close(struct buffers *buffers)
{
	for (unsigned slot = 0; slot < SLOTS; slot++)
		free(buffers->lent[slot]);
	munmap(buffers->shared, SLOTS_SIZE);
	free(buffers);
}

struct item *buffers_take(struct buffers *buffers, const struct ring_event *event)
{
	const uint16_t slot = (uint16_t)(event->flags >> IORING_CQE_BUFFER_SHIFT);
	struct item *const item = buffers->lent[slot];

	buffers->lent[slot] = NULL;
	buffers->empty[buffers->empties++] = slot;
	item->result = event->result;
	return item;
}

bool buffers_refill(struct buffers *buffers, struct spare_items *spares)
{
	while (buffers->empties) {
		struct item *const item = items_take_buffer(spares);

		if (!item)
			break;

		const uint16_t slot = buffers->empty[--buffers->empties];

		buffers->lent[slot] = item;
		io_uring_buf_ring_add(buffers->shared, item->bytes, RINGPOOL_BUFFER_SIZE, slot,
				      io_uring_buf_ring_mask(SLOTS), 0);
		io_uring_buf_ring_advance(buffers->shared, 1);
	}
	return buffers->empties < SLOTS;
}
