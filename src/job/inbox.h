/* An inbox's list and descriptor. Draining, which runs callbacks, is in worker/. */
#pragma once

#include <ringpool/inbox.h>

#include "job/job.h"

#include <pthread.h>

struct ringpool_inbox {
	pthread_mutex_t lock;
	struct list jobs;          /* lock */
	uint64_t waiting;          /* lock: how many those are */
	bool draining;             /* lock */
	int fd;                    /* an eventfd, set and cleared under the lock */
	_Atomic uint64_t expected; /* submitted jobs that name it and are not in it yet */
};

void inbox_post(struct ringpool_inbox *inbox, struct job *job) SYMBOL(inbox_post);

/* Returns how many callbacks wait, or -EBUSY. Unless that is -EBUSY, inbox_end_drain() follows. */
int inbox_begin_drain(struct ringpool_inbox *inbox) SYMBOL(inbox_begin_drain);
struct job *inbox_pop(struct ringpool_inbox *inbox) SYMBOL(inbox_pop);
void inbox_end_drain(struct ringpool_inbox *inbox) SYMBOL(inbox_end_drain);
