/* A transfer that takes several calls: what is left of it, and whether it goes on. */
#pragma once

#include "driver/request.h"

/* The most that read(2) moves. With pages of over 4 KiB it is a little less. */
#define MAX_TRANSFER 0x7ffff000U

/* The vector is the user's and never changes, so a segment that is partly done goes by itself. */
struct remainder {
	bool is_vector;
	union {
		struct iovec bytes;
		struct {
			const struct iovec *iov;
			uint32_t count;
		};
	};
};

struct remainder transfer_remainder(const struct request *request) SYMBOL(transfer_remainder);

/* The first bytes that are left, of a transfer that has some. */
struct iovec transfer_next_bytes(const struct request *request) SYMBOL(transfer_next_bytes);

/* Where the next call starts, if the first started at `first`. */
static inline int64_t transfer_offset(const struct request *request, int64_t first)
{
	const bool stays = first == OWN_POSITION || request_knows(request, LEARNED_NO_OFFSET);

	return stays ? first : (int64_t)((uint64_t)first + request->done);
}

/* The MSG_ flags for a call. A ring honours MSG_WAITALL by repeating the call, which joins
 * messages, peeks twice at the same bytes and drops descriptors. So transfer_moved() does it. */
static inline uint32_t transfer_flags(const struct op *op)
{
	return op->flags & ~(uint32_t)MSG_WAITALL;
}

static inline bool transfer_repeats(const struct request *request)
{
	const struct op *const op = &request->op;

	return request->whole || (op_is(op, OP_MSG_FLAGS) && (op->flags & MSG_WAITALL));
}

/* A call has moved `bytes`. If that ends the request, its result is `done`. */
enum verdict transfer_moved(struct request *request, uint32_t bytes) SYMBOL(transfer_moved);

/* Before the first call of a recvmsg that repeats, since the call overwrites what this notes. */
void transfer_note_room(struct request *request) SYMBOL(transfer_note_room);

/* Whether a receive's next part needs more care than a ring takes: see transfer_receive_more(). */
static inline bool transfer_receives_itself(const struct request *request)
{
	return request->done && (request->op.name == OP_RECVMSG || !request->whole);
}

/* Receives a later part without waiting, and returns as the call does, or -errno. It adds what
 * comes with the part to the user's message. With MSG_WAITALL it leaves an error of the socket for
 * the next receive, since this one gives its count. */
int32_t transfer_receive_more(const struct request *request) SYMBOL(transfer_receive_more);

/* How many bytes a read or a write asks for; 0 if the kernel will refuse its vector. */
static ALWAYS_INLINE uint64_t transfer_size_if_valid(const struct op *op)
{
	return op_is(op, OP_VECTOR) && (!op->iov || op->len > UIO_MAXIOV) ? 0 : op_size(op);
}

/* Whether a read's or a write's call would only occupy a thread until the descriptor is ready. */
bool transfer_would_wait(const struct op *op) SYMBOL(transfer_would_wait);

/* Whether a read with RWF_NOWAIT, which has come to `done` bytes, ended only where the cache did.
 */
bool transfer_stopped_at_cache(const struct op *op, uint64_t done)
	SYMBOL(transfer_stopped_at_cache);
