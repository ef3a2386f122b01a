/* Writes at the position of one file. In the end it has exactly the entries whose jobs ran. */
#include "stress.h"

#include <fcntl.h>

struct entry {
	uint64_t number, padding[6], inverse;
};

static int journal[2]; /* a descriptor and its duplicate */
static _Atomic uint64_t numbers, entries, sum;

void journal_open(void)
{
	journal[0] = one_in(2) ? scratch_file() : memory_file();
	journal[1] = fcntl(journal[0], F_DUPFD_CLOEXEC, 0);
}

void journal_close(void)
{
	require_eq(lseek(journal[0], 0, SEEK_CUR), entries * sizeof(struct entry));
	require_eq(lseek(journal[0], 0, SEEK_SET), 0);
	for (struct entry entry; entries; entries--) {
		read_all(journal[0], &entry, sizeof(entry));
		require_eq(entry.inverse, ~entry.number);
		sum -= entry.number;
	}
	require_eq(sum, 0);
	close(journal[0]);
	close(journal[1]);
}

static void entry_landed(struct parcel *parcel)
{
	const bool ran = parcel->job.outcome == RINGPOOL_RAN;

	require_eq(parcel->job.transferred, ran ? sizeof(struct entry) : 0);
	if (ran) {
		require_eq(parcel->job.result, sizeof(struct entry));
		add(entries, 1);
		add(sum, parcel->offset);
	}
}

void write_entry(struct lineage lineage)
{
	struct parcel *parcel = parcel_new(lineage, entry_landed);
	const uint64_t number = add(numbers, 1);
	const struct entry entry = {.number = number, .inverse = ~number};
	const int fd = journal[below(LENGTH(journal))];
	const size_t cut = below(sizeof(entry));

	parcel->offset = number;
	parcel->buffer = block_new(sizeof(entry));
	memcpy(parcel->buffer->bytes, &entry, sizeof(entry));
	parcel->iov[0] = (struct iovec){parcel->buffer->bytes, cut};
	parcel->iov[1] = (struct iovec){parcel->buffer->bytes + cut, sizeof(entry) - cut};
	parcel->job.flags = ONE_OF(0, 0, RINGPOOL_WAITALL, RINGPOOL_OFFLOAD);
	if (one_in(2))
		ringpool_prep_write(&parcel->job, fd, parcel->buffer->bytes, sizeof(entry), -1);
	else
		ringpool_prep_writev(&parcel->job, fd, parcel->iov, 2, -1);
	launch(parcel, false);
}
