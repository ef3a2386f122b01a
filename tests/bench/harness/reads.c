#include "reads.h"

#include "meter.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct reads reads;

void reads_open(void)
{
	const char *path = setting_text("file");
	const bool direct = setting("direct", 0);
	struct stat status;

	reads.fd = open(path, O_RDONLY | O_CLOEXEC | (direct ? O_DIRECT : 0));
	if (reads.fd < 0 || fstat(reads.fd, &status) < 0)
		fail("cannot open %s%s: %s", path, direct ? " with O_DIRECT" : "", strerror(errno));
	reads.blocks = status.st_size / READ_SIZE;
	if (reads.blocks == 0)
		fail("%s is smaller than one block", path);

	reads.depth = setting_positive("depth", 64);
	reads.readers = allocate(reads.depth, sizeof(*reads.readers));
	reads.buffers = allocate(reads.depth, READ_SIZE);
	for (size_t i = 0; i < reads.depth; i++) {
		reads.readers[i].next_id = i + 1;
		reads.readers[i].buffer = (void *)(reads.buffers + i * READ_SIZE);
	}
}

bool reader_next(struct reader *reader)
{
	if (reader->next_id > job_count)
		return false;
	reader->id = reader->next_id;
	reader->next_id += reads.depth;
	reader->offset = scramble(reader->id) % reads.blocks * READ_SIZE;
	job_begin(reader->id);
	return true;
}

void reader_done(const struct reader *reader, int64_t result)
{
	must(result, "read");
	if (result != READ_SIZE || *reader->buffer != (uint64_t)reader->offset / READ_SIZE)
		fail("the read at %" PRId64 " gave the wrong data", reader->offset);
	job_end(reader->id);
}

void reader_pread(const struct reader *reader)
{
	const ssize_t result = pread(reads.fd, reader->buffer, READ_SIZE, reader->offset);

	reader_done(reader, result < 0 ? -errno : result);
}
