#pragma once

#include "io/flight.h"

/* Returns with the seat SEAT_LEAVING. */
void io_loop(struct flight *flight) SYMBOL(io_loop);
