/* The epoll driver's state, and what its files share.
 *
 * An attempt is a system call that never waits for a peer: it gives -EAGAIN, and the request waits
 * in the epoll set. If the call may wait for a disk, a helper makes it. So beside its `start` and
 * its `finish` (driver/attempt.h), each family has a `call`, which any thread can make.
 *
 * Names here start with `epolled_`, since `epoll_` is the C library's. */
#pragma once

#include "driver/attempt.h"
#include "driver/call.h"
#include "driver/epoll/watches.h"

struct epoll_driver {
	struct driver base;
	struct watches watches;
	uint32_t splices_on_helpers; /* of the first set */
	bool lacks_cached_open;      /* before Linux 5.12 and in some sandboxes, once tried */
};

typedef void epolled_start_fn(struct epoll_driver *driver, struct request *request);
typedef int32_t epolled_call_fn(const struct request *request);

/* ---- driver.c ---- */

/* Makes the family's call now, or with RINGPOOL_OFFLOAD on a helper. */
epolled_start_fn epolled_try SYMBOL(epolled_try);

/* Ends the attempt with a call's result. After a first -EAGAIN the attempt goes on, and waits. */
void epolled_settle(struct epoll_driver *driver, struct request *request, int32_t result)
	SYMBOL(epolled_settle);

/* Waits for what the request's `waits` names, and then starts it again. */
epolled_start_fn epolled_await SYMBOL(epolled_await);

/* ---- The families ---- */

epolled_start_fn epolled_read_write_start SYMBOL(epolled_read_write_start);
epolled_call_fn epolled_read_write SYMBOL(epolled_read_write);
finish_fn epolled_read_write_finish SYMBOL(epolled_read_write_finish);

/* The offset for the next call of a read or a write on what is no file. */
int64_t epolled_offset(const struct request *request) SYMBOL(epolled_offset);

/* A send or a receive, or a read or a write as one. */
epolled_call_fn epolled_send_receive SYMBOL(epolled_send_receive);
epolled_start_fn epolled_recvmsg_start SYMBOL(epolled_recvmsg_start);
epolled_call_fn epolled_connect SYMBOL(epolled_connect);
finish_fn epolled_connect_finish SYMBOL(epolled_connect_finish);

epolled_call_fn epolled_accept SYMBOL(epolled_accept);

epolled_start_fn epolled_open_start SYMBOL(epolled_open_start);
epolled_call_fn epolled_open_file SYMBOL(epolled_open_file);
epolled_start_fn epolled_close_start SYMBOL(epolled_close_start);
epolled_start_fn epolled_splice_start SYMBOL(epolled_splice_start);
epolled_call_fn epolled_splice SYMBOL(epolled_splice);
epolled_call_fn epolled_path_call SYMBOL(epolled_path_call);

/* At the end of an attempt that was WAY_QUICK_HELPER. */
void epolled_splice_left_helper(struct epoll_driver *driver, const struct request *request)
	SYMBOL(epolled_splice_left_helper);

/* A splice of at most `most` bytes, between descriptors that stand for its own. */
int32_t epolled_splice_between(const struct request *request, int source, int sink, uint64_t most)
	SYMBOL(epolled_splice_between);

/* An open as it was asked for, which may block. */
int32_t epolled_open_as_asked(const struct op *op) SYMBOL(epolled_open_as_asked);

/* A stream also hands on what its attempt has received, before any `finish`. */
typedef int32_t epolled_deliver_fn(struct driver *driver, struct completion *completion,
				   int32_t result);

epolled_start_fn epolled_accept_stream_start SYMBOL(epolled_accept_stream_start);
epolled_deliver_fn epolled_deliver_connection SYMBOL(epolled_deliver_connection);

epolled_start_fn epolled_recv_stream_start SYMBOL(epolled_recv_stream_start);
epolled_deliver_fn epolled_deliver_bytes SYMBOL(epolled_deliver_bytes);

/* For one that `stays` and was woken: receives, and returns the bytes if it goes on waiting.
 * Otherwise its attempt has ended. */
struct item *epolled_recv_stream_go_on(struct epoll_driver *driver, struct request *request)
	SYMBOL(epolled_recv_stream_go_on);

epolled_start_fn epolled_datagram_stream_start SYMBOL(epolled_datagram_stream_start);

/* ---- peers.c and reopen.c ---- */

/* On a helper: a call that cannot be tried, and that a cancel must end all the same. */
int32_t epolled_call_cancellably(const struct request *request, struct helper *helper)
	SYMBOL(epolled_call_cancellably);

/* A descriptor of the same pipe or terminal that does not block, for the caller to close; or
 * -errno. */
int epolled_reopen(int fd, enum descriptor_type type, int access) SYMBOL(epolled_reopen);
