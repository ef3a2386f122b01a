/* The memory that streams receive into. A driver keeps some of what comes back to it. */
#pragma once

#include "driver/request.h"

#define MAX_SPARE_BUFFERS 256

/* Zeroed, it is empty. */
struct spare_items {
	struct item *buffers; /* ITEM_BYTES */
	unsigned buffer_count;
	bool wants_buffers; /* from the first that it takes on */
	struct item *datagram;
};

void items_destroy(struct spare_items *spares) SYMBOL(items_destroy);

/* An ITEM_BYTES, or an ITEM_DATAGRAM whose header is ready for recvmsg(2). NULL without memory. */
struct item *items_take_buffer(struct spare_items *spares) SYMBOL(items_take_buffer);
struct item *items_take_datagram(struct spare_items *spares) SYMBOL(items_take_datagram);

/* Takes back an item of any type, from any driver. */
void items_give(struct spare_items *spares, struct item *item) SYMBOL(items_give);
