#include "checksum.h"

#include "demo.h"
#include "quote.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FILES_AT_ONCE 8
#define CRC32_POLYNOMIAL 0xedb88320U

/* One job takes a file through all its steps: open, then read and sum in turn. */
struct file {
	struct ringpool_job job;
	struct checksums *work;
	const char *path;
	int fd;
	uint32_t crc;
	size_t filled;
	unsigned char block[256 * 1024];
};

static ringpool_done_fn on_opened, on_read, on_summed;

static void report(const struct file *file, int64_t result)
{
	if (result >= 0) {
		printf("%08" PRIx32 " ", ~file->crc);
		print_quoted(stdout, file->path);
		say("\n");
		return;
	}
	fprintf(stderr, "%s: ", program_invocation_short_name);
	print_quoted(stderr, file->path);
	fprintf(stderr, ": %s\n", strerror((int)-result));
	file->work->status = EXIT_FAILURE;
}

/* Gives `file` the next path, or frees it. */
static void begin(struct file *file)
{
	struct checksums *const work = file->work;

	while (*work->paths && !ringpool_is_shutdown(work->pool)) {
		file->path = *work->paths++;
		file->fd = -1;
		file->crc = UINT32_MAX;
		ringpool_prep_openat(&file->job, AT_FDCWD, file->path, O_RDONLY, 0);

		const int err = ringpool_submit(work->pool, &file->job, on_opened);

		if (!err)
			return;
		report(file, err);
	}
	if (--work->active == 0 && *work->paths) {
		warnx("stopped before the remaining files");
		work->status = EXIT_FAILURE;
	}
	free(file);
}

static void end(struct file *file, int64_t result)
{
	report(file, result);
	if (file->fd >= 0)
		close(file->fd);
	begin(file);
}

/* Submits the prepared step, unless the one before has failed. */
static void go_on(struct file *file, int64_t result, ringpool_done_fn *done)
{
	if (result >= 0)
		result = ringpool_submit(file->work->pool, &file->job, done);
	if (result < 0)
		end(file, result);
}

static void on_opened(struct ringpool_job *job, int64_t result)
{
	struct file *const file = job->data;

	file->fd = (int)result;
	on_summed(job, result);
}

static void on_summed(struct ringpool_job *job, int64_t result)
{
	struct file *const file = job->data;

	ringpool_prep_read(job, file->fd, file->block, sizeof(file->block), -1);
	go_on(file, result, on_read);
}

/* A task, and the only code here that runs off the host's thread. */
static int64_t sum_block(void *arg)
{
	struct file *const file = arg;
	uint32_t crc = file->crc;

	for (size_t i = 0; i < file->filled; i++) {
		crc ^= file->block[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? CRC32_POLYNOMIAL : 0);
	}
	file->crc = crc;
	return 0;
}

static void on_read(struct ringpool_job *job, int64_t result)
{
	struct file *const file = job->data;

	if (result == 0) {
		end(file, 0);
		return;
	}
	file->filled = job->transferred;
	ringpool_prep_task(job, sum_block, file);
	go_on(file, result, on_summed);
}

void checksums_start(struct checksums *work)
{
	while (*work->paths && work->active < FILES_AT_ONCE && !ringpool_is_shutdown(work->pool)) {
		struct file *const file = calloc(1, sizeof(*file));

		if (!file)
			err(EXIT_FAILURE, NULL);
		file->job.data = file;
		file->job.inbox = work->inbox;
		file->work = work;
		work->active++;
		begin(file);
	}
}
