/* Workloads on fibers, all at one home. go/fibers.go and go/http.go have the same on goroutines. */
#ifndef BENCH_FIBERS_WORKLOADS_H
#define BENCH_FIBERS_WORKLOADS_H

#include <ringpool.h>

/* What a server would allow a silent peer. */
#define PEER_TIMEOUT_NS RINGPOOL_MS(60000)

extern struct ringpool *pool;

/* The pool has places for at least this many fibers, and never fewer than by default. */
void start_pool(uint32_t fibers);
void stop_pool(void);

/* Runs `fn(NULL)` as a fiber, and waits for it. Main thread only. */
void run_fiber(ringpool_task_fn *fn);

/* switches.c */
void run_yield(void);
void run_hand_over(void);

/* Each in a file of its own. */
void run_server(void);
void run_spawn(void);
void run_waiting(void);

#endif
