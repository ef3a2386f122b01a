/* What is particular to a stream: its items, and when it may have a request out. */
#pragma once

#include "io/flight.h"

/* Delivers the items that were held back, if it may. False if the stream must wait for now. */
bool stream_advance(struct flight *flight, struct job *job) SYMBOL(stream_advance);

void stream_completed(struct flight *flight, struct job *job, const struct completion *completion)
	SYMBOL(stream_completed);
