/* Follow-ups at offset -1, all at one home. */
#include "workloads.h"

#include "harness.h"
#include "meter.h"
#include "positions.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct writer {
	uint64_t id;
	struct record record;
};

static int records_fd;
static struct writer *writers;
static unsigned writers_taken;
static uint64_t last_id;

static void next_write(struct ringpool_job *job, int64_t result)
{
	struct writer *writer = job->data;

	if (writer)
		record_done(&writer->record, writer->id, result);
	if (last_id == job_count)
		return;
	if (!writer)
		job->data = writer = &writers[writers_taken++];
	writer->id = ++last_id;
	record_begin(&writer->record, writer->id);
	ringpool_prep_write(job, records_fd, &writer->record, sizeof(writer->record), -1);
	must(ringpool_submit(pool, job, next_write), "ringpool_submit");
}

void run_records(void)
{
	const unsigned depth = setting_positive("depth", 64);

	records_fd = records_open();
	writers = allocate(depth, sizeof(*writers));
	measure_follow_ups(depth, 1, depth, next_write);
	records_check(records_fd);
	free(writers);
}

static struct scan scan;

static void next_read(struct ringpool_job *job, int64_t result)
{
	if (scan.id > 0)
		scan_done(&scan, result);
	if (!scan_next(&scan))
		return;
	ringpool_prep_read(job, scan.fd, scan.buffer, SCAN_SIZE, -1);
	must(ringpool_submit(pool, job, next_read), "ringpool_submit");
}

void run_scan(void)
{
	scan_open(&scan);
	measure_follow_ups(1, 1, 1, next_read);
}

static int pipe_ends[2];
static struct record sent, received;

static void write_pipe(struct ringpool_job *job, int64_t result);

static void read_pipe(struct ringpool_job *job, int64_t result)
{
	must(result, "write");
	ringpool_prep_read(job, pipe_ends[0], &received, sizeof(received), -1);
	must(ringpool_submit(pool, job, write_pipe), "ringpool_submit");
}

static void write_pipe(struct ringpool_job *job, int64_t result)
{
	if (last_id > 0)
		record_done(&received, last_id, result);
	if (last_id == job_count)
		return;
	record_begin(&sent, ++last_id);
	ringpool_prep_write(job, pipe_ends[1], &sent, sizeof(sent), -1);
	must(ringpool_submit(pool, job, read_pipe), "ringpool_submit");
}

/* A job writes a record to a pipe, and reads it back. */
void run_pipe(void)
{
	if (pipe(pipe_ends) < 0)
		must(-errno, "pipe");
	measure_follow_ups(1, 1, 1, write_pipe);
}
