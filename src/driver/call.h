/* Operations as plain system calls, for a thread that may block. */
#pragma once

#include "driver/request.h"

/* Results that are no errno, of a call that was not made. */
#define CALL_WOULD_WAIT INT32_MIN      /* only a peer could end its wait */
#define CALL_NO_HELPER (INT32_MIN + 1) /* there was no thread for it, or no ring for the thread */

/* Makes a request's next call: a read or a write of a file, an open, a close, or a call that syncs
 * or allocates. Returns its result, -errno, or for an open CALL_WOULD_WAIT. A read that
 * would wait for input gives -EAGAIN. */
int32_t call_make(const struct request *request) SYMBOL(call_make);
