/* IO with a key: at one home, one job of a key at a time. The others are enrolled like any job, so
 * cancels, timeouts and closes find them, but they take no step. */
#pragma once

#include "io/flight.h"

/* For a job that has just been enrolled, or the first of a sequence. */
void order_join(struct flight *flight, struct job *job) SYMBOL(order_join);

/* For a job that lands. The next of its sequence, which has its turn there, takes its position. */
void order_leave(struct flight *flight, struct job *job) SYMBOL(order_leave);
