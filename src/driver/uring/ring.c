#include "driver/uring/ring.h"

#include <ringpool/version.h>

#include "os/clock.h"

#include <poll.h>

/* Linux 6.15. Without it, a thread that sleeps with a poll armed counts as waiting for IO. */
#define FEAT_NO_IOWAIT (1U << 17)
#define ENTER_NO_IOWAIT (1U << 7)

#define OPCODE_FUTEX_WAIT 51 /* Linux 6.7 */

#define ASK_EVERY 16
#define LONGEST_WAIT (SECOND << 30) /* the kernel adds it to its clock, which must not overflow */

/* The kernel leaves the work of completing a request until the thread asks for it. */
#define UNDISTURBED \
	(IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_TASKRUN_FLAG)

/* The queues are batch buffers, and limit nothing. Some kernels charge them to RLIMIT_MEMLOCK. */
static const struct {
	unsigned submissions, completions, flags;
} setups[] = {
	[RING_FOR_TASKS] = {4, 8, UNDISTURBED},
	[RING_FOR_HOMES] = {RING_MAX_SUBMISSIONS, 2048, UNDISTURBED},
	[RING_FOR_HELPERS] = {4, 8, 0},
};

/* A seccomp profile may allow the set-up and forbid this, which a worker would retry for ever. */
static int try_entering(const struct ring *ring)
{
	const int result = io_uring_enter2((unsigned)ring->uring.ring_fd, 0, 0, 0, NULL, 0);

	return result == -EPERM || result == -EACCES || result == -ENOSYS ? result : 0;
}

static int open_uring(struct ring *ring, enum ring_use use)
{
	struct io_uring_params params = {
		.flags = setups[use].flags | IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE,
		.cq_entries = setups[use].completions,
	};
	unsigned threads[] = {RING_FILE_THREADS, RING_OTHER_THREADS};
	int err = io_uring_queue_init_params(setups[use].submissions, &ring->uring, &params);

	if (err)
		return err == -EINVAL ? -ENOSYS : err; /* a kernel from before these flags */

	exempt_from_races(ring->uring.sq.ring_ptr, ring->uring.sq.ring_sz);
	exempt_from_races(ring->uring.sq.sqes, params.sq_entries * sizeof(struct io_uring_sqe));
	err = io_uring_ring_dontfork(&ring->uring);
	if (!err)
		err = io_uring_register_iowq_max_workers(&ring->uring, threads);
	if (!err)
		err = try_entering(ring);
	if (err) {
		io_uring_queue_exit(&ring->uring);
		return err;
	}
	if (params.features & FEAT_NO_IOWAIT)
		ring->enter_flags |= ENTER_NO_IOWAIT;
	if (!ring->valgrind && io_uring_register_ring_fd(&ring->uring) == 1)
		ring->enter_flags |= IORING_ENTER_REGISTERED_RING;
	return 0;
}

int ring_open(struct ring *ring, enum ring_use use, struct bell *bell)
{
	*ring = (struct ring){.bell = bell, .valgrind = RUNNING_ON_VALGRIND};

	int err = bell_open(bell);

	if (!err) {
		err = open_uring(ring, use);
		if (err)
			bell_close(bell);
	}
	return err;
}

void ring_close(struct ring *ring)
{
	io_uring_queue_exit(&ring->uring);
	bell_close(ring->bell);
}

uint64_t ring_features(struct ring *ring)
{
	struct io_uring_probe *const probe = io_uring_get_probe_ring(&ring->uring);
	uint64_t features = 0;

	if (ring->enter_flags & IORING_ENTER_REGISTERED_RING)
		features |= RINGPOOL_FEATURE_REGISTERED_RING;
	if (ring->enter_flags & ENTER_NO_IOWAIT)
		features |= RINGPOOL_FEATURE_NO_IOWAIT;
	if (probe && io_uring_opcode_supported(probe, IORING_OP_SEND_ZC))
		features |= RINGPOOL_FEATURE_SEND_ZC;
	if (probe && io_uring_opcode_supported(probe, OPCODE_FUTEX_WAIT))
		features |= RINGPOOL_FEATURE_FUTEX_WAIT;
	io_uring_free_probe(probe);
	return features;
}

/* No failure loses anything: what was not submitted stays queued, and every caller reaps and comes
 * back. A kernel that is short of memory gets a moment first. */
static ALWAYS_INLINE void after_entering(const struct ring *ring, int result)
{
	if (unlikely(result < 0) && result != -ETIME && result != -EINTR &&
	    !io_uring_cq_ready(&ring->uring))
		nanosleep(&(struct timespec){.tv_nsec = 100 * MICROSECOND}, NULL);
}

static ALWAYS_INLINE void submit_and_collect(struct ring *ring)
{
	const unsigned before = io_uring_cq_ready(&ring->uring);

	after_entering(ring, io_uring_submit_and_get_events(&ring->uring));
	ring->may_have_more = io_uring_cq_ready(&ring->uring) - before > 1;
}

/* io_uring_submit() would collect whenever the kernel has flagged something. */
ALWAYS_INLINE void ring_flush(struct ring *ring)
{
	struct io_uring_sq *const queue = &ring->uring.sq;
	const unsigned count = ring_backlog(ring);

	if (!count)
		return;
	queue->sqe_head = queue->sqe_tail;
	io_uring_smp_store_release(queue->ktail, queue->sqe_tail);
	after_entering(ring, io_uring_enter2((unsigned)ring->uring.enter_ring_fd, count, 0,
					     ring->enter_flags, NULL, 0));
}

/* The kernel flags that it has something to collect, and is quicker when it is not asked to. But it
 * collects some twenty at a time and does not flag the rest, which follow-ups that keep the worker
 * busy would then starve. So ask for as long as that gives several, and now and then anyway. */
ALWAYS_INLINE bool ring_submit(struct ring *ring)
{
	/* liburing has no call that says this. */
	const bool flagged = IO_URING_READ_ONCE(*ring->uring.sq.kflags) &
			     (IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW);

	if (flagged || ring->may_have_more || ++ring->enters % ASK_EVERY == 0)
		submit_and_collect(ring);
	else
		ring_flush(ring);
	return flagged;
}

NOINLINE static bool submit_for_room(struct ring *ring)
{
	ring_submit(ring);
	return io_uring_sq_space_left(&ring->uring) > 0;
}

ALWAYS_INLINE bool ring_reserve(struct ring *ring)
{
	return likely(io_uring_sq_space_left(&ring->uring) > 0) || submit_for_room(ring);
}

bool ring_cancel(struct ring *ring, uint64_t tag, bool all)
{
	if (!ring_reserve(ring))
		return false;

	struct io_uring_sqe *const sqe = ring_entry(ring);

	io_uring_prep_cancel64(sqe, tag, all ? IORING_ASYNC_CANCEL_ALL : 0);
	io_uring_sqe_set_data64(sqe, TAG_CANCEL);
	return true;
}

/* The poll is multishot, but ends when the completion queue overflows. */
static bool arm_bell(struct ring *ring)
{
	if (!ring_reserve(ring))
		return false;

	struct io_uring_sqe *const sqe = ring_entry(ring);

	io_uring_prep_poll_multishot(sqe, ring->bell->fd, POLLIN);
	io_uring_sqe_set_data64(sqe, TAG_BELL);
	ring->bell_armed = true;
	return true;
}

/* liburing's own calls that wait cannot pass ENTER_NO_IOWAIT. */
static ALWAYS_INLINE void await_event(struct ring *ring, const struct timespec *left)
{
	const struct __kernel_timespec timeout = {left ? left->tv_sec : 0,
						  left ? left->tv_nsec : 0};
	struct io_uring_getevents_arg arg = {.ts = (uintptr_t)&timeout};
	const unsigned flags =
		IORING_ENTER_GETEVENTS | ring->enter_flags | (left ? IORING_ENTER_EXT_ARG : 0);

	after_entering(ring, io_uring_enter2((unsigned)ring->uring.enter_ring_fd, 0, 1, flags,
					     left ? (void *)&arg : NULL, left ? sizeof(arg) : 0));
	ring->may_have_more = io_uring_cq_ready(&ring->uring) > 1;
}

ALWAYS_INLINE void ring_pause(struct ring *ring, uint64_t deadline)
{
	const bool timed = deadline != NEVER;
	const struct timespec left =
		to_timespec(timed ? min_u64(sub_or_zero(deadline, clock_now()), LONGEST_WAIT) : 0);

	if (unlikely(ring_backlog(ring) || ring->valgrind))
		submit_and_collect(ring);
	if (unlikely(ring_backlog(ring)))
		return;
	if (likely(!ring->valgrind)) {
		await_event(ring, timed ? &left : NULL);
		return;
	}
	/* Valgrind lets no other thread run during io_uring_enter(). */
	ppoll(&(struct pollfd){.fd = ring->uring.ring_fd, .events = POLLIN}, 1,
	      timed ? &left : NULL, NULL);
	submit_and_collect(ring);
}

void ring_sleep(struct ring *ring, uint64_t deadline, const struct sleep_condition *unless)
{
	if (!(ring->bell_armed || arm_bell(ring)) || !bell_begin_sleep(ring->bell)) {
		ring_submit(ring);
		return;
	}
	/* Announce, then look again. Pairs with push-then-look in find_home(): one of the two
	 * always sees the other, so no wake-up is lost. */
	if (unless && unless->holds(unless->arg))
		ring_submit(ring);
	else
		ring_pause(ring, deadline);
	bell_end_sleep(ring->bell);
}

static ALWAYS_INLINE bool take_event(struct ring *ring, struct ring_event *event)
{
	const struct io_uring_cqe *cqe;
	unsigned head;

	io_uring_for_each_cqe(&ring->uring, head, cqe)
	{
		*event = (struct ring_event){io_uring_cqe_get_data64(cqe), cqe->res, cqe->flags};
		io_uring_cq_advance(&ring->uring, 1);
		return true;
	}
	return false;
}

ALWAYS_INLINE bool ring_reap(struct ring *ring, struct ring_event *event)
{
	while (take_event(ring, event)) {
		if (likely(event->tag > TAG_BELL))
			return true;
		if (event->tag == TAG_BELL)
			ring->bell_armed = event->flags & IORING_CQE_F_MORE;
	}
	return false;
}
