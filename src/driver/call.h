/* Operations as plain system calls, for a thread that may block. */
#pragma once

#include "driver/descriptor.h"
#include "driver/request.h"

/* Results that are no errno, of a call that was not made. */
#define CALL_WOULD_WAIT INT32_MIN      /* only a peer could end its wait */
#define CALL_NO_HELPER (INT32_MIN + 1) /* there was no thread for it, or no ring for the thread */

/* Makes a request's next call: a read or a write of a file, an open, a close, or a call that syncs
 * or allocates. Returns its result, -errno, or for an open CALL_WOULD_WAIT. A read that
 * would wait for input gives -EAGAIN. */
int32_t call_make(const struct request *request) SYMBOL(call_make);

/* What a system call returned, as a result. */
static inline int32_t call_result(long returned)
{
	return returned < 0 ? -errno : (int32_t)returned;
}

/* The rest of a read or a write, on `fd`, with preadv2(2)'s `offset` and `flags`. */
int32_t call_transfer(const struct request *request, int fd, int64_t offset, int flags)
	SYMBOL(call_transfer);

/* Whether an open's flags rule out any wait for a peer. */
bool open_never_waits(const struct op *op) SYMBOL(open_never_waits);

/* Whether an open is to wait for a FIFO's other end, or for a device. */
bool open_waits_for_peer(const struct request *request) SYMBOL(open_waits_for_peer);

/* Whether the kernel will take an open's arguments with other flags than its own. */
bool open_is_plain(const struct op *op) SYMBOL(open_is_plain);

/* Makes such an open, with O_NONBLOCK for the length of the call. */
int32_t call_open_at_once(const struct op *op) SYMBOL(call_open_at_once);

/* What such an open would find. TYPE_OTHER if there is nothing. */
struct descriptor_facts open_examine(const struct op *op) SYMBOL(open_examine);

/* A connect that does not wait. A socket that is not connected yet has no other user, so it can be
 * non-blocking for one try. */
int32_t call_connect_at_once(const struct op *op) SYMBOL(call_connect_at_once);
