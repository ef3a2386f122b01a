/* The seam's calls, and the table of families. */
#include "driver/epoll/epoll.h"
#include "driver/splice.h"
#include "driver/streams.h"

static int32_t call_nop(const struct request *request)
{
	(void)request;
	return 0;
}

static int32_t call_socket(const struct request *request)
{
	const struct op *const op = &request->op;

	return call_result(socket(op->socket.domain, op->socket.type, op->socket.protocol));
}

static int32_t call_shutdown(const struct request *request)
{
	return call_result(shutdown(request->op.fd, (int)request->op.flags));
}

static int32_t call_poll(const struct request *request)
{
	const int events = descriptor_events(request->op.fd, (short)request->op.flags);

	if (events & POLLNVAL)
		return -EBADF;
	return events ? events : -EAGAIN;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): a finish_fn */
static enum verdict poll_finish(struct driver *driver, struct request *request, int32_t *result)
{
	(void)driver;
	return *result == -EAGAIN ? retry_when_ready(request, READINESS_OF_FD) : REQUEST_DONE;
}

static void start_on_quick_helper(struct epoll_driver *driver, struct request *request)
{
	aside_call_plainly(&driver->base.aside, request, WAY_QUICK_HELPER);
}

static void start_on_disk_helper(struct epoll_driver *driver, struct request *request)
{
	aside_call_plainly(&driver->base.aside, request, WAY_DISK_HELPER);
}

#define READ_WRITE                                                                            \
	{                                                                                     \
		epolled_read_write_start, epolled_read_write, epolled_read_write_finish, NULL \
	}
#define SEND_RECEIVE                                                   \
	{                                                              \
		epolled_try, epolled_send_receive, socket_finish, NULL \
	}
#define OPEN                                                             \
	{                                                                \
		epolled_open_start, epolled_open_file, open_finish, NULL \
	}
#define SYNC                                                \
	{                                                   \
		start_on_disk_helper, call_make, NULL, NULL \
	}
#define ON_PATH                                                      \
	{                                                            \
		start_on_quick_helper, epolled_path_call, NULL, NULL \
	}

/* Without `finish`, any result is the last. A submit refuses OP_SQE. */
static const struct epolled_family {
	epolled_start_fn *start;
	epolled_call_fn *call;
	finish_fn *finish;
	epolled_deliver_fn *deliver;
} epolled_families[OP_NAMES] = {
	[OP_NOP] = {epolled_try, call_nop, NULL, NULL},
	[OP_READ] = READ_WRITE,
	[OP_WRITE] = READ_WRITE,
	[OP_READV] = READ_WRITE,
	[OP_WRITEV] = READ_WRITE,
	[OP_SPLICE] = {epolled_splice_start, epolled_splice, splice_finish, NULL},
	[OP_SOCKET] = {epolled_try, call_socket, NULL, NULL},
	[OP_ACCEPT] = {epolled_try, epolled_accept, accept_finish, NULL},
	[OP_CONNECT] = {epolled_try, epolled_connect, epolled_connect_finish, NULL},
	[OP_RECV] = SEND_RECEIVE,
	[OP_SEND] = SEND_RECEIVE,
	[OP_SEND_ZC] = SEND_RECEIVE,
	[OP_RECVMSG] = {epolled_recvmsg_start, epolled_send_receive, socket_finish, NULL},
	[OP_SENDMSG] = SEND_RECEIVE,
	[OP_SHUTDOWN] = {epolled_try, call_shutdown, NULL, NULL},
	[OP_POLL] = {epolled_try, call_poll, poll_finish, NULL},
	[OP_OPENAT] = OPEN,
	[OP_OPENAT2] = OPEN,
	[OP_CLOSE] = {epolled_close_start, call_make, NULL, NULL},
	[OP_STATX] = ON_PATH,
	[OP_FSYNC] = SYNC,
	[OP_FDATASYNC] = SYNC,
	[OP_FALLOCATE] = SYNC,
	[OP_RENAMEAT] = ON_PATH,
	[OP_UNLINKAT] = ON_PATH,
	[OP_MKDIRAT] = ON_PATH,
	[OP_ACCEPT_STREAM] = {epolled_accept_stream_start, NULL, accept_stream_finish,
			      epolled_deliver_connection},
	[OP_RECV_STREAM] = {epolled_recv_stream_start, NULL, receive_stream_finish,
			    epolled_deliver_bytes},
	[OP_DATAGRAM_STREAM] = {epolled_datagram_stream_start, NULL, datagram_stream_finish,
				datagram_stream_received},
};

static int32_t call_of_family(const struct request *request)
{
	return epolled_families[request->op.name].call(request);
}

const struct aside_calls *epolled_aside_calls(void)
{
	static const struct aside_calls calls = {call_of_family, epolled_call_cancellably};

	return &calls;
}

static struct epoll_driver *epoll_driver_of(const struct driver *base)
{
	return container_of(base, struct epoll_driver, base);
}

size_t epolled_size(enum driver_use use)
{
	(void)use;
	return sizeof(struct epoll_driver);
}

int epolled_open(struct driver *base, enum driver_use use, struct bell *bell)
{
	(void)use;
	return watches_open(&epoll_driver_of(base)->watches, bell);
}

void epolled_close(struct driver *base)
{
	watches_close(&epoll_driver_of(base)->watches);
}

uint64_t epolled_features(struct driver *base)
{
	(void)base;
	return 0;
}

/* What epoll cannot watch, or has no memory for, is tried again after a rest. A poll of such a file
 * could never end, and a ring refuses it too. */
void epolled_await(struct epoll_driver *driver, struct request *request)
{
	attempt_let_go(&driver->base, request);
	request->descriptor = NULL;

	const int err = watches_add(&driver->watches, request);

	if (likely(!err))
		return;
	request->attempts.waits = READINESS_NONE;
	if (err == -EPERM && request->op.name == OP_POLL)
		aside_settle(&driver->base.aside, request, -EINVAL);
	else
		aside_postpone(&driver->base.aside, request);
}

/* Its `finish` would say the same, one turn of the worker's loop later. */
static bool waits_after_first_miss(const struct request *request)
{
	const struct op *const op = &request->op;

	return !request->attempts.misses && (op_is(op, OP_IN | OP_OUT) || op->name == OP_POLL) &&
	       op->name != OP_SPLICE && !(op_is(op, OP_MSG_FLAGS) && (op->flags & MSG_DONTWAIT));
}

ALWAYS_INLINE void epolled_settle(struct epoll_driver *driver, struct request *request,
				  int32_t result)
{
	if (result != -EAGAIN || !waits_after_first_miss(request)) {
		aside_settle(&driver->base.aside, request, result);
		return;
	}
	retry_when_ready(request, READINESS_OF_FD);
	epolled_await(driver, request);
}

void epolled_try(struct epoll_driver *driver, struct request *request)
{
	if (unlikely(request->offload))
		start_on_quick_helper(driver, request);
	else
		epolled_settle(driver, request, call_of_family(request));
}

NOINLINE bool epolled_start(struct driver *base, struct request *request)
{
	request->descriptor = NULL;
	if (unlikely(request->attempts.waits))
		epolled_await(epoll_driver_of(base), request);
	else
		epolled_families[request->op.name].start(epoll_driver_of(base), request);
	return true;
}

void epolled_cancel(struct driver *base, struct request *request)
{
	watches_remove(&epoll_driver_of(base)->watches, request);
	request->attempts.waits = READINESS_NONE;
	request->attempts.cancelled = true;
	aside_settle(&base->aside, request, -ECANCELED);
}

NOINLINE unsigned epolled_backlog(const struct driver *base)
{
	const bool has_woken = !list_is_empty(&epoll_driver_of(base)->watches.woken);

	return has_woken + (base->aside.count ? aside_backlog(&base->aside) : 0);
}

/* Returns when to come back at the latest. */
static uint64_t submit_to_helpers(struct driver *base)
{
	return base->aside.count ? aside_submit(&base->aside) : NEVER;
}

void epolled_flush(struct driver *base)
{
	submit_to_helpers(base);
}

static void collect_at_once(struct watches *watches)
{
	if (watches->count && list_is_empty(&watches->woken))
		watches_collect(watches, 0);
}

NOINLINE bool epolled_submit(struct driver *base)
{
	submit_to_helpers(base);
	collect_at_once(&epoll_driver_of(base)->watches);
	return true;
}

/* A helper does not ring for each result while its queue is watched. The watch may end in the
 * submit, so only after that is it safe to look for results. */
NOINLINE void epolled_pause(struct driver *base, uint64_t deadline)
{
	const uint64_t until = min_u64(deadline, submit_to_helpers(base));

	if (epolled_backlog(base))
		collect_at_once(&epoll_driver_of(base)->watches);
	else
		watches_collect(&epoll_driver_of(base)->watches, until);
}

NOINLINE void epolled_sleep(struct driver *base, uint64_t deadline,
			    const struct sleep_condition *unless)
{
	struct bell *const bell = epoll_driver_of(base)->watches.poller.bell;

	if (!bell_begin_sleep(bell)) {
		epolled_submit(base);
		return;
	}
	/* Announce, then look again. Pairs with push-then-look in find_home(): one of the two
	 * always sees the other, so no wake-up is lost. */
	if (unless && unless->holds(unless->arg))
		epolled_submit(base);
	else
		epolled_pause(base, deadline);
	bell_end_sleep(bell);
}

static bool reap_ended(struct driver *base, struct completion *completion)
{
	struct request *const request = aside_reap(&base->aside);

	if (!request)
		return false;

	const struct epolled_family *const family = &epolled_families[request->op.name];
	int32_t result = request->result;
	enum verdict verdict =
		unlikely(result < 0) ? attempt_after_error(request, result) : REQUEST_DONE;

	*completion = (struct completion){.request = request, .connection = -1};
	if (unlikely(request->op.name == OP_SPLICE) && request->attempts.way == WAY_QUICK_HELPER)
		epolled_splice_left_helper(epoll_driver_of(base), request);
	if (family->deliver && result >= 0)
		result = family->deliver(base, completion, result);
	attempt_let_go(base, request);
	if (verdict == REQUEST_DONE && family->finish)
		verdict = family->finish(base, request, &result);
	attempt_conclude(completion, verdict, result);
	return true;
}

/* The call is made only now, so that a stream's one buffer stays in the cache. False unless that
 * gives a completion at once. */
static bool serve_woken(struct epoll_driver *driver, struct completion *completion)
{
	struct request *const request = request_first(&driver->watches.woken);
	const bool is_kept = watches_keep(&driver->watches, request);

	if (request_stays(request) && likely(!is_kept && watch_is_intact(request))) {
		*completion = (struct completion){
			.request = request, .verdict = REQUEST_GOES_ON, .connection = -1};
		completion->item = epolled_recv_stream_go_on(driver, request);
		return completion->item;
	}
	request->attempts.waits = READINESS_NONE;
	if (unlikely(is_kept) && !request->offload)
		request->attempts.misses = 0; /* it will wait for an edge, and so needs no rest */
	if (unlikely(!watches_remove(&driver->watches, request)))
		aside_settle(&driver->base.aside, request, -EBADF);
	else if (request->op.name == OP_POLL) /* some files report an event only once */
		aside_settle(&driver->base.aside, request, request->result);
	else
		epolled_start(&driver->base, request);
	if (unlikely(is_kept))
		watches_let_go(&driver->watches);
	return false;
}

NOINLINE bool epolled_reap(struct driver *base, struct completion *completion)
{
	struct epoll_driver *const driver = epoll_driver_of(base);

	while (!list_is_empty(&driver->watches.woken)) {
		base->aside.goes_first = !base->aside.goes_first;
		if ((base->aside.goes_first && reap_ended(base, completion)) ||
		    serve_woken(driver, completion))
			return true;
	}
	return base->aside.count && reap_ended(base, completion);
}
