/* Reads and writes. What the ring does with one depends on its descriptor:
 *
 * - It takes no lock on a file's position, so two requests at offset -1 can use the same bytes. The
 *   system call does, so a helper makes that.
 * - It lets a terminal, and other devices, block the thread that submits.
 * - It wakes a kernel thread for each read on tmpfs or overlayfs, which do not offer RWF_NOWAIT. A
 *   helper takes many for one wake-up, and a file that cannot be on a disk is read at once.
 * - Its kernel threads let go of a file a moment after the completion. Until then, a program that
 *   they have written cannot run.
 * - On Linux 6.1 it gives -EAGAIN for good on some files with O_NONBLOCK.
 *
 * Finding out what a descriptor is costs a system call, which the commonest cases avoid: a read at
 * an offset is tried with RWF_NOWAIT, and what was a socket last time is tried as one. */
#include "driver/transfer.h"
#include "driver/uring/uring.h"

static ALWAYS_INLINE enum way ring_way(const struct request *request)
{
	return transfer_size_if_valid(&request->op) > MAX_INLINE ? WAY_KERNEL_THREAD
								 : usual_way(request);
}

/* A socket takes no offset but 0, and a receive of no bytes would not return at once. */
static ALWAYS_INLINE bool suits_socket(const struct op *op)
{
	return (op->offset == OWN_POSITION || !op->offset) && op->name != OP_READV &&
	       transfer_size_if_valid(op);
}

static void push_as_socket(struct uring_driver *driver, struct request *request)
{
	if (request->op.name != OP_READ) {
		socket_push_send(driver, request, WAY_SOCKET);
		return;
	}

	const struct iovec rest = transfer_remainder(request).bytes;
	struct io_uring_sqe *const sqe = attempt_entry(driver);

	io_uring_prep_recv(sqe, request->op.fd, rest.iov_base, rest.iov_len, 0);
	attempt_push(driver, request, sqe, WAY_SOCKET);
}

/* If the try fails only because it would wait, the ring knows how to wait for this descriptor. */
static ALWAYS_INLINE void try_then_wait(struct uring_driver *driver, struct request *request)
{
	if (likely(!request_knows(request, LEARNED_TRY_FAILS)))
		attempt_plainly(driver, request, WAY_TRY)->rw_flags = RWF_NOWAIT;
	else
		attempt_plainly(driver, request, WAY_RING);
}

static void start_on_file(struct uring_driver *driver, struct request *request)
{
	const struct op *const op = &request->op;
	struct descriptor *const file = request->descriptor;
	const bool reads = op_is(op, OP_IN);

	file->refuses_tries |= request_knows(request, LEARNED_NO_TRYING);

	const bool in_order = op->offset == OWN_POSITION || (!reads && file->facts.executable);
	const bool ring_is_slow = reads && file->refuses_tries && file->facts.size;

	if (!in_order && !ring_is_slow && !request_knows(request, LEARNED_NO_WAITING))
		attempt_plainly(driver, request, ring_way(request));
	else if (!in_order && ring_is_slow && ring_way(request) == WAY_RING &&
		 known_is_resident(file))
		aside_settle(&driver->base.aside, request, call_make(request));
	else
		aside_call_plainly(&driver->base.aside, request,
				   in_order ? WAY_IN_ORDER : WAY_QUICK_HELPER);
}

/* Writes take turns, so that one device that is stuck takes one helper. */
static void start_on_device(struct uring_driver *driver, struct request *request)
{
	const struct descriptor *const device = request->descriptor;
	const bool writes = op_is(&request->op, OP_OUT);

	if (device->facts.type == TYPE_DEVICE && !request->offload &&
	    !request_knows(request, LEARNED_NO_TRYING))
		try_then_wait(driver, request);
	else if (!known_queues_writes(device, &request->op) && transfer_would_wait(&request->op))
		readiness_await(driver, request, READINESS_OF_FD);
	else
		side_ring_start(driver, request, writes ? WAY_IN_ORDER : WAY_PEER_HELPER);
}

NOINLINE static void start_by_type(struct uring_driver *driver, struct request *request)
{
	request->descriptor = known_use(&driver->base.known, request->op.fd);
	if (!request->descriptor) {
		aside_postpone(&driver->base.aside, request);
		return;
	}

	const enum descriptor_type type = request->descriptor->facts.type;

	if (type == TYPE_FILE)
		start_on_file(driver, request);
	else if (is_device(type) && descriptor_blocks(request->op.fd))
		start_on_device(driver, request);
	else if (type == TYPE_SOCKET && suits_socket(&request->op))
		push_as_socket(driver, request);
	else if (type == TYPE_PIPE || type == TYPE_SOCKET) /* its buffer bounds the copy */
		attempt_plainly(driver, request, usual_way(request));
	else
		attempt_plainly(driver, request, ring_way(request));
}

static ALWAYS_INLINE bool can_try_unexamined(const struct uring_driver *driver,
					     const struct request *request)
{
	const struct op *const op = &request->op;
	const struct descriptor *const descriptor = known_find(&driver->base.known, op->fd);

	return op_is(op, OP_IN) && op->offset != OWN_POSITION && ring_way(request) == WAY_RING &&
	       !request_knows(request, LEARNED_NO_TRYING | LEARNED_NO_WAITING) &&
	       !(descriptor && descriptor->refuses_tries);
}

void read_write_start(struct uring_driver *driver, struct request *request)
{
	if (known_hints_socket(&driver->base.known, request->op.fd) && suits_socket(&request->op))
		push_as_socket(driver, request);
	else if (can_try_unexamined(driver, request))
		try_then_wait(driver, request);
	else
		start_by_type(driver, request);
}

NOINLINE static enum verdict after_error(struct driver *driver, struct request *request,
					 int32_t *result)
{
	const int32_t err = *result;
	const enum way way = request->attempts.way;

	if (way == WAY_TRY && err == -EOPNOTSUPP)
		return request_learn(request, LEARNED_NO_TRYING);
	if (way == WAY_TRY && err == -EAGAIN)
		return request_learn(request, LEARNED_TRY_FAILS);
	if (way == WAY_SOCKET && err == -ENOTSOCK) {
		known_set_hint(&driver->known, request->op.fd, false);
		return REQUEST_AGAIN;
	}
	if (err == -EAGAIN) {
		request_learn(request, LEARNED_NO_WAITING);
		return retry_transfer(request, READINESS_OF_FD, result);
	}
	if (err == -ESPIPE && request->done && !request_knows(request, LEARNED_NO_OFFSET))
		return request_learn(request, LEARNED_NO_OFFSET);
	return REQUEST_DONE;
}

enum verdict read_write_finish(struct driver *driver, struct request *request, int32_t *result)
{
	if (unlikely(*result < 0))
		return after_error(driver, request, result);

	const enum verdict verdict = transfer_moved(request, (uint32_t)*result);

	if (request->attempts.way == WAY_TRY && verdict == REQUEST_DONE && *result &&
	    transfer_stopped_at_cache(&request->op, request->done)) {
		/* Read all of it again, since no one call can go on from inside a vector. */
		request->done -= (uint32_t)*result;
		return request_learn(request, LEARNED_TRY_FAILS);
	}
	return verdict;
}
