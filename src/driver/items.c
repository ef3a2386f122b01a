#include "driver/items.h"

#include <stdlib.h>

void items_destroy(struct spare_items *spares)
{
	while (spares->buffers)
		free(items_take_buffer(spares));
	free(spares->datagram);
}

struct item *items_take_buffer(struct spare_items *spares)
{
	struct item *item = spares->buffers;

	if (likely(item)) {
		spares->buffers = item->next;
		spares->buffer_count--;
		return item;
	}
	spares->wants_buffers = true;
	item = malloc(sizeof(*item) + RINGPOOL_BUFFER_SIZE);
	if (item)
		item->type = ITEM_BYTES;
	return item;
}

struct item *items_take_datagram(struct spare_items *spares)
{
	struct item *const item = spares->datagram
					  ? spares->datagram
					  : malloc(sizeof(struct item) + sizeof(struct datagram));

	if (!item)
		return NULL;

	struct datagram *const datagram = item_datagram(item);

	spares->datagram = NULL;
	item->type = ITEM_DATAGRAM;
	datagram->segment = (struct iovec){datagram->bytes, sizeof(datagram->bytes)};
	datagram->header = (struct msghdr){
		.msg_name = &datagram->from,
		.msg_namelen = sizeof(datagram->from),
		.msg_iov = &datagram->segment,
		.msg_iovlen = 1,
	};
	return item;
}

void items_give(struct spare_items *spares, struct item *item)
{
	if (item->type == ITEM_BYTES && spares->wants_buffers &&
	    spares->buffer_count < MAX_SPARE_BUFFERS) {
		item->next = spares->buffers;
		spares->buffers = item;
		spares->buffer_count++;
	} else if (item->type == ITEM_DATAGRAM && !spares->datagram) {
		spares->datagram = item;
	} else {
		free(item);
	}
}
