/* A worker's thread. */
#pragma once

#include "worker/flight.h"

/* The thread's start routine. Its argument is a seat that is SEAT_STARTING. */
void *worker_main(void *arg) SYMBOL(worker_main);

/* Each returns with the seat SEAT_LEAVING. `frame` is as for task_run_batch(). */
void task_loop(struct flight *flight, struct frame *frame) SYMBOL(task_loop);
void io_loop(struct flight *flight) SYMBOL(io_loop);
