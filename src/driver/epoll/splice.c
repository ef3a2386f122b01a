/* Splices. SPLICE_F_NONBLOCK is for the pipe alone, so where one is made depends on its other end.
 */
#include "driver/splice.h"

#include "driver/epoll/epoll.h"
#include "driver/transfer.h"

#include <fcntl.h>

int32_t epolled_splice_between(const struct request *request, int source, int sink, uint64_t most)
{
	const struct op *const op = &request->op;
	off_t from = transfer_offset(request, op->source_offset);
	off_t to = transfer_offset(request, op->offset);

	return call_result(splice(
		source, from == OWN_POSITION ? NULL : &from, sink, to == OWN_POSITION ? NULL : &to,
		min_u64(most, splice_len(request)), op->flags | SPLICE_F_NONBLOCK));
}

int32_t epolled_splice(const struct request *request)
{
	return epolled_splice_between(request, request->op.other_fd, request->op.fd, MAX_TRANSFER);
}

/* A file's splice keeps its pipe locked while it waits for the disk. Which pipe that is cannot be
 * told from a descriptor, so meanwhile the home makes no splice itself. */
static void start_on_helper(struct epoll_driver *driver, struct request *request)
{
	aside_call_plainly(&driver->base.aside, request, WAY_QUICK_HELPER);
	if (request->attempts.way != WAY_QUICK_HELPER)
		return;
	driver->splices_on_helpers++;
	request->descriptor->splices++;
}

void epolled_splice_left_helper(struct epoll_driver *driver, const struct request *request)
{
	driver->splices_on_helpers--;
	request->descriptor->splices--;
}

/* Those of one descriptor that blocks take turns, so that none takes what poll announced to
 * another. One that is not valid gets its error at once, whether or not it is ready. */
static void start_ready_splice(struct epoll_driver *driver, struct request *request)
{
	const struct op *const op = &request->op;
	const bool has_piped_source = descriptor_examine(op->other_fd).type == TYPE_PIPE;
	struct aside *const aside = &driver->base.aside;
	struct descriptor *const end =
		known_use(&driver->base.known, has_piped_source ? op->fd : op->other_fd);

	request->descriptor = end;
	if (!end) {
		aside_postpone(aside, request);
		return;
	}

	const enum descriptor_type type = end->facts.type;
	const bool blocks = (type == TYPE_SOCKET || is_device(type)) && descriptor_blocks(end->fd);
	const bool is_quick = type == TYPE_PIPE || (type == TYPE_SOCKET && !blocks);

	if (blocks && is_device(type) && splice_is_valid(request))
		aside_call_cancellably(aside, request, WAY_IN_ORDER);
	else if (blocks && end->splices)
		aside_postpone(aside, request);
	else if (is_quick && !request->offload && !driver->splices_on_helpers)
		epolled_try(driver, request);
	else
		start_on_helper(driver, request);
}

void epolled_splice_start(struct epoll_driver *driver, struct request *request)
{
	const enum splice_plan plan = splice_plan(&driver->base, request);

	if (plan == SPLICE_AWAITS)
		epolled_await(driver, request);
	else if (plan == SPLICE_RESTS)
		aside_postpone(&driver->base.aside, request);
	else
		start_ready_splice(driver, request);
}
