/* A worker's jobs by descriptor, so that a close finds its own in O(1): a chained hash table. */
#pragma once

#include "job/job.h"

#define FD_INDEX_FIRST_SIZE 8

struct fd_index {
	struct fd_link **buckets;
	uint32_t size; /* a power of two */
	uint32_t count;
	struct fd_link *first[FD_INDEX_FIRST_SIZE];
};

void fd_index_init(struct fd_index *index) SYMBOL(fd_index_init);
void fd_index_destroy(struct fd_index *index) SYMBOL(fd_index_destroy);

/* Those whose close cancels a job. Negative for none. */
struct descriptors {
	int fd, source;
};

#define NO_DESCRIPTORS ((struct descriptors){-1, -1})

static inline struct descriptors descriptors_of(const struct op *op)
{
	return (struct descriptors){op_is(op, OP_ON_FD) ? op->fd : -1,
				    op->name == OP_SPLICE ? op->other_fd : -1};
}

void fd_index_add(struct fd_index *index, struct job *job, struct descriptors under)
	SYMBOL(fd_index_add);

/* Does nothing to a job that is not in it. */
void fd_index_remove(struct fd_index *index, struct job *job) SYMBOL(fd_index_remove);

/* The first entry for `fd`, or with `after`, the next. NULL at the end. */
struct fd_link *fd_index_find(const struct fd_index *index, int fd, const struct fd_link *after)
	SYMBOL(fd_index_find);

static inline struct job *fd_link_job(struct fd_link *link)
{
	return link->is_source ? container_of(link, struct job, by_source)
			       : container_of(link, struct job, by_fd);
}
