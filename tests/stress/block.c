/* Sanitizers do not see what the kernel reads and writes, so retired memory has three fates. */
#include "stress.h"

#include <sys/mman.h>

#define POISON 0xdb
#define QUARANTINE 1024

enum fate {
	FREED,    /* for the sanitizers and Valgrind to watch */
	POISONED, /* a write shows when it leaves the quarantine, and a read corrupts a channel */
	SEALED,   /* any access faults */
};

static _Atomic(struct block *) quarantine[QUARANTINE];
static _Atomic uint32_t admissions;

/* Not malloc(), which a faulty round makes fail. */
static void *allocate(size_t size)
{
	void *memory;

	require_eq(posix_memalign(&memory, sizeof(max_align_t), size), 0);
	return memory;
}

struct block *block_new(size_t size)
{
	struct block *block = allocate(sizeof(*block));

	*block = (struct block){.bytes = MAP_FAILED, .size = size, .fate = SEALED};
	if (one_in(64))
		block->bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				    -1, 0);
	if (block->bytes == MAP_FAILED) {
		block->bytes = allocate(size);
		block->fate = one_in(2) ? FREED : POISONED;
	}
	return block;
}

static void release(struct block *block)
{
	if (!block)
		return;
	if (block->fate == POISONED)
		require((unsigned char)block->bytes[0] == POISON &&
			memcmp(block->bytes, block->bytes + 1, block->size - 1) == 0);
	if (block->fate == SEALED)
		require_eq(munmap(block->bytes, block->size), 0);
	else
		free(block->bytes);
	free(block);
}

void block_retire(struct block *block)
{
	if (block->fate == SEALED)
		require_eq(mprotect(block->bytes, block->size, PROT_NONE), 0);
	else
		memset(block->bytes, POISON, block->size);
	if (block->fate != FREED)
		block = atomic_exchange(&quarantine[add(admissions, 1) % QUARANTINE], block);
	release(block);
}

void blocks_finish(void)
{
	for (int i = 0; i < QUARANTINE; i++)
		release(atomic_exchange(&quarantine[i], NULL));
}
