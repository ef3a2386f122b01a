/*
 * Stopping on SIGINT, SIGTERM and SIGHUP.
 *
 * The signal stays blocked and pending, and shuts the pool down. Every IO job is marked
 * RINGPOOL_CANCEL_ON_SHUTDOWN and no task is, so IO ends at once and the tasks clean up.
 */
#ifndef CP_STOP_H
#define CP_STOP_H

#include <ringpool.h>

/* Starts watching. Returns 0 or -errno. */
int stop_watch(struct ringpool *pool);

/* Returns the signal that has come, or 0. It knows before the pool does. */
int stop_signal(void);

/* Lets a signal that has come end the program, so that a calling shell stops too. */
void stop_deliver(void);

#endif
