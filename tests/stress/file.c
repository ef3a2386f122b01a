/* Reads, writes, syncs and sequences on files. Every write puts back what is already there. */
#include "faults.h"
#include "stress.h"

#include <sys/stat.h>

#define PERIOD 251 /* a prime, so that no usual size is a multiple of it */
#define FILE_SIZE (1 << 18)

enum {
	ON_DISK,
	IN_MEMORY,
	FILES
};

static int files[FILES];
static char pattern[FILE_SIZE + PERIOD];

void pattern_fill(char *bytes, size_t size, uint64_t offset)
{
	memcpy(bytes, pattern + offset % PERIOD, size);
}

void pattern_check(const char *bytes, size_t size, uint64_t offset)
{
	require(!size || memcmp(bytes, pattern + offset % PERIOD, size) == 0);
}

void file_open(void)
{
	for (int i = 0; i < LENGTH(pattern); i++)
		pattern[i] = (char)(i % PERIOD);
	pretend_swap(one_in(2)); /* With it, helpers read the file in memory. */
	for (int i = 0; i < FILES; i++) {
		files[i] = i == ON_DISK ? scratch_file() : memory_file();
		write_all(files[i], pattern, FILE_SIZE);
		if (one_in(4)) /* Writes to a program take another way. */
			require_eq(fchmod(files[i], 0700), 0);
	}
}

void file_close(void)
{
	static char bytes[FILE_SIZE + 1];

	for (int i = 0; i < FILES; i++) {
		require_eq(pread(files[i], bytes, sizeof(bytes), 0), FILE_SIZE);
		pattern_check(bytes, FILE_SIZE, 0);
		close(files[i]);
	}
}

static void access_landed(struct parcel *parcel)
{
	if (parcel->job.outcome == RINGPOOL_RAN)
		require_eq(parcel->job.result,
			   parcel->fd >= 0 ? (int)parcel->buffer->size : -EBADF);
	pattern_check(parcel->buffer->bytes, parcel->job.transferred, parcel->offset);
}

static struct parcel *access_parcel(struct lineage lineage, int fd, void (*landed)(struct parcel *))
{
	struct parcel *parcel = parcel_new(lineage, landed);
	const uint32_t size = up_to(1 << 14), offset = below(FILE_SIZE - size);

	parcel->fd = fd;
	parcel->offset = offset;
	parcel->buffer = block_new(size);
	parcel->job.flags = RINGPOOL_WAITALL | (one_in(8) ? RINGPOOL_OFFLOAD : 0);
	if (one_in(4)) {
		pattern_fill(parcel->buffer->bytes, size, offset);
		ringpool_prep_write(&parcel->job, fd, parcel->buffer->bytes, size, offset);
	} else {
		ringpool_prep_read(&parcel->job, fd, parcel->buffer->bytes, size, offset);
	}
	return parcel;
}

void use_file(struct lineage lineage)
{
	launch(access_parcel(lineage, files[below(FILES)], access_landed), false);
}

static void sync_landed(struct parcel *parcel)
{
	if (parcel->job.outcome == RINGPOOL_RAN)
		require_eq(parcel->job.result, 0);
}

/* Only in memory, since a disk would set the round's pace. */
void sync_file(struct lineage lineage)
{
	struct parcel *parcel = parcel_new(lineage, sync_landed);
	const uint32_t kind = below(3);

	if (kind == 0)
		ringpool_prep_fsync(&parcel->job, files[IN_MEMORY]);
	else if (kind == 1)
		ringpool_prep_fdatasync(&parcel->job, files[IN_MEMORY]);
	else
		ringpool_prep_fallocate(&parcel->job, files[IN_MEMORY], 0, 0, up_to(FILE_SIZE));
	launch(parcel, false);
}

/* Not atomic: a sequence lands on one thread. */
struct sequence {
	struct block *block;
	struct parcel *parcels[5];
	unsigned count, landed;
	bool failed;
};

static void step_landed(struct parcel *parcel)
{
	struct sequence *sequence = parcel->subject;

	access_landed(parcel);
	require(sequence->parcels[sequence->landed++] == parcel);
	require(!sequence->failed || parcel->job.outcome != RINGPOOL_RAN);
	sequence->failed |= parcel->job.result < 0;
	if (sequence->landed == sequence->count)
		block_retire(sequence->block);
}

void use_file_in_sequence(struct lineage lineage)
{
	struct block *block = block_new(sizeof(struct sequence));
	struct sequence *sequence = (struct sequence *)(void *)block->bytes;
	struct parcel *parcels[LENGTH(sequence->parcels)];
	const unsigned count = 1 + below(LENGTH(parcels));

	lineage.fuel = 0;
	*sequence = (struct sequence){.block = block, .count = count};
	for (unsigned i = 0; i < count; i++) {
		parcels[i] =
			access_parcel(lineage, one_in(16) ? -1 : files[below(FILES)], step_landed);
		parcels[i]->subject = sequence;
		parcels[i]->doomed = true;
		sequence->parcels[i] = parcels[i];
	}
	launch_sequence(parcels, count);
}
