/* An operation: what a job asks for. A new one needs a row here and a prep call. */
#pragma once

#include <ringpool/stream.h>

#include "os/base.h"

struct io_uring_sqe;

enum op_trait {
	OP_ON_FD = 1 << 0,     /* a close of `fd` cancels it */
	OP_IN = 1 << 1,        /* after -EAGAIN it waits for `fd` to be readable... */
	OP_OUT = 1 << 2,       /* ...or writable */
	OP_MOVES = 1 << 3,     /* its result is a number of bytes */
	OP_SEEKS = 1 << 4,     /* `off` is a file offset, or -1 */
	OP_MSG_FLAGS = 1 << 5, /* `flags` are MSG_ flags */
	OP_VECTOR = 1 << 6,    /* `addr` is an array of `len` iovecs */
	OP_MESSAGE = 1 << 7,   /* `addr` is a msghdr */
	OP_STREAM = 1 << 8,    /* it gives many results */
};

#define OP_INPUT (OP_ON_FD | OP_IN | OP_MOVES)
#define OP_OUTPUT (OP_ON_FD | OP_OUT | OP_MOVES)

/* name, in reports, IORING_OP_, traits. The first three never reach the kernel. */
#define OP_TABLE(ROW)                                                             \
	ROW(TASK, "task", NOP, 0)                                                 \
	ROW(SLEEP, "sleep", NOP, 0)                                               \
	ROW(ROOM, "room", NOP, 0)                                                 \
	ROW(NOP, "nop", NOP, 0)                                                   \
	ROW(READ, "read", READ, OP_INPUT | OP_SEEKS)                              \
	ROW(WRITE, "write", WRITE, OP_OUTPUT | OP_SEEKS)                          \
	ROW(READV, "readv", READV, OP_INPUT | OP_SEEKS | OP_VECTOR)               \
	ROW(WRITEV, "writev", WRITEV, OP_OUTPUT | OP_SEEKS | OP_VECTOR)           \
	ROW(SPLICE, "splice", SPLICE, OP_OUTPUT | OP_SEEKS)                       \
	ROW(SOCKET, "socket", SOCKET, 0)                                          \
	ROW(ACCEPT, "accept", ACCEPT, OP_ON_FD | OP_IN)                           \
	ROW(CONNECT, "connect", CONNECT, OP_ON_FD)                                \
	ROW(RECV, "recv", RECV, OP_INPUT | OP_MSG_FLAGS)                          \
	ROW(SEND, "send", SEND, OP_OUTPUT | OP_MSG_FLAGS)                         \
	ROW(SEND_ZC, "send_zc", SEND_ZC, OP_OUTPUT | OP_MSG_FLAGS)                \
	ROW(RECVMSG, "recvmsg", RECVMSG, OP_INPUT | OP_MSG_FLAGS | OP_MESSAGE)    \
	ROW(SENDMSG, "sendmsg", SENDMSG, OP_OUTPUT | OP_MSG_FLAGS | OP_MESSAGE)   \
	ROW(SHUTDOWN, "shutdown", SHUTDOWN, OP_ON_FD)                             \
	ROW(POLL, "poll", POLL_ADD, OP_ON_FD)                                     \
	ROW(OPENAT, "openat", OPENAT, OP_ON_FD)                                   \
	ROW(OPENAT2, "openat2", OPENAT2, OP_ON_FD)                                \
	ROW(CLOSE, "close", CLOSE, 0)                                             \
	ROW(STATX, "statx", STATX, OP_ON_FD)                                      \
	ROW(FSYNC, "fsync", FSYNC, OP_ON_FD)                                      \
	ROW(FDATASYNC, "fdatasync", FSYNC, OP_ON_FD)                              \
	ROW(FALLOCATE, "fallocate", FALLOCATE, OP_ON_FD)                          \
	ROW(RENAMEAT, "renameat", RENAMEAT, OP_ON_FD)                             \
	ROW(UNLINKAT, "unlinkat", UNLINKAT, OP_ON_FD)                             \
	ROW(MKDIRAT, "mkdirat", MKDIRAT, OP_ON_FD)                                \
	ROW(ACCEPT_STREAM, "accept_stream", ACCEPT, OP_ON_FD | OP_IN | OP_STREAM) \
	ROW(RECV_STREAM, "recv_stream", RECV, OP_ON_FD | OP_IN | OP_STREAM)       \
	ROW(SQE, "sqe", NOP, OP_ON_FD)

enum op_name {
#define OP_NAME(name, ...) OP_##name,
	OP_TABLE(OP_NAME)
#undef OP_NAME
	OP_NAMES
};

struct op_row {
	const char *text;
	uint8_t opcode;
	uint16_t traits;
};

extern const struct op_row op_table[OP_NAMES] SYMBOL(op_table);

/* The arguments, each where the kernel's submission entry has it. They never change after prep. */
struct op {
	uint8_t name;
	uint8_t opcode, sqe_flags; /* OP_SQE */
	int32_t fd;
	uint64_t addr, off, len;
	uint32_t flags;
	int32_t fd_in;                           /* OP_SPLICE, OP_SQE */
	uint16_t ioprio, buf_index, personality; /* OP_SQE */
	union {
		uint64_t tail[2]; /* OP_SQE */
		ringpool_accept_fn *on_accept;
		ringpool_recv_fn *on_recv;
	};
};

/* One operation can take several requests. */
enum op_step {
	STEP_OPERATE,
	STEP_POLL_SOURCE, /* a splice waits for both ends */
	STEP_POLL,
};

struct attempt {
	uint8_t step;
	bool offload;  /* on a kernel thread */
	bool plain;    /* without what makes it fast: zero copy, multishot, a moving offset */
	uint8_t rests; /* in a row */
};

enum retry {
	RETRY_NEVER,
	RETRY_NOW,
	RETRY_LATER, /* the kernel has no way to wait for what is missing */
};

static inline bool op_is(const struct op *op, unsigned traits)
{
	return op_table[op->name].traits & traits;
}

/* Describes the next request, when `done` bytes have been moved. */
void op_to_sqe(const struct op *op, struct attempt attempt, uint64_t done, struct io_uring_sqe *sqe)
	SYMBOL(op_to_sqe);

/* False if the entry is not one that a job can carry. */
bool op_from_sqe(struct op *op, const struct io_uring_sqe *sqe) SYMBOL(op_from_sqe);

/* Whether another attempt can get past `result`. If so, sets it up. */
enum retry op_retry(const struct op *op, struct attempt *attempt, uint64_t done, int32_t result)
	SYMBOL(op_retry);

/* Those of a poll's events that poll(2) would report. */
int32_t op_poll_result(const struct op *op, int32_t events) SYMBOL(op_poll_result);

/* How many bytes a transfer asks for. Only after the kernel has accepted its vector. */
uint64_t op_size(const struct op *op) SYMBOL(op_size);

/* Tells Valgrind what the kernel wrote, given the operation's byte count or result. */
void op_mark_output(const struct op *op, uint64_t bytes) SYMBOL(op_mark_output);
