/* An operation: a system call by name, with its arguments. A new one needs a row here, a prep call,
 * and a way in each driver. */
#pragma once

#include <ringpool/stream.h>

#include "os/base.h"

#include <sys/socket.h>
#include <sys/uio.h>

struct io_uring_sqe;
struct open_how;
struct ringpool_semaphore;
struct statx;

enum op_trait {
	OP_ON_FD = 1 << 0,     /* a close of `fd` cancels it */
	OP_IN = 1 << 1,        /* it needs `fd` to be readable... */
	OP_OUT = 1 << 2,       /* ...or writable */
	OP_MOVES = 1 << 3,     /* its result is a number of bytes */
	OP_SEEKS = 1 << 4,     /* it has an `offset` */
	OP_MSG_FLAGS = 1 << 5, /* `flags` are MSG_ flags */
	OP_VECTOR = 1 << 6,    /* its bytes are in `len` segments at `iov` */
	OP_MESSAGE = 1 << 7,   /* its bytes are in `message` */
};

#define OP_INPUT (OP_ON_FD | OP_IN | OP_MOVES)
#define OP_OUTPUT (OP_ON_FD | OP_OUT | OP_MOVES)

/* name, in reports, traits. The first six never reach a driver. */
#define OP_TABLE(ROW)                                                  \
	ROW(TASK, "task", 0)                                           \
	ROW(SLEEP, "sleep", 0)                                         \
	ROW(ROOM, "room", 0)                                           \
	ROW(FIBER, "fiber", 0)                                         \
	ROW(ACQUIRE, "acquire", 0)                                     \
	ROW(GROUP_WAIT, "group_wait", 0)                               \
	ROW(NOP, "nop", 0)                                             \
	ROW(READ, "read", OP_INPUT | OP_SEEKS)                         \
	ROW(WRITE, "write", OP_OUTPUT | OP_SEEKS)                      \
	ROW(READV, "readv", OP_INPUT | OP_SEEKS | OP_VECTOR)           \
	ROW(WRITEV, "writev", OP_OUTPUT | OP_SEEKS | OP_VECTOR)        \
	ROW(SPLICE, "splice", OP_OUTPUT | OP_SEEKS)                    \
	ROW(SOCKET, "socket", 0)                                       \
	ROW(ACCEPT, "accept", OP_ON_FD | OP_IN)                        \
	ROW(CONNECT, "connect", OP_ON_FD)                              \
	ROW(RECV, "recv", OP_INPUT | OP_MSG_FLAGS)                     \
	ROW(SEND, "send", OP_OUTPUT | OP_MSG_FLAGS)                    \
	ROW(SEND_ZC, "send_zc", OP_OUTPUT | OP_MSG_FLAGS)              \
	ROW(RECVMSG, "recvmsg", OP_INPUT | OP_MSG_FLAGS | OP_MESSAGE)  \
	ROW(SENDMSG, "sendmsg", OP_OUTPUT | OP_MSG_FLAGS | OP_MESSAGE) \
	ROW(SHUTDOWN, "shutdown", OP_ON_FD)                            \
	ROW(POLL, "poll", OP_ON_FD)                                    \
	ROW(OPENAT, "openat", OP_ON_FD)                                \
	ROW(OPENAT2, "openat2", OP_ON_FD)                              \
	ROW(CLOSE, "close", 0)                                         \
	ROW(STATX, "statx", OP_ON_FD)                                  \
	ROW(FSYNC, "fsync", OP_ON_FD)                                  \
	ROW(FDATASYNC, "fdatasync", OP_ON_FD)                          \
	ROW(FALLOCATE, "fallocate", OP_ON_FD)                          \
	ROW(RENAMEAT, "renameat", OP_ON_FD)                            \
	ROW(UNLINKAT, "unlinkat", OP_ON_FD)                            \
	ROW(MKDIRAT, "mkdirat", OP_ON_FD)                              \
	ROW(ACCEPT_STREAM, "accept_stream", OP_ON_FD | OP_IN)          \
	ROW(RECV_STREAM, "recv_stream", OP_ON_FD | OP_IN)              \
	ROW(DATAGRAM_STREAM, "datagram_stream", OP_ON_FD | OP_IN)      \
	ROW(SQE, "sqe", OP_ON_FD)

enum op_name {
#define OP_NAME(name, ...) OP_##name,
	OP_TABLE(OP_NAME)
#undef OP_NAME
	OP_NAMES
};

struct op_row {
	const char *text;
	uint16_t traits;
};

extern const struct op_row op_table[OP_NAMES] SYMBOL(op_table);

/* As an offset: the descriptor's own position. */
#define OWN_POSITION (-1)

/* The arguments never change after prep. */
struct op {
	uint8_t name;
	int fd; /* for a path, its directory */
	uint32_t flags;
	int other_fd; /* a splice's source, or a rename's new directory */
	union {
		struct { /* transfers, and fallocate */
			union {
				void *buffer;
				const struct iovec *iov;
				struct msghdr *message;
				int64_t source_offset;
			};
			uint64_t len;
			int64_t offset;
		};
		struct {
			const char *name;
			union {
				mode_t mode;
				const char *new_name;
				const struct open_how *how;
				struct statx *status;
			};
			union {
				size_t how_size;
				unsigned mask;
			};
		} path;
		struct {
			struct sockaddr *address;
			socklen_t *len;
		} accept;
		struct {
			const struct sockaddr *address;
			socklen_t len;
		} connect;
		struct {
			int domain, type, protocol;
		} socket;
		struct {
			struct ringpool_semaphore *semaphore;
			unsigned permits;
		} acquire;
		struct ringpool_group *group;
		uint64_t sleep_ns;
		ringpool_accept_fn *on_accept;
		ringpool_recv_fn *on_recv;
		ringpool_datagram_fn *on_datagram;
		uint64_t raw[6]; /* the rest of a user's own entry: driver/uring/raw.c */
	};
};

static inline bool op_is(const struct op *op, unsigned traits)
{
	return op_table[op->name].traits & traits;
}

/* Whether it is a transfer that takes bytes from a descriptor, and which one that is. */
static inline bool op_has_source(const struct op *op)
{
	return op_is(op, OP_IN) || op->name == OP_SPLICE;
}

static inline int op_source(const struct op *op)
{
	return op->name == OP_SPLICE ? op->other_fd : op->fd;
}

/* How many bytes a transfer asks for. Only after the kernel has accepted its vector. */
uint64_t op_size(const struct op *op) SYMBOL(op_size);

/* The segments of an OP_VECTOR or an OP_MESSAGE. */
const struct iovec *op_segments(const struct op *op, size_t *count) SYMBOL(op_segments);

/* Whether it is a transfer, and `result`, which is no error, is less than it asked for. */
bool op_fell_short(const struct op *op, uint64_t result) SYMBOL(op_fell_short);

/* An open's O_ flags, or 0 if the kernel will refuse its `how`. */
uint64_t op_open_flags(const struct op *op) SYMBOL(op_open_flags);

/* Tells Valgrind what the kernel wrote, given the operation's byte count or result. */
void op_mark_output(const struct op *op, uint64_t bytes) SYMBOL(op_mark_output);

/* These two are driver/uring/raw.c's. The first is false if a job cannot carry the entry. */
bool op_from_sqe(struct op *op, const struct io_uring_sqe *sqe) SYMBOL(op_from_sqe);
uint64_t op_raw_size(const struct op *op) SYMBOL(op_raw_size);
