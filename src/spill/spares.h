/* The entries of direct jobs, kept for the next ones. They are made on one thread and freed on
 * another, in bursts, and for that malloc costs more than all the rest of a job. */
#pragma once

#include "os/base.h"

struct entry;

struct spares {
	alignas(CACHE_LINE) _Atomic(struct entry *) given; /* a stack, only ever taken whole */
	_Atomic unsigned given_count;                      /* roughly */
	alignas(CACHE_LINE) _Atomic bool locked;           /* never waited for */
	struct entry *stock;                               /* the lock */
};

/* Returns an entry with room for that payload, or NULL. */
struct entry *spares_take(struct spares *spares, size_t size) SYMBOL(spares_take);

/* Keeps the entry, or frees it. */
void spares_give(struct spares *spares, struct entry *entry) SYMBOL(spares_give);
void spares_destroy(const struct spares *spares) SYMBOL(spares_destroy);
