/* For as long as a splice blocks, it keeps a thread and its pipe's lock, which a home that reads or
 * writes the pipe would wait for. So it starts only when both ends are ready, and asks for no more
 * than a socket that blocks has room for. */
#pragma once

#include "driver/attempt.h"

enum splice_plan {
	SPLICE_AWAITS,    /* for the end that the request's `waits` now names */
	SPLICE_RESTS,     /* it is not ready, and poll cannot wait for that */
	SPLICE_TO_DEVICE, /* which blocks for as long as it likes */
	SPLICE_GOES,
};

enum splice_plan splice_plan(struct driver *driver, struct request *request) SYMBOL(splice_plan);

/* Whether its arguments will not be refused. */
bool splice_is_valid(struct request *request) SYMBOL(splice_is_valid);

/* How much the attempt that was planned may move. */
uint32_t splice_len(const struct request *request) SYMBOL(splice_len);

finish_fn splice_finish SYMBOL(splice_finish);
