#include "batch.h"

#include "attributes.h"
#include "links.h"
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
	int source_fd;
	char *source_path;
	struct stat source_info; /* from before it was read */
	struct link_record *claim;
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

	return error == -ENOSPC || error == -EDQUOT || error == -EFBIG ? error : 0;
}

static void queue_file(struct file *file, int in, const struct stat *info)
{
	const bool in_place = file->target.way == TARGET_IN_PLACE;
	const bool seekable = S_ISREG(info->st_mode) && info->st_size > 0 &&
			      (in_place || file->target.way == TARGET_STAGED);
	struct flow *flow = &file->flow;

	*flow = (struct flow){
		.in = in,
		.out = file->target.fd,
		.ordered = !seekable,
		.length = INT64_MAX,
	};
	file->size = seekable ? info->st_size : 0;
	file->sparse = info->st_blocks * S_BLKSIZE < file->size;
	if (file->sparse && in_place) { /* the old contents would show through the holes */
		flow->error = or_errno(ftruncate(flow->out, 0));
		flow->changed = !flow->error;
	} else if (!file->sparse && file->size >= (in_place ? 1 : BIG_FILE)) {
		flow->error = preallocate(file);
	}
	queue_span(file, file->sparse ? queue_extents(file) : 0, file->size, true);
}

static int open_source(const struct place *source, mode_t type, struct stat *info)
{
	const int flags = O_RDONLY | (options.dereference ? 0 : O_NOFOLLOW);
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
	struct link_record *claim = NULL;
	struct stat info;

	if (options.no_clobber && !vacant && fstatat(target->dirfd, target->name, &info, 0) == 0)
		return;
	if (!batch) {
		batch = must(calloc(1, sizeof(*batch)));
		batch->pool = pool;
		batch->transfer = transfer_create(pool);
	}
	/* A pipe's writer may be waiting for the copies before it. */
	if (!S_ISREG(type))
		batch_flush();

	const int in = open_source(source, type, &info);

	if (in < 0)
		return;
	if (S_ISREG(info.st_mode) && links_share(source, &info, target, batch_flush, &claim)) {
		progress_add(info.st_size);
		close(in);
		return;
	}

	struct file *file = &batch->files[batch->count];

	if (!target_open(&file->target, pool, target, vacant, source, &info)) {
		links_release(claim, NULL);
		close(in);
		return;
	}
	file->source_fd = in;
	file->source_path = must(strdup(source->path));
	file->source_info = info;
	file->claim = claim;
	queue_file(file, in, &info);

	const bool slow =
		!S_ISREG(type) || file->target.way != TARGET_STAGED || file->size >= BIG_FILE;

	if (++batch->count == capacity || slow)
		batch_flush();
}

/* No write marks the end of a file that ends in a hole, or is shorter than it said or was. */
static void set_length(struct file *file)
{
	const struct target *target = &file->target;
	struct flow *flow = &file->flow;
	const bool shrinks = target->way == TARGET_IN_PLACE && flow->length < target->old.st_size;

	if (!flow->error && (file->sparse || shrinks || flow->length < file->size)) {
		flow->error = or_errno(ftruncate(flow->out, flow->length));
		flow->changed = true;
	}
}

static void set_attributes(const struct file *file)
{
	const struct target *target = &file->target;

	if (!file->flow.error && target->way != TARGET_STREAM)
		attributes_apply((struct node){file->source_fd, file->source_path},
				 &file->source_info, (struct node){target->fd, target->path},
				 target->first_mode);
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

/* Does all for the queued files but publish them. */
static void fill(struct file *files, const struct file *end)
{
	transfer_run(batch->transfer);

	/* Ctrl-C also kills a pipe's writer, and that looks like the end of the file. */
	const bool stopped = stop_signal() != 0;

	for (struct file *file = files; file < end; file++) {
		/* A file that is all there in place is past taking back. */
		const bool kept =
			file->target.way == TARGET_IN_PLACE && S_ISREG(file->source_info.st_mode);

		if (stopped && !kept)
			file->flow.error = -ECANCELED;
		set_length(file);
		set_attributes(file);
	}
	if (options.sync)
		sync_files(files, end);
}

static int publish(struct file *file)
{
	return file->flow.error ? file->flow.error : target_publish(&file->target, batch->pool);
}

/* Only a rename can tell for sure that it is not allowed. The staged copy is then the source. */
static int retry_in_place(struct file *file, int error)
{
	const int staged = target_reopen_in_place(&file->target, error);
	struct stat info;

	if (staged < 0)
		return staged;
	file->flow.changed = false;
	error = or_errno(fstat(staged, &info));
	if (!error) {
		queue_file(file, staged, &info);
		fill(file, file + 1);
		error = publish(file);
	}
	close(staged);
	return error;
}

static void finish(struct file *file)
{
	struct target *target = &file->target;
	int error = publish(file);

	if (error && !file->flow.error)
		error = retry_in_place(file, error);

	if (!error)
		report_copied(file->source_path, target->path);
	else if (file->flow.read_failed)
		report_error(error, "cannot read %s", file->source_path);
	else if (error != -EEXIST || !options.no_clobber)
		report_error(error, "cannot write %s", target->path);
	if (error && target->way == TARGET_IN_PLACE && file->flow.changed)
		report_error(0, "%s was being written in place, and is incomplete", target->path);

	const bool linkable = target->way == TARGET_STAGED || target->way == TARGET_IN_PLACE;

	links_release(file->claim, !error && linkable ? target->path : NULL);
	target_close(target);
	close(file->source_fd);
	free(file->source_path);
}

void batch_flush(void)
{
	if (!batch || !batch->count)
		return;

	const struct file *const end = batch->files + batch->count;

	fill(batch->files, end);
	for (struct file *file = batch->files; file < end; file++)
		finish(file);
	batch->count = 0;
}

void batch_free(void)
{
	if (batch)
		transfer_destroy(batch->transfer);
	free(batch);
	batch = NULL;
}
