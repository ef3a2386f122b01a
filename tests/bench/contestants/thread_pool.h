/* The baseline: a fixed pool on one mutex, two condition variables and a bounded array. */
#ifndef BENCH_THREAD_POOL_H
#define BENCH_THREAD_POOL_H

struct thread_pool;

/* `queue` is rounded up to a power of two. */
struct thread_pool *thread_pool_create(unsigned workers, unsigned queue);

/* Waits while the queue is full. */
void thread_pool_submit(struct thread_pool *pool, void (*fn)(void *), void *arg);

/* Runs what is queued, then joins the workers. */
void thread_pool_destroy(struct thread_pool *pool);

#endif
