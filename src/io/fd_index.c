#include "io/fd_index.h"

#include <stdlib.h>

void fd_index_init(struct fd_index *index)
{
	*index = (struct fd_index){.buckets = index->first, .size = FD_INDEX_FIRST_SIZE};
}

void fd_index_destroy(struct fd_index *index)
{
	if (index->buckets != index->first)
		free(index->buckets);
}

/* Descriptors are small and dense, but a home may get every second or every eighth. */
static struct fd_link **bucket_of(const struct fd_index *index, int fd)
{
	const uint32_t hash = (uint32_t)fd * 0x9e3779b1U;

	return &index->buckets[(uint64_t)hash * index->size >> 32];
}

static void insert(const struct fd_index *index, struct fd_link *link)
{
	link->back = bucket_of(index, link->fd);
	link->next = *link->back;
	if (link->next)
		link->next->back = &link->next;
	*link->back = link;
}

/* Without the memory, the chains just get longer. */
NOINLINE static void grow_table(struct fd_index *index)
{
	struct fd_link **const old = index->buckets;
	const uint32_t old_size = index->size;
	struct fd_link **const buckets = calloc(2 * (size_t)old_size, sizeof(struct fd_link *));

	if (!buckets)
		return;
	index->buckets = buckets;
	index->size = 2 * old_size;
	for (uint32_t i = 0; i < old_size; i++) {
		for (struct fd_link *link = old[i], *next; link; link = next) {
			next = link->next;
			insert(index, link);
		}
	}
	if (old != index->first)
		free(old);
}

static void add_link(struct fd_index *index, struct fd_link *link, int fd, bool is_source)
{
	*link = (struct fd_link){.fd = fd, .is_source = is_source};
	if (fd < 0)
		return;
	if (unlikely(++index->count > index->size))
		grow_table(index);
	insert(index, link);
}

static void remove_link(struct fd_index *index, struct fd_link *link)
{
	if (link->fd < 0)
		return;
	*link->back = link->next;
	if (link->next)
		link->next->back = link->back;
	link->fd = -1;
	index->count--;
}

ALWAYS_INLINE void fd_index_add(struct fd_index *index, struct job *job, struct descriptors under)
{
	add_link(index, &job->by_fd, under.fd, false);
	if (job->op.name == OP_SPLICE)
		add_link(index, &job->by_source, under.source, true);
}

ALWAYS_INLINE void fd_index_remove(struct fd_index *index, struct job *job)
{
	remove_link(index, &job->by_fd);
	if (job->op.name == OP_SPLICE)
		remove_link(index, &job->by_source);
}

struct fd_link *fd_index_find(const struct fd_index *index, int fd, const struct fd_link *after)
{
	struct fd_link *link = after ? after->next : *bucket_of(index, fd);

	while (link && link->fd != fd)
		link = link->next;
	return link;
}
