#include "positions.h"

#include "harness.h"
#include "meter.h"
#include "reads.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct record record_of(uint64_t id)
{
	struct record record;

	for (size_t i = 0; i < sizeof(record.words) / sizeof(*record.words); i++)
		record.words[i] = id * (i + 1);
	return record;
}

static bool is_record_of(const struct record *record, uint64_t id)
{
	const struct record expected = record_of(id);

	return memcmp(record, &expected, sizeof(expected)) == 0;
}

void record_begin(struct record *record, uint64_t id)
{
	*record = record_of(id);
	job_begin(id);
}

void record_done(const struct record *record, uint64_t id, int64_t result)
{
	must(result, "transfer");
	if (result != sizeof(*record) || !is_record_of(record, id))
		fail("record %" PRIu64 " is short or wrong", id);
	job_end(id);
}

int records_open(void)
{
	const char *path = setting_text("file");
	const int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 || unlink(path) < 0)
		fail("cannot create %s: %s", path, strerror(errno));
	return fd;
}

void records_check(int fd)
{
	bool *seen = allocate(job_count, sizeof(*seen));
	FILE *file = fdopen(fd, "r");
	struct record record;
	uint64_t found = 0;

	if (!file || fseek(file, 0, SEEK_SET) < 0)
		fail("cannot read the records: %s", strerror(errno));
	for (size_t len; (len = fread(&record, 1, sizeof(record), file)) > 0; found++) {
		const uint64_t id = len == sizeof(record) ? record.words[0] : 0;

		if (id == 0 || id > job_count || seen[id - 1] || !is_record_of(&record, id))
			fail("the record after the first %" PRIu64 " is torn or repeated", found);
		seen[id - 1] = true;
	}
	if (found != job_count)
		fail("the file has %" PRIu64 " records of %" PRIu64, found, job_count);
	fclose(file);
	free(seen);
}

void scan_open(struct scan *scan)
{
	reads_open();
	*scan = (struct scan){
		.fd = reads.fd,
		.reads_in_file = reads.blocks * READ_SIZE / SCAN_SIZE,
		.buffer = allocate(1, SCAN_SIZE),
	};
	if (scan->reads_in_file == 0)
		fail("the file is smaller than one read");
}

bool scan_next(struct scan *scan)
{
	if (scan->id == job_count)
		return false;
	if (scan->id % scan->reads_in_file == 0 && lseek(scan->fd, 0, SEEK_SET) < 0)
		must(-errno, "lseek");
	job_begin(++scan->id);
	return true;
}

void scan_done(const struct scan *scan, int64_t result)
{
	const uint64_t blocks = SCAN_SIZE / READ_SIZE;
	const uint64_t first = (scan->id - 1) % scan->reads_in_file * blocks;

	must(result, "read");
	for (uint64_t i = 0; i < blocks; i++) {
		if (result != SCAN_SIZE ||
		    scan->buffer[i * READ_SIZE / sizeof(*scan->buffer)] != first + i)
			fail("read %" PRIu64 " gave the wrong data", scan->id);
	}
	job_end(scan->id);
}
