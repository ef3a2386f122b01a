#include "spill/spill.h"

#include "os/tools.h"

#include <stdlib.h>

#define MAX_GIVEN 4096
#define MAX_CAPACITY 1024

struct entry *spares_take(struct spares *spares, size_t size)
{
	if (size > MAX_CAPACITY || atomic_exchange(&spares->locked, true))
		return NULL;
	happens_after(&spares->locked);
	if (!spares->stock && load_relaxed(&spares->given)) {
		spares->stock = atomic_exchange(&spares->given, NULL);
		store_relaxed(&spares->given_count, 0);
		happens_after(&spares->given);
	}

	struct entry *const entry = spares->stock;

	if (entry)
		spares->stock = entry->next_spare;

	const uintptr_t next = (uintptr_t)spares->stock;

	happens_before(&spares->locked);
	store_release(&spares->locked, false);
	for (size_t at = 0; next && at < sizeof(*entry) + size; at += CACHE_LINE)
		prefetch_to_write(next + at);
	if (!entry || entry->capacity >= size)
		return entry;
	free(entry);
	return NULL;
}

void spares_give(struct spares *spares, struct entry *entry)
{
	if (entry->capacity > MAX_CAPACITY || load_relaxed(&spares->given_count) >= MAX_GIVEN) {
		free(entry);
		return;
	}
	store_relaxed(&spares->given_count, load_relaxed(&spares->given_count) + 1);

	struct entry *top = load_relaxed(&spares->given);

	do {
		entry->next_spare = top;
		happens_before(&spares->given);
	} while (!atomic_compare_exchange_weak(&spares->given, &top, entry));
}

static void free_stack(struct entry *entry)
{
	for (struct entry *next; entry; entry = next) {
		next = entry->next_spare;
		free(entry);
	}
}

void spares_destroy(const struct spares *spares)
{
	free_stack(spares->given);
	free_stack(spares->stock);
}
