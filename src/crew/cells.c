#include "crew/cells.h"

#include <stdlib.h>

#define MAX_SPARES 64 /* 1 MiB; what a burst needed beyond that is given back */

static struct slab *pop_slab(struct slab **stack)
{
	struct slab *const slab = *stack;

	*stack = slab->next;
	return slab;
}

static void push_slab(struct slab **stack, struct slab *slab)
{
	slab->next = *stack;
	*stack = slab;
}

bool cells_grow(struct cell_writer *writer)
{
	struct slab *slab;

	if (writer->spare) {
		slab = pop_slab(&writer->spare);
		writer->spares--;
	} else {
		slab = malloc(sizeof(*slab) +
			      (writer->stamped ? SLAB_CELLS * sizeof(uint64_t) : 0));
		if (!slab)
			return false;
	}
	slab->next = NULL;
	*(writer->slab ? &writer->slab->next : &writer->first) = slab;
	writer->slab = slab;
	writer->capacity += SLAB_CELLS;
	return true;
}

void cells_next_slab(struct cell_reader *reader)
{
	if (reader->slab)
		push_slab(&reader->spent, pop_slab(&reader->slab));
	else
		reader->slab = reader->first;
}

void cells_sync(struct cell_writer *writer, struct cell_reader *reader)
{
	reader->limit = writer->pushed;
	reader->first = writer->first;
	while (reader->spent) {
		struct slab *const slab = pop_slab(&reader->spent);

		if (writer->spares == MAX_SPARES) {
			free(slab);
		} else {
			push_slab(&writer->spare, slab);
			writer->spares++;
		}
	}
}

void cells_destroy(struct cell_writer *writer, struct cell_reader *reader)
{
	cells_sync(writer, reader);
	for (struct slab *slabs = reader->slab ? reader->slab : reader->first; slabs;)
		free(pop_slab(&slabs));
	while (writer->spare)
		free(pop_slab(&writer->spare));
}
