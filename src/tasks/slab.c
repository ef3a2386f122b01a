/* Slabs are mapped, since free() need not give memory back to the system. */
#include "tasks/slab.h"

#include <sys/mman.h>

static struct slab *take_spare_slab(struct spare_slabs *spares)
{
	for (size_t i = 0; i < SPARE_SLABS; i++) {
		struct slab *const slab = load_relaxed(&spares->slots[i])
						  ? atomic_exchange(&spares->slots[i], NULL)
						  : NULL;

		if (slab)
			return slab;
	}
	return NULL;
}

struct slab *slab_get(struct spare_slabs *spares)
{
	struct slab *slab = take_spare_slab(spares);

	if (!slab)
		slab = mmap(NULL, sizeof(*slab), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (slab == MAP_FAILED)
		return NULL;
	store_relaxed(&slab->refs, 1);
	store_relaxed(&slab->uniform, SLAB_CELLS);
	slab->next = NULL;
	return slab;
}

void slab_put(struct spare_slabs *spares, struct slab *slab)
{
	if (!slab || atomic_fetch_sub(&slab->refs, 1) != 1)
		return;
	for (size_t i = 0; i < SPARE_SLABS; i++) {
		struct slab *none = NULL;

		if (!load_relaxed(&spares->slots[i]) &&
		    atomic_compare_exchange_strong(&spares->slots[i], &none, slab))
			return;
	}
	munmap(slab, sizeof(*slab));
}

void spare_slabs_destroy(struct spare_slabs *spares)
{
	for (struct slab *slab; (slab = take_spare_slab(spares));)
		munmap(slab, sizeof(*slab));
}
