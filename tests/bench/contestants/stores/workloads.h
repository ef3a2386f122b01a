/* Durable jobs in any store, whose address is the setting `store`. */
#ifndef BENCH_STORES_WORKLOADS_H
#define BENCH_STORES_WORKLOADS_H

#include <ringpool.h>
#include <ringpool/spill.h>

#include "payload.h"

extern struct ringpool_spill *spill;

/* Fails if `result` is a spill's error. */
void must_spill(int result);

/* In always mode, on a pool of its own. It is started if it has a `handler`. */
void open_spill(unsigned workers, uint64_t flags, ringpool_spill_handler_fn *handler);
void close_spill(void);

/* Submits every job, with a few thousand outstanding at a time. */
void submit_all(void);

void run_flow(void);
void run_consumers(void);
void run_pickup(void);

#endif
