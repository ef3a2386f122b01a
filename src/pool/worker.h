/* A worker's thread. */
#pragma once

#include "os/base.h"

/* The thread's start routine. Its argument is a seat that is SEAT_STARTING. */
void *worker_main(void *arg) SYMBOL(worker_main);
