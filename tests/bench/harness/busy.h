/*
 * Neighbours that compute without a pause. They are processes, so their CPU time is not counted as
 * the contestant's. They have the affinity of the thread that starts them, and never outlive it.
 */
#ifndef BENCH_BUSY_H
#define BENCH_BUSY_H

/* Returns once all of them are running. */
void busy_start(unsigned count);

/* Fails if one had already ended. */
void busy_stop(void);

#endif
