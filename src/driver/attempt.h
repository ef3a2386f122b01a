/* What every driver has, and what it does at an attempt's end.
 *
 * Operations come in families, with two functions each. `start` is the driver's own, and chooses a
 * way for the next attempt. `finish` says what the result means, and is often shared. */
#pragma once

#include "driver/aside.h"
#include "driver/driver.h"
#include "driver/items.h"
#include "driver/known.h"
#include "driver/retry.h"

/* The first member of each driver's own state. */
struct driver {
	enum ringpool_driver kind;
	bool closed_socket;    /* whether its last close was of a socket */
	uint32_t unsent_limit; /* net.ipv4.tcp_notsent_lowat, or 0 until a splice needs it */
	struct aside aside;
	struct spare_items spares;
	struct known known;
};

/* A cached transfer is copied inline, at about 1 ms for 1 MiB, while the home's other jobs wait. */
#define MAX_INLINE (UINT64_C(1) << 20)

/* Each driver has these namesakes of the seam's calls. driver_open() gives it zeroed memory of the
 * size that it asks for, and driver_close() frees that. It cancels only what is not aside. */
#define DECLARE_DRIVER(name)                                                           \
	size_t name##_size(enum driver_use use) SYMBOL(name##_size);                   \
	int name##_open(struct driver *base, enum driver_use use, struct bell *bell)   \
		SYMBOL(name##_open);                                                   \
	const struct aside_calls *name##_aside_calls(void) SYMBOL(name##_aside_calls); \
	__typeof__(driver_close) name##_close SYMBOL(name##_close);                    \
	__typeof__(driver_features) name##_features SYMBOL(name##_features);           \
	__typeof__(driver_start) name##_start SYMBOL(name##_start);                    \
	__typeof__(driver_cancel) name##_cancel SYMBOL(name##_cancel);                 \
	__typeof__(driver_backlog) name##_backlog SYMBOL(name##_backlog);              \
	__typeof__(driver_submit) name##_submit SYMBOL(name##_submit);                 \
	__typeof__(driver_flush) name##_flush SYMBOL(name##_flush);                    \
	__typeof__(driver_sleep) name##_sleep SYMBOL(name##_sleep);                    \
	__typeof__(driver_pause) name##_pause SYMBOL(name##_pause);                    \
	__typeof__(driver_reap) name##_reap SYMBOL(name##_reap)

DECLARE_DRIVER(uring);
DECLARE_DRIVER(epolled);

typedef enum verdict finish_fn(struct driver *driver, struct request *request, int32_t *result);

/* For errors that say nothing about the operation. REQUEST_DONE for any other. */
enum verdict attempt_after_error(struct request *request, int32_t err) SYMBOL(attempt_after_error);

static ALWAYS_INLINE void attempt_let_go(struct driver *driver, struct request *request)
{
	request->attempts.cancelled = request->attempts.has_result = false;
	if (request->descriptor)
		known_release(&driver->known, request->descriptor);
}

/* An error after a part has moved is hidden, as the system call would, but from RINGPOOL_WAITALL.
 */
static ALWAYS_INLINE void attempt_conclude(struct completion *completion, enum verdict verdict,
					   int32_t result)
{
	const struct request *const request = completion->request;
	const bool gives_count = request->done && (result >= 0 || !request->whole);

	completion->verdict = verdict;
	if (unlikely(verdict == REQUEST_LATER))
		completion->result = (int64_t)retry_rest_ns(request);
	else
		completion->result = gives_count ? (int64_t)request->done : result;
}

/* Of a send or a receive, an accept, and an open. */
finish_fn socket_finish SYMBOL(socket_finish);
finish_fn accept_finish SYMBOL(accept_finish);
finish_fn open_finish SYMBOL(open_finish);
