/* A stream: a request that is started again and again, and whose items go to a callback.
 *
 * A pause leaves the attempt under way, since most are over before the next item comes. If one does
 * come, it is held back and the attempt is cancelled, and the kernel's own buffers fill up. No
 * other starts while items are held, so a stream never holds more than one attempt can take. */
#include "io/stream.h"

#include "crew/callback.h"
#include "io/progress.h"
#include "io/steps.h"

#include <stdlib.h>

/* How long a listener rests when descriptors or memory have run out. */
#define REST (50 * MILLISECOND)

static void deliver_connection(struct flight *flight, struct job *job, int fd)
{
	if (fd >= 0)
		stream_restart_silence(job);
	callback_begin(flight->seat, job->pub.label);
	job->op.on_accept(&job->pub, fd);
	callback_end(flight->seat);
}

/* Returns whether the callback has kept it. */
static bool call_with_bytes(struct flight *flight, struct job *job, struct item *item)
{
	if (unlikely(flight->valgrind))
		(void)VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(item->bytes, (size_t)item->result);
	self.buffer = item->bytes;
	job->op.on_recv(&job->pub, item->bytes, (size_t)item->result);

	const bool kept = !self.buffer;

	self.buffer = NULL;
	return kept;
}

static void call_with_datagram(struct flight *flight, struct job *job, struct item *item)
{
	struct datagram *const datagram = item_datagram(item);

	if (unlikely(flight->valgrind))
		(void)VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(
			datagram, offsetof(struct datagram, bytes) + (size_t)item->result);
	job->op.on_datagram(&job->pub,
			    &(struct ringpool_datagram){
				    .bytes = datagram->bytes,
				    .len = (size_t)item->result,
				    .from = (const struct sockaddr *)&datagram->from,
				    .from_len = datagram->header.msg_namelen,
				    .flags = (uint32_t)datagram->header.msg_flags & MSG_TRUNC,
			    });
}

static void deliver(struct flight *flight, struct job *job, struct item *item)
{
	bool kept = false;

	if (item->type == ITEM_CONNECTION) {
		deliver_connection(flight, job, item->result);
	} else {
		stream_restart_silence(job);
		job->pub.transferred += (uint64_t)item->result;
		callback_begin(flight->seat, job->pub.label);
		if (item->type == ITEM_BYTES)
			kept = call_with_bytes(flight, job, item);
		else
			call_with_datagram(flight, job, item);
		callback_end(flight->seat);
	}
	if (!kept)
		driver_recycle(flight->driver, item);
}

static bool holds_back(const struct job *job)
{
	return job->io.paused || job->held;
}

/* A trickle must not take a buffer for every few bytes. Messages come one at a time, so those are
 * never joined. */
static bool joins_newest(struct item *newest, const struct item *item)
{
	if (item->type != ITEM_BYTES || newest->result + item->result > RINGPOOL_BUFFER_SIZE)
		return false;
	memcpy(newest->bytes + newest->result, item->bytes, (size_t)item->result);
	newest->result += item->result;
	return true;
}

static void hold(struct flight *flight, struct job *job, struct item *item)
{
	flight_make_ready(flight, job);
	if (job->held && joins_newest(job->held, item)) {
		driver_recycle(flight->driver, item);
		return;
	}
	item->next = job->held ? job->held->next : item;
	if (job->held)
		job->held->next = item;
	job->held = item;
}

static struct item *take_oldest(struct job *job)
{
	struct item *const item = job->held->next;

	job->held->next = item->next;
	if (item == job->held)
		job->held = NULL;
	return item;
}

bool stream_step(struct flight *flight, struct job *job)
{
	while (job->held && (!job->io.paused || job->is.outcome))
		deliver(flight, job, take_oldest(job));

	const bool stopped = job->is.outcome;

	if (unlikely(phase_dooms(flight->phase, job)) && !stopped) {
		io_stop(flight, job, RINGPOOL_CANCELLED); /* it was busy when the shutdown came */
		return true;
	}
	if (io_is(job, IO_IN_DRIVER)) {
		if (stopped || job->held)
			driver_cancel(flight->driver, &job->request);
		return true;
	}
	if (io_is(job, IO_DRAINING)) {
		if (stopped || !job->io.paused)
			io_land(flight, job, RINGPOOL_RAN, job->pub.result);
		return true;
	}
	return io_land_if_stopped(flight, job) || job->io.paused || io_is(job, IO_RESTING) ||
	       io_request(flight, job);
}

/* Without memory to hold a connection back, delivering it beats dropping it. */
static void accepted(struct flight *flight, struct job *job, int fd)
{
	struct item *const item = holds_back(job) ? malloc(sizeof(*item)) : NULL;

	if (!item) {
		deliver_connection(flight, job, fd);
		return;
	}
	item->type = ITEM_CONNECTION;
	item->result = fd;
	hold(flight, job, item);
}

/* Anything else is a shortage, or an error of the one connection, which accept(2) passes on. */
static bool ends_listener(int64_t err)
{
	return err == -EBADF || err == -EINVAL || err == -ENOTSOCK || err == -EOPNOTSUPP;
}

static void take_result(struct flight *flight, struct job *job, int64_t result)
{
	job->pub.result = result;
	if (job->op.name != OP_ACCEPT_STREAM || ends_listener(result)) {
		io_move(job, IO_DRAINING);
	} else if (result != -ECONNABORTED) {
		io_rest(flight, job, REST);
		if (!job->io.paused)
			deliver_connection(flight, job, (int)result);
	}
}

void stream_completed(struct flight *flight, struct job *job, const struct completion *completion)
{
	if (completion->item && holds_back(job))
		hold(flight, job, completion->item);
	else if (completion->item)
		deliver(flight, job, completion->item);
	else if (completion->connection >= 0)
		accepted(flight, job, completion->connection);
	if (completion->verdict == REQUEST_GOES_ON)
		return;

	io_move(job, IO_IDLE);
	if (completion->verdict == REQUEST_LATER)
		io_rest(flight, job, (uint64_t)completion->result);
	else if (completion->verdict == REQUEST_DONE)
		take_result(flight, job, completion->result);
	flight_make_ready(flight, job);
}
