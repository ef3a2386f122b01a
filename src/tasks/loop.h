#pragma once

#include "io/flight.h"

/* Returns with the seat SEAT_LEAVING. `frame` is as for task_run_batch(). */
void task_loop(struct flight *flight, struct frame *frame) SYMBOL(task_loop);
