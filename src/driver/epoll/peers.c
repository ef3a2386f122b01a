/* Calls that wait for as long as a peer likes and cannot be tried, such as a write to a terminal or
 * a FIFO's open. A helper makes them.
 *
 * Only a signal with a handler interrupts a system call, and the library installs none. So the
 * helper never waits in the call itself, but in poll(2), where its bell reaches it. It makes the
 * call on a second descriptor that does not block. Where it cannot have one, it asks for no more
 * than poll has promised, and blocks only if someone else takes that first. */
#include "driver/epoll/epoll.h"
#include "driver/transfer.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define FIRST_LOOK_MS 1
#define LAST_LOOK_MS 32  /* between looks at what poll cannot wait for */
#define MASTER_PIECE 256 /* the smallest buffer that the kernel gives a terminal */

static void close_helpers_bell(void *bell)
{
	bell_close(bell);
}

/* Sleeps until `awaited` has an event, or for `timeout_ms`. False if the request is cancelled. It
 * may return early, and without a descriptor for the bell it does. */
static bool await_peer(const struct request *request, struct helper *helper, struct pollfd awaited,
		       int timeout_ms)
{
	struct bell *const bell = &helper->bell;
	const bool has_bell = bell_open(bell) == 0;
	struct pollfd asked[] = {awaited, {.fd = bell->fd, .events = POLLIN}};
	eventfd_t rings;

	helper->driver_data = bell;
	helper->free_driver_data = close_helpers_bell;
	bell_take(bell);
	if (atomic_load(&request->interrupted))
		return false;
	if (!has_bell) {
		poll(asked, 1, LAST_LOOK_MS);
	} else if (bell_begin_sleep(bell)) {
		poll(asked, ARRAY_SIZE(asked), timeout_ms);
		bell_end_sleep(bell);
	}
	if (asked[1].revents & POLLIN)
		eventfd_read(bell->fd, &rings);
	return !atomic_load(&request->interrupted);
}

/* ---- Reads, writes and splices ---- */

/* What a descriptor that polls as writable is sure to take. A terminal may expand each byte. */
static uint64_t promised_room(int fd, enum descriptor_type type)
{
	unsigned number;

	if (type == TYPE_TERMINAL)
		return ioctl(fd, TIOCGPTN, &number) ? 1 : MASTER_PIECE;
	return type == TYPE_PIPE ? PIPE_BUF : MAX_TRANSFER;
}

/* The end that a call may wait for. */
struct peer_end {
	int fd;
	bool is_source;
	bool blocks;
	uint64_t most; /* bytes in one call */
};

static struct peer_end open_peer_end(const struct request *request)
{
	const struct descriptor *const peer = request->descriptor;
	const bool is_source = op_has_source(&request->op) && op_source(&request->op) == peer->fd;
	const int own = epolled_reopen(peer->fd, peer->facts.type, is_source ? O_RDONLY : O_WRONLY);

	return (struct peer_end){
		.fd = own < 0 ? peer->fd : own,
		.is_source = is_source,
		.blocks = own < 0,
		.most = own < 0 && !is_source ? promised_room(peer->fd, peer->facts.type)
					      : MAX_TRANSFER,
	};
}

/* One call, after `moved` bytes of this attempt. */
static int32_t move_piece(const struct request *request, const struct peer_end *end, uint64_t moved)
{
	const struct op *const op = &request->op;
	struct request part = {.op = *op, .done = request->done + moved};

	if (end->blocks && !descriptor_events(end->fd, end->is_source ? POLLIN : POLLOUT) &&
	    descriptor_allows(end->fd, end->is_source ? O_RDONLY : O_WRONLY))
		return -EAGAIN;
	if (op->name == OP_SPLICE) {
		part.clipped_len = request->clipped_len;
		return epolled_splice_between(&part, end->is_source ? end->fd : op->other_fd,
					      end->is_source ? op->fd : end->fd, end->most);
	}
	if (!end->is_source && op_size(op) - part.done > end->most) {
		const struct iovec first = transfer_next_bytes(&part);

		part = (struct request){.op = {.name = OP_WRITE,
					       .buffer = first.iov_base,
					       .len = min_u64(first.iov_len, end->most)}};
	}
	return call_transfer(&part, end->fd, epolled_offset(request), 0);
}

/* As write(2) on a terminal, it goes on until all is written, and if interrupted gives the count. A
 * splice ends when its pipe is empty. */
static int32_t fill_terminal(const struct request *request, struct helper *helper,
			     const struct peer_end *end)
{
	const struct op *const op = &request->op;
	const uint64_t wanted = min_u64(op_size(op) - request->done, MAX_TRANSFER);
	uint64_t moved = 0;
	int32_t result;

	do {
		result = move_piece(request, end, moved);
		if (result > 0)
			moved += (uint32_t)result;
		else if (result != -EAGAIN ||
			 (op->name == OP_SPLICE && !descriptor_events(op->other_fd, POLLIN)))
			break;
		else if (!await_peer(request, helper, (struct pollfd){end->fd, POLLOUT, 0}, -1))
			result = -ECANCELED;
	} while (moved < wanted && !atomic_load(&request->interrupted));
	return moved ? (int32_t)min_u64(moved, INT32_MAX) : result;
}

static int32_t transfer_with_peer(const struct request *request, struct helper *helper)
{
	const struct peer_end end = open_peer_end(request);
	const int32_t result = request->descriptor->facts.type == TYPE_TERMINAL && !end.is_source
				       ? fill_terminal(request, helper, &end)
				       : move_piece(request, &end, 0);

	if (!end.blocks)
		close(end.fd);
	return result;
}

/* ---- Opens ---- */

/* Rests between looks, each time twice as long. False if the request is cancelled. */
static bool await_next_look(const struct request *request, struct helper *helper, int fd,
			    int *rest_ms)
{
	const int ms = *rest_ms;

	*rest_ms = ms < LAST_LOOK_MS ? 2 * ms : ms;
	return await_peer(request, helper, (struct pollfd){fd, POLLIN, 0}, ms);
}

/* Poll does not report a writer that has only opened the FIFO. But tee(2), which takes nothing out,
 * gives 0 for as long as there is none. Returns 0 once one has come, -EAGAIN, or another error. */
static int look_for_writer(int fifo)
{
	int scratch[2];

	if (descriptor_events(fifo, POLLIN))
		return 0;
	if (pipe2(scratch, O_CLOEXEC))
		return -errno;

	const bool has_writer = tee(fifo, scratch[1], 1, SPLICE_F_NONBLOCK) != 0;

	close(scratch[0]);
	close(scratch[1]);
	return has_writer ? 0 : -EAGAIN;
}

/* Returns `fifo`, or closes it. A writer that came before the cancel has won the race. */
static int32_t await_writer(const struct request *request, struct helper *helper, int fifo)
{
	int err = look_for_writer(fifo);

	for (int rest_ms = FIRST_LOOK_MS; err == -EAGAIN;) {
		const bool goes_on = await_next_look(request, helper, fifo, &rest_ms);

		err = look_for_writer(fifo);
		if (err && !goes_on)
			err = -ECANCELED;
	}
	if (err)
		close(fifo);
	return err ? err : fifo;
}

/* With O_NONBLOCK, an open fails while a FIFO has no reader or a file has a lease. Nothing says
 * what a device's open would wait for. */
static int32_t open_with_peer(const struct request *request, struct helper *helper)
{
	const struct op *const op = &request->op;
	const struct descriptor_facts facts = open_examine(op);
	const bool is_fifo = facts.type == TYPE_PIPE;
	int32_t fd;

	if (is_device(facts.type) || facts.block_device)
		return epolled_open_as_asked(op);
	for (int rest_ms = FIRST_LOOK_MS;
	     (fd = call_open_at_once(op)) == -EWOULDBLOCK || (is_fifo && fd == -ENXIO);)
		if (!await_next_look(request, helper, -1, &rest_ms))
			return -ECANCELED;

	const bool needs_writer = fd >= 0 && is_fifo && (op_open_flags(op) & O_ACCMODE) == O_RDONLY;

	return needs_writer ? await_writer(request, helper, fd) : fd;
}

int32_t epolled_call_cancellably(const struct request *request, struct helper *helper)
{
	return op_is(&request->op, OP_MOVES) ? transfer_with_peer(request, helper)
					     : open_with_peer(request, helper);
}
