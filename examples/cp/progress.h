/* The progress line. */
#ifndef CP_PROGRESS_H
#define CP_PROGRESS_H

#include <ringpool.h>

#define PROGRESS_INTERVAL RINGPOOL_MS(250)

/* Starts the clock, and a task that adds up the sources. Without it nothing is counted. */
void progress_start(struct ringpool *pool);

/* Counts bytes as done, holes included. Any thread; it does not block. */
void progress_add(int64_t bytes);

void progress_draw(void);

#endif
