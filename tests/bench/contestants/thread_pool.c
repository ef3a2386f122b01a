/*
 * It allocates nothing per task, signals only when a thread waits, and lets a full queue drain by
 * half before it wakes the producers. It signals under the lock, which measures faster than after.
 */
#include "thread_pool.h"

#include "harness.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

struct task {
	void (*fn)(void *);
	void *arg;
};

struct thread_pool {
	pthread_mutex_t lock; /* guards all but the workers */
	size_t head, tail;    /* only grow */
	unsigned idle_workers;
	bool producers_wait, stopping;
	size_t capacity;
	struct task *tasks;
	pthread_cond_t has_task, has_room;

	unsigned worker_count;
	pthread_t *workers;
};

/* Returns a task without a function once the pool is stopping and empty. */
static struct task take_task(struct thread_pool *pool)
{
	struct task task = {0};

	pthread_mutex_lock(&pool->lock);
	while (pool->head == pool->tail && !pool->stopping) {
		pool->idle_workers++;
		pthread_cond_wait(&pool->has_task, &pool->lock);
		pool->idle_workers--;
	}
	if (pool->head != pool->tail)
		task = pool->tasks[pool->head++ & (pool->capacity - 1)];
	if (pool->producers_wait && pool->tail - pool->head <= pool->capacity / 2) {
		pool->producers_wait = false;
		pthread_cond_broadcast(&pool->has_room);
	}
	pthread_mutex_unlock(&pool->lock);
	return task;
}

static void *work(void *pool)
{
	for (struct task task; (task = take_task(pool)).fn;)
		task.fn(task.arg);
	return NULL;
}

struct thread_pool *thread_pool_create(unsigned workers, unsigned queue)
{
	struct thread_pool *pool = allocate(1, sizeof(*pool));

	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->has_task, NULL);
	pthread_cond_init(&pool->has_room, NULL);
	for (pool->capacity = 1; pool->capacity < queue;)
		pool->capacity *= 2;
	pool->tasks = allocate(pool->capacity, sizeof(*pool->tasks));
	pool->worker_count = workers;
	pool->workers = allocate(workers, sizeof(*pool->workers));
	for (unsigned i = 0; i < workers; i++)
		must(-pthread_create(&pool->workers[i], NULL, work, pool), "thread");
	return pool;
}

void thread_pool_submit(struct thread_pool *pool, void (*fn)(void *), void *arg)
{
	pthread_mutex_lock(&pool->lock);
	while (pool->tail - pool->head == pool->capacity) {
		pool->producers_wait = true;
		pthread_cond_wait(&pool->has_room, &pool->lock);
	}
	pool->tasks[pool->tail++ & (pool->capacity - 1)] = (struct task){fn, arg};
	if (pool->idle_workers)
		pthread_cond_signal(&pool->has_task);
	pthread_mutex_unlock(&pool->lock);
}

void thread_pool_destroy(struct thread_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->stopping = true;
	pthread_cond_broadcast(&pool->has_task);
	pthread_mutex_unlock(&pool->lock);

	for (unsigned i = 0; i < pool->worker_count; i++)
		pthread_join(pool->workers[i], NULL);
	pthread_cond_destroy(&pool->has_room);
	pthread_cond_destroy(&pool->has_task);
	pthread_mutex_destroy(&pool->lock);
	free(pool->workers);
	free(pool->tasks);
	free(pool);
}
