/* A small value that one thread at a time replaces and any thread copies, without a lock.
 *
 * There are two copies and a version that says which is current. The writer fills the other one, so
 * a writer that loses its CPU holds up no reader. A reader tries again if the version has moved. */
#pragma once

#include "os/base.h"

#include <string.h>

/* For a type whose size is a multiple of 8. Zeroed, it holds a zeroed value. */
#define SNAPSHOT_OF(type)                                     \
	struct {                                              \
		_Atomic uint64_t version;                     \
		_Atomic uint64_t words[2 * sizeof(type) / 8]; \
	}

#define snapshot_write(snapshot, value)                                                            \
	snapshot_store(&(snapshot)->version, (snapshot)->words, ARRAY_SIZE((snapshot)->words) / 2, \
		       value)
#define snapshot_read(snapshot, value)                                                            \
	snapshot_load(&(snapshot)->version, (snapshot)->words, ARRAY_SIZE((snapshot)->words) / 2, \
		      value)

/* Each word is released, so a reader that sees one of a later value also sees the version move. */
static inline void snapshot_store(_Atomic uint64_t *version, _Atomic uint64_t *words, size_t count,
				  const void *value)
{
	const uint64_t next = load_relaxed(version) + 1;

	for (size_t i = 0; i < count; i++) {
		uint64_t word;

		memcpy(&word, (const char *)value + i * sizeof(word), sizeof(word));
		store_release(&words[next % 2 * count + i], word);
	}
	store_release(version, next);
}

static inline void snapshot_load(const _Atomic uint64_t *version, const _Atomic uint64_t *words,
				 size_t count, void *value)
{
	uint64_t current;

	do {
		current = load_acquire(version);
		for (size_t i = 0; i < count; i++) {
			const uint64_t word = load_acquire(&words[current % 2 * count + i]);

			memcpy((char *)value + i * sizeof(word), &word, sizeof(word));
		}
	} while (load_relaxed(version) != current);
}
