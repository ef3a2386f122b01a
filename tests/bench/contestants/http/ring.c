/*
 * The limit: one loop on a registered ring, with multishot accept into registered files, multishot
 * receive into a buffer ring, and sends that post no completion unless they fail.
 */
#include "http.h"

#include "harness.h"

#include <errno.h>
#include <liburing.h>

#define ENTRIES 1024
#define BUFFERS 512
#define SLOTS 1000 /* registered files count against the usual limit of 1024 descriptors */

/* A request's user_data is one of these, or for a receive its connection's slot. */
enum {
	ACCEPT = SLOTS,
	IGNORED
};

static struct io_uring ring;
static struct io_uring_buf_ring *buffer_ring;
static char (*buffers)[RECEIVE_SIZE];
static struct parser parsers[SLOTS];
static int listener;

static struct io_uring_sqe *next_sqe(void)
{
	if (io_uring_sq_space_left(&ring) == 0)
		must(io_uring_submit(&ring), "io_uring_submit");
	return io_uring_get_sqe(&ring);
}

static void label(struct io_uring_sqe *sqe, uint64_t data, unsigned flags)
{
	io_uring_sqe_set_data64(sqe, data);
	io_uring_sqe_set_flags(sqe, flags);
}

static void provide_buffer(unsigned id)
{
	io_uring_buf_ring_add(buffer_ring, buffers[id], RECEIVE_SIZE, id, BUFFERS - 1, 0);
	io_uring_buf_ring_advance(buffer_ring, 1);
}

static void start_accept(void)
{
	struct io_uring_sqe *sqe = next_sqe();

	io_uring_prep_multishot_accept_direct(sqe, listener, NULL, NULL, 0);
	label(sqe, ACCEPT, 0);
}

static void start_receive(int slot)
{
	struct io_uring_sqe *sqe = next_sqe();

	io_uring_prep_recv_multishot(sqe, slot, NULL, 0, 0);
	sqe->buf_group = 0;
	label(sqe, slot, IOSQE_FIXED_FILE | IOSQE_BUFFER_SELECT);
}

static void start_reply(int slot)
{
	struct io_uring_sqe *sqe = next_sqe();

	io_uring_prep_send(sqe, slot, REPLY, REPLY_SIZE, MSG_NOSIGNAL | MSG_WAITALL);
	label(sqe, IGNORED, IOSQE_FIXED_FILE | IOSQE_CQE_SKIP_SUCCESS);
}

static void start_close(int slot)
{
	struct io_uring_sqe *sqe = next_sqe();

	io_uring_prep_close_direct(sqe, slot);
	label(sqe, IGNORED, IOSQE_CQE_SKIP_SUCCESS);
}

static void on_accept(const struct io_uring_cqe *cqe)
{
	must(cqe->res, "accept");
	parsers[cqe->res] = (struct parser){0};
	start_receive(cqe->res);
	if (!(cqe->flags & IORING_CQE_F_MORE))
		start_accept();
}

static void on_receive(const struct io_uring_cqe *cqe)
{
	const int slot = (int)cqe->user_data;

	if (cqe->flags & IORING_CQE_F_BUFFER) {
		const unsigned id = cqe->flags >> IORING_CQE_BUFFER_SHIFT;

		for (unsigned n = count_requests(&parsers[slot], buffers[id], cqe->res); n > 0; n--)
			start_reply(slot);
		provide_buffer(id);
	}
	if (cqe->flags & IORING_CQE_F_MORE)
		return;
	if (cqe->res > 0 || cqe->res == -ENOBUFS)
		start_receive(slot);
	else
		start_close(slot);
}

static void open_ring(void)
{
	const unsigned flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN;

	buffers = allocate(BUFFERS, sizeof(*buffers));
	buffer_ring = allocate(BUFFERS, sizeof(struct io_uring_buf));

	struct io_uring_buf_reg group = {.ring_addr = (uintptr_t)buffer_ring,
					 .ring_entries = BUFFERS};

	must(io_uring_queue_init(ENTRIES, &ring, flags), "io_uring_queue_init");
	must(io_uring_register_ring_fd(&ring), "io_uring_register_ring_fd");
	must(io_uring_register_files_sparse(&ring, SLOTS), "io_uring_register_files_sparse");
	must(io_uring_register_buf_ring(&ring, &group, 0), "io_uring_register_buf_ring");
	for (unsigned id = 0; id < BUFFERS; id++)
		provide_buffer(id);
}

void serve_ring(void)
{
	open_ring();
	listener = open_listener(0);
	start_accept();
	for (;;) {
		const int result = io_uring_submit_and_wait(&ring, 1);
		const struct io_uring_cqe *cqe;
		unsigned head, seen = 0;

		must(result == -EINTR ? 0 : result, "io_uring_submit_and_wait");
		io_uring_for_each_cqe(&ring, head, cqe)
		{
			if (cqe->user_data == ACCEPT)
				on_accept(cqe);
			else if (cqe->user_data != IGNORED)
				on_receive(cqe);
			seen++;
		}
		io_uring_cq_advance(&ring, seen);
	}
}
