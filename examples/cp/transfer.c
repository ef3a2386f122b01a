#include "transfer.h"

#include "options.h"
#include "progress.h"
#include "report.h"

#include <errno.h>
#include <stdlib.h>

#define MAX_SPANS 256
#define PAGE 4096

struct lane {
	struct ringpool_job job;
	struct transfer *transfer;
	char *buffer;
	struct flow *flow;
	int64_t offset, end; /* what is left of its block */
};

/* While `group` has jobs, all of this belongs to one home, so nothing needs a lock. */
struct transfer {
	struct ringpool *pool;
	struct ringpool_group *group;
	char *buffers;
	unsigned span_count, next_span;
	struct span spans[MAX_SPANS];
	struct lane lanes[];
};

static ringpool_done_fn on_read, on_written;

static void fail(struct flow *flow, int64_t error, bool reading)
{
	if (flow->error)
		return;
	flow->error = (int)error;
	flow->read_failed = reading;
}

static bool take_block(struct lane *lane)
{
	struct transfer *transfer = lane->transfer;

	if (transfer->next_span == transfer->span_count)
		return false;

	struct span *span = &transfer->spans[transfer->next_span];
	const bool moot = span->flow->error || span->start >= span->flow->length;

	lane->flow = span->flow;
	lane->offset = span->start;
	if (!moot && span->end - span->start > (int64_t)options.block_size) {
		span->start += (int64_t)options.block_size;
		lane->end = span->start;
	} else {
		lane->end = span->last ? INT64_MAX : span->end;
		transfer->next_span++;
	}
	return true;
}

static int64_t bytes_wanted(const struct lane *lane)
{
	const struct flow *flow = lane->flow;

	if (!flow || flow->error || lane->offset >= flow->length)
		return 0;
	return lane->end - lane->offset;
}

static int64_t position(const struct lane *lane)
{
	return lane->flow->ordered ? -1 : lane->offset;
}

static bool submit(struct lane *lane, uint32_t flags, ringpool_done_fn *done)
{
	lane->job.flags = flags | RINGPOOL_CANCEL_ON_SHUTDOWN;

	const int error = ringpool_submit(lane->transfer->pool, &lane->job, done);

	if (error)
		fail(lane->flow, error, done == on_read);
	return !error;
}

/* Starts the lane's next read, if there is anything left to read. */
static void advance(struct lane *lane)
{
	do {
		const size_t wanted = (size_t)bytes_wanted(lane);

		if (!wanted)
			continue;
		ringpool_prep_read(&lane->job, lane->flow->in, lane->buffer,
				   wanted < options.block_size ? wanted : options.block_size,
				   position(lane));
		if (submit(lane, 0, on_read))
			return;
	} while (take_block(lane));
}

static void on_read(struct ringpool_job *job, int64_t result)
{
	struct lane *lane = job->data;
	struct flow *flow = lane->flow;

	if (result > 0) {
		ringpool_prep_write(job, flow->out, lane->buffer, (size_t)result, position(lane));
		lane->offset += result;
		flow->changed = true;
		if (submit(lane, RINGPOOL_WAITALL, on_written))
			return;
	} else if (result < 0) {
		fail(flow, result, true);
	} else if (lane->offset < flow->length) {
		flow->length = lane->offset;
	}
	advance(lane);
}

static void on_written(struct ringpool_job *job, int64_t result)
{
	struct lane *lane = job->data;

	if (result < 0)
		fail(lane->flow, result, false);
	else
		progress_add(result);
	advance(lane);
}

/* The first reads are follow-ups, so they share a home and enter the kernel together. */
static void on_start(struct ringpool_job *job, int64_t result)
{
	struct transfer *transfer = job->data;

	(void)result;
	for (unsigned i = 0; i < options.depth; i++) {
		transfer->lanes[i].flow = NULL;
		advance(&transfer->lanes[i]);
	}
}

void transfer_run(struct transfer *transfer)
{
	struct ringpool_job start = {.data = transfer, .group = transfer->group};

	if (!transfer->span_count)
		return;

	ringpool_prep_nop(&start);
	const int error = ringpool_submit_to(transfer->pool, RINGPOOL_ANY_HOME, &start, on_start);

	ringpool_group_wait(transfer->group, RINGPOOL_FOREVER);
	for (unsigned i = 0; error && i < transfer->span_count; i++)
		fail(transfer->spans[i].flow, error, false);
	transfer->span_count = transfer->next_span = 0;
}

void transfer_add(struct transfer *transfer, struct span span)
{
	if (transfer->span_count == MAX_SPANS)
		transfer_run(transfer);
	transfer->spans[transfer->span_count++] = span;
}

struct transfer *transfer_create(struct ringpool *pool)
{
	const size_t stride = (options.block_size + PAGE - 1) / PAGE * PAGE;
	struct transfer *transfer =
		must(calloc(1, sizeof(*transfer) + options.depth * sizeof(struct lane)));

	transfer->pool = pool;
	transfer->buffers = must(aligned_alloc(PAGE, options.depth * stride));
	ringpool_group_create(&transfer->group);
	must(transfer->group);
	for (unsigned i = 0; i < options.depth; i++) {
		struct lane *lane = &transfer->lanes[i];

		lane->job.data = lane;
		lane->job.group = transfer->group;
		lane->transfer = transfer;
		lane->buffer = transfer->buffers + i * stride;
	}
	return transfer;
}

void transfer_destroy(struct transfer *transfer)
{
	ringpool_group_destroy(transfer->group);
	free(transfer->buffers);
	free(transfer);
}
