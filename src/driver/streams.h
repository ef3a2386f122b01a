/* What a stream's results mean, whichever driver got them. */
#pragma once

#include "driver/attempt.h"

/* Asks the socket's type, once. Returns 0, or -errno. */
int stream_learn_type(struct request *request) SYMBOL(stream_learn_type);

/* For a datagram stream: takes the `item` that its attempt receives into. Otherwise it ends the
 * attempt, and returns NULL. */
struct msghdr *datagram_stream_prepare(struct driver *driver, struct request *request)
	SYMBOL(datagram_stream_prepare);

/* Hands that item on, or takes it back. Returns the result to finish with. */
int32_t datagram_stream_received(struct driver *driver, struct completion *completion,
				 int32_t result) SYMBOL(datagram_stream_received);

finish_fn accept_stream_finish SYMBOL(accept_stream_finish);
finish_fn receive_stream_finish SYMBOL(receive_stream_finish);
finish_fn datagram_stream_finish SYMBOL(datagram_stream_finish);
