/* The supervisor starts and joins the workers, so that they inherit nothing from a submitter and no
 * IO worker waits for pthread_create(). It also expires queued jobs, looks for slow callbacks, and
 * carries out a shutdown. */
#pragma once

#include "os/base.h"

/* The thread's start routine. Its argument is the pool. It returns once that has terminated. */
void *supervisor_main(void *arg) SYMBOL(supervisor_main);
