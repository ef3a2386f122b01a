#include "batch.h"

#include "options.h"
#include "progress.h"
#include "report.h"
#include "stop.h"
#include "target.h"
#include "transfer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* From this size on a file is worth preallocating, and is a batch by itself. */
#define BIG_FILE ((off_t)1 << 20)

struct file {
	struct flow flow;
	struct target target;
	char *source_path;
	off_t size; /* as reported */
	bool sparse;
	struct ringpool_job sync;
};

struct batch {
	struct ringpool *pool;
	struct transfer *transfer;
	unsigned count;
	struct file files[BATCH_MAX_FILES];
};

static unsigned capacity;
static _Thread_local struct batch *batch;

void batch_configure(unsigned files)
{
	capacity = files;
}

static void queue_span(struct file *file, off_t start, off_t end, bool last)
{
	transfer_add(batch->transfer, (struct span){&file->flow, start, end, last});
}

/* Queues the data between a file's holes. Returns where the last span starts. */
static off_t queue_extents(struct file *file)
{
	for (off_t at = 0;;) {
		off_t data = lseek(file->flow.in, at, SEEK_DATA);

		if (data < 0 && errno == ENXIO)
			data = at > file->size ? at : file->size;
		if (data < at || file->flow.error)
			return at;
		progress_add(data - at);

		at = lseek(file->flow.in, data, SEEK_HOLE);
		if (at <= data || at >= file->size)
			return data;
		queue_span(file, data, at, false);
	}
}

/* Writes into allocated space are faster, and a full disk shows at once. */
static int preallocate(const struct file *file)
{
	const int error = or_errno(fallocate(file->flow.out, 0, 0, file->size));

	return error == -ENOSPC || error == -EDQUOT ? error : 0;
}

static void queue_file(struct file *file, const struct stat *info)
{
	const bool seekable = S_ISREG(info->st_mode) && info->st_size > 0 && file->target.staged;

	file->flow.ordered = !seekable;
	file->size = seekable ? info->st_size : 0;
	file->sparse = info->st_blocks * S_BLKSIZE < file->size;
	if (!file->sparse && file->size >= BIG_FILE)
		file->flow.error = preallocate(file);
	queue_span(file, file->sparse ? queue_extents(file) : 0, file->size, true);
}

static int open_source(const struct place *source, mode_t type, struct stat *info)
{
	const int flags = O_RDONLY | (options.recursive ? O_NOFOLLOW : 0);
	const int fd = S_ISREG(type)
			       ? or_errno(openat(source->dirfd, source->name, flags))
			       : open_waiting(batch->pool, source->dirfd, source->name, flags);

	if (fd >= 0 && fstat(fd, info) == 0)
		return fd;
	report_error(fd < 0 ? fd : -errno, "cannot open %s for reading", source->path);
	if (fd >= 0)
		close(fd);
	return -1;
}

void batch_add(struct ringpool *pool, const struct place *source, mode_t type,
	       const struct place *target, bool vacant)
{
	struct stat info;

	if (!batch) {
		batch = must(calloc(1, sizeof(*batch)));
		batch->pool = pool;
		batch->transfer = transfer_create(pool);
	}
	/* A pipe's writer may be waiting for the copies before it. */
	if (!S_ISREG(type))
		batch_flush();

	struct file *file = &batch->files[batch->count];
	const int in = open_source(source, type, &info);

	if (in < 0)
		return;
	if (!target_open(&file->target, pool, target, vacant, source, &info)) {
		close(in);
		return;
	}
	file->flow = (struct flow){.in = in, .out = file->target.fd, .length = INT64_MAX};
	file->source_path = must(strdup(source->path));
	queue_file(file, &info);

	const bool slow = !S_ISREG(type) || !file->target.staged || file->size >= BIG_FILE;

	if (++batch->count == capacity || slow)
		batch_flush();
}

/* No write marks the end of a file that ends in a hole, or is shorter than it said. */
static void set_length(struct file *file)
{
	struct flow *flow = &file->flow;

	if (!flow->error && (file->sparse || flow->length < file->size))
		flow->error = or_errno(ftruncate(flow->out, flow->length));
}

/* The flushes run together, so the file system can commit them together. */
static void sync_files(struct file *files, const struct file *end)
{
	for (struct file *file = files; file < end; file++) {
		if (file->flow.error)
			continue;
		file->sync.flags = RINGPOOL_CANCEL_ON_SHUTDOWN;
		ringpool_prep_fsync(&file->sync, file->flow.out);
		file->flow.error = ringpool_submit(batch->pool, &file->sync, NULL);
	}
	for (struct file *file = files; file < end; file++) {
		if (file->flow.error)
			continue;
		ringpool_wait(&file->sync, RINGPOOL_FOREVER);
		if (file->sync.result != -EINVAL) /* a pipe has nothing to flush */
			file->flow.error = (int)file->sync.result;
	}
}

static void finish(struct file *file, bool stopped)
{
	int error = stopped ? -ECANCELED : file->flow.error;

	if (!error)
		error = target_publish(&file->target, batch->pool);

	if (!error)
		report_copied(file->source_path, file->target.path);
	else if (file->flow.read_failed)
		report_error(error, "cannot read %s", file->source_path);
	else
		report_error(error, "cannot write %s", file->target.path);

	target_close(&file->target);
	close(file->flow.in);
	free(file->source_path);
}

void batch_flush(void)
{
	if (!batch || !batch->count)
		return;

	const struct file *const end = batch->files + batch->count;

	transfer_run(batch->transfer);
	for (struct file *file = batch->files; file < end; file++)
		set_length(file);
	if (options.sync)
		sync_files(batch->files, end);

	/* Ctrl-C also kills a pipe's writer, and that looks like the end of the file. */
	const bool stopped = stop_signal() != 0;

	for (struct file *file = batch->files; file < end; file++)
		finish(file, stopped);
	batch->count = 0;
}

void batch_free(void)
{
	if (batch)
		transfer_destroy(batch->transfer);
	free(batch);
	batch = NULL;
}
