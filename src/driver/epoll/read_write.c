/* Reads and writes. O_NONBLOCK belongs to the open file, which others may share, so it is never set
 * on the user's descriptor. How a call is kept from blocking depends on what that is:
 *
 * - A socket has MSG_DONTWAIT. What was one last time is tried as one, without asking.
 * - A file goes to a helper, unless RWF_NOWAIT finds a read's bytes in the cache.
 * - Most others have RWF_NOWAIT, or O_NONBLOCK of their own. A FIFO has neither, nor has a pipe
 *   before Linux 6.4, but those can be opened a second time.
 * - The rest, such as terminals, wait until they are ready and then go to driver/epoll/peers.c. */
#include "driver/epoll/epoll.h"
#include "driver/transfer.h"

#include <fcntl.h>
#include <unistd.h>

/* A socket takes no offset but 0. Of calls without bytes, only write(2) reaches it. */
static bool goes_as_socket(const struct op *op)
{
	return (op->offset == OWN_POSITION || !op->offset) &&
	       (op->name == OP_WRITE || transfer_size_if_valid(op));
}

int64_t epolled_offset(const struct request *request)
{
	const enum descriptor_type type = request->descriptor->facts.type;

	if (request->op.offset < OWN_POSITION)
		return request->op.offset; /* for the kernel to refuse */
	if (type == TYPE_PIPE || type == TYPE_TERMINAL ||
	    request_knows(request, LEARNED_NO_OFFSET) ||
	    (type == TYPE_SOCKET && !request->op.offset))
		return OWN_POSITION;
	return transfer_offset(request, request->op.offset);
}

static int32_t call_on_reopened_pipe(const struct request *request)
{
	const int own = epolled_reopen(request->op.fd, TYPE_PIPE,
				       op_is(&request->op, OP_IN) ? O_RDONLY : O_WRONLY);

	if (own < 0)
		return own == -ENXIO ? -EPIPE : CALL_WOULD_WAIT;

	const int32_t result = call_transfer(request, own, OWN_POSITION, 0);

	close(own);
	return result;
}

/* Gives CALL_WOULD_WAIT if there is no way to try it. */
static int32_t try_transfer(const struct request *request)
{
	const struct op *const op = &request->op;
	const int64_t offset = epolled_offset(request);
	const int32_t result = call_transfer(request, op->fd, offset, RWF_NOWAIT);

	if (likely(result != -EOPNOTSUPP))
		return result;
	if (!descriptor_blocks(op->fd) || !transfer_size_if_valid(op) ||
	    !descriptor_allows(op->fd, op_is(op, OP_IN) ? O_RDONLY : O_WRONLY))
		return call_transfer(request, op->fd, offset, 0);
	return request->descriptor->facts.type == TYPE_PIPE ? call_on_reopened_pipe(request)
							    : CALL_WOULD_WAIT;
}

static bool is_quick(const struct request *request)
{
	return !request->offload && transfer_size_if_valid(&request->op) <= MAX_INLINE;
}

int32_t epolled_read_write(const struct request *request)
{
	const enum descriptor_type type = request->descriptor->facts.type;

	if (type == TYPE_FILE)
		return call_make(request);
	if (type == TYPE_SOCKET && goes_as_socket(&request->op))
		return epolled_send_receive(request);
	/* With RWF_NOWAIT, /dev/zero stops as soon as its thread should give way. */
	if (request->descriptor->facts.memory_device && !is_quick(request) &&
	    !transfer_would_wait(&request->op))
		return call_transfer(request, request->op.fd, epolled_offset(request), 0);
	return try_transfer(request);
}

/* With O_DIRECT, RWF_NOWAIT spares only the wait for locks, and not that for the device. */
static bool is_direct(struct descriptor *file)
{
	if (!file->is_direct)
		file->is_direct = fcntl(file->fd, F_GETFL) & O_DIRECT ? 1 : -1;
	return file->is_direct > 0;
}

/* Gives CALL_WOULD_WAIT unless it could read all that there is to read. */
static int32_t read_from_memory(const struct request *request)
{
	const struct op *const op = &request->op;
	struct descriptor *const file = request->descriptor;

	if (!file->refuses_tries && !is_direct(file)) {
		const int32_t result = call_transfer(
			request, op->fd, transfer_offset(request, op->offset), RWF_NOWAIT);

		if (result == -EAGAIN ||
		    (result > 0 && transfer_stopped_at_cache(op, request->done + (uint32_t)result)))
			return CALL_WOULD_WAIT;
		if (result != -EOPNOTSUPP)
			return result;
		file->refuses_tries = true;
	}
	return file->facts.size && known_is_resident(file) ? call_make(request) : CALL_WOULD_WAIT;
}

/* A call at offset -1 waits for any other on its open file, and a write to the cache for any other
 * write. More helpers would only spin on the file's lock: see the benchmark's row
 * `epoll-copy-file`. */
static bool takes_turns(const struct request *request)
{
	struct descriptor *const file = request->descriptor;

	return request->op.offset == OWN_POSITION ||
	       (op_is(&request->op, OP_OUT) && file->users > 1 && !is_direct(file));
}

static void start_on_any_file(struct epoll_driver *driver, struct request *request)
{
	struct aside *const aside = &driver->base.aside;
	const bool in_order = takes_turns(request);
	const bool tries =
		!aside->may_block && !in_order && op_is(&request->op, OP_IN) && is_quick(request);
	const int32_t result = tries ? read_from_memory(request) : CALL_WOULD_WAIT;

	if (result == CALL_WOULD_WAIT)
		aside_call_plainly(aside, request, in_order ? WAY_IN_ORDER : WAY_QUICK_HELPER);
	else
		aside_settle(aside, request, result);
}

/* Each direction's calls take turns, so that they do not take what poll announced to another. */
static void start_without_try(struct epoll_driver *driver, struct request *request)
{
	if (known_queues_writes(request->descriptor, &request->op) ||
	    !transfer_would_wait(&request->op)) {
		aside_call_cancellably(&driver->base.aside, request, WAY_IN_ORDER);
		return;
	}
	request->attempts.waits = READINESS_OF_FD;
	epolled_await(driver, request);
}

static void start_examined(struct epoll_driver *driver, struct request *request)
{
	const enum descriptor_type type = request->descriptor->facts.type;
	const bool is_bounded = type == TYPE_PIPE || type == TYPE_SOCKET; /* by its buffer */

	if (type == TYPE_FILE)
		start_on_any_file(driver, request);
	else if (request_knows(request, LEARNED_NO_TRYING) ||
		 (type == TYPE_TERMINAL && transfer_size_if_valid(&request->op) &&
		  descriptor_blocks(request->op.fd)))
		start_without_try(driver, request);
	else if (is_bounded || is_quick(request))
		epolled_try(driver, request);
	else
		aside_call_plainly(&driver->base.aside, request, WAY_QUICK_HELPER);
}

void epolled_read_write_start(struct epoll_driver *driver, struct request *request)
{
	struct known *const known = &driver->base.known;
	const struct op *const op = &request->op;

	if (known_hints_socket(known, op->fd) && goes_as_socket(op) && !request->offload) {
		const int32_t result = epolled_send_receive(request);

		if (likely(result != -ENOTSOCK)) {
			epolled_settle(driver, request, result);
			return;
		}
	}
	request->descriptor = known_use(known, op->fd);
	if (request->descriptor)
		start_examined(driver, request);
	else
		aside_postpone(&driver->base.aside, request);
}

enum verdict epolled_read_write_finish(struct driver *driver, struct request *request,
				       int32_t *result)
{
	const struct op *const op = &request->op;

	(void)driver;
	if (likely(*result >= 0))
		return transfer_moved(request, (uint32_t)*result);
	if (*result == -EAGAIN)
		return retry_transfer(request, READINESS_OF_FD, result);
	if (*result == CALL_WOULD_WAIT)
		return request_learn(request, LEARNED_NO_TRYING);
	/* As in a ring, only a socket refuses an offset that it has no use for. */
	if (*result == -ESPIPE && !request_knows(request, LEARNED_NO_OFFSET) &&
	    socket_option(op->fd, SO_TYPE) < 0)
		return request_learn(request, LEARNED_NO_OFFSET);
	return REQUEST_DONE;
}
