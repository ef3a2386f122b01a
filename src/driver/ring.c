#include "driver/ring.h"

#include <ringpool/version.h>

#include "driver/buffers.h"
#include "os/clock.h"

#include <liburing.h>
#include <poll.h>
#include <stdlib.h>

/* Linux 6.15. Without it, a thread that sleeps with a poll armed counts as waiting for IO. */
#define FEAT_NO_IOWAIT (1U << 17)
#define ENTER_NO_IOWAIT (1U << 7)

#define OPCODE_FUTEX_WAIT 51 /* Linux 6.7 */

#define ASK_EVERY 16
#define LONGEST_WAIT (SECOND << 30) /* the kernel adds it to its clock, which must not overflow */

/* Tags that are not jobs. */
#define TAG_CANCEL 0
#define TAG_BELL 1

struct ring {
	struct io_uring uring;
	struct bell *bell;
	unsigned enter_flags;
	unsigned enters;
	bool bell_armed;

	bool valgrind;
};

/* The queues are batch buffers, and limit nothing. Some kernels charge them to RLIMIT_MEMLOCK. */
static const struct {
	unsigned submissions, completions;
} sizes[] = {
	[RING_SMALL] = {4, 8},
	[RING_LARGE] = {256, 2048},
};

/* A seccomp profile may allow the set-up and forbid this, which enter() would retry for ever. */
static int try_entering(const struct ring *ring)
{
	const int result = io_uring_enter2((unsigned)ring->uring.ring_fd, 0, 0, 0, NULL, 0);

	return result == -EPERM || result == -EACCES || result == -ENOSYS ? result : 0;
}

static int open_uring(struct ring *ring, enum ring_size size)
{
	struct io_uring_params params = {
		.flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
			 IORING_SETUP_TASKRUN_FLAG | IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE,
		.cq_entries = sizes[size].completions,
	};
	unsigned threads[] = {RING_FILE_THREADS, RING_OTHER_THREADS};
	int err = io_uring_queue_init_params(sizes[size].submissions, &ring->uring, &params);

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

int ring_open(struct ring **out, struct bell *bell, enum ring_size size)
{
	struct ring *const ring = calloc(1, sizeof(*ring));

	if (!ring)
		return -ENOMEM;
	ring->bell = bell;
	ring->valgrind = RUNNING_ON_VALGRIND;

	int err = bell_open(bell);

	if (!err) {
		err = open_uring(ring, size);
		if (err)
			bell_close(bell);
	}
	if (err)
		free(ring);
	else
		*out = ring;
	return err;
}

void ring_close(struct ring *ring)
{
	io_uring_queue_exit(&ring->uring);
	bell_close(ring->bell);
	free(ring);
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

ALWAYS_INLINE unsigned ring_backlog(const struct ring *ring)
{
	return io_uring_sq_ready(&ring->uring);
}

/* liburing's own submit calls cannot pass ENTER_NO_IOWAIT, so this publishes the queue itself.
 *
 * No failure loses anything: what was not submitted stays queued, and every caller reaps and comes
 * back. A kernel that is short of memory gets a moment first. */
static ALWAYS_INLINE void enter(struct ring *ring, unsigned wait_for, unsigned flags, void *arg,
				size_t size)
{
	struct io_uring_sq *const sq = &ring->uring.sq;

	sq->sqe_head = sq->sqe_tail;
	io_uring_smp_store_release(sq->ktail, sq->sqe_tail);

	const int result = io_uring_enter2((unsigned)ring->uring.enter_ring_fd, ring_backlog(ring),
					   wait_for, flags | ring->enter_flags, arg, size);

	if (unlikely(result < 0) && result != -ETIME && result != -EINTR &&
	    !io_uring_cq_ready(&ring->uring))
		nanosleep(&(struct timespec){.tv_nsec = 100 * MICROSECOND}, NULL);
}

void ring_submit(struct ring *ring)
{
	enter(ring, 0, 0, NULL, 0);
}

/* The kernel flags that it has something to collect, and is quicker when it is not asked to. It
 * collects a limited batch and may not flag the rest, so now and then ask anyway. */
ALWAYS_INLINE bool ring_enter(struct ring *ring)
{
	const unsigned flags = IO_URING_READ_ONCE(*ring->uring.sq.kflags);
	const bool flagged = flags & (IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW);
	const bool asks = flagged || ++ring->enters % ASK_EVERY == 0;

	if (asks || ring_backlog(ring))
		enter(ring, 0, asks ? IORING_ENTER_GETEVENTS : 0, NULL, 0);
	return flagged;
}

static struct io_uring_sqe *next_sqe(struct ring *ring)
{
	if (unlikely(!io_uring_sq_space_left(&ring->uring)))
		ring_submit(ring);
	return io_uring_get_sqe(&ring->uring);
}

ALWAYS_INLINE bool ring_push(struct ring *ring, const struct op *op, struct attempt attempt,
			     uint64_t done, void *tag)
{
	struct io_uring_sqe *const sqe = next_sqe(ring);

	if (!sqe)
		return false;
	op_to_sqe(op, attempt, done, sqe);
	io_uring_sqe_set_data(sqe, tag);
	return true;
}

/* A cancel runs inline, in queue order, so it cannot hit a later request with the same tag. */
bool ring_push_cancel(struct ring *ring, void *tag)
{
	struct io_uring_sqe *const sqe = next_sqe(ring);

	if (!sqe)
		return false;
	*sqe = (struct io_uring_sqe){0};
	io_uring_prep_cancel(sqe, tag, 0);
	io_uring_sqe_set_data64(sqe, TAG_CANCEL);
	return true;
}

/* The poll is multishot, but ends when the completion queue overflows. */
static bool arm_bell(struct ring *ring)
{
	struct io_uring_sqe *const sqe = next_sqe(ring);

	if (!sqe)
		return false;
	*sqe = (struct io_uring_sqe){0};
	io_uring_prep_poll_multishot(sqe, ring->bell->fd, POLLIN);
	io_uring_sqe_set_data64(sqe, TAG_BELL);
	ring->bell_armed = true;
	return true;
}

static ALWAYS_INLINE void wait_for_completion(struct ring *ring, uint64_t deadline)
{
	const bool timed = deadline != NEVER;
	const struct timespec left =
		to_timespec(timed ? min_u64(sub_or_zero(deadline, clock_now()), LONGEST_WAIT) : 0);

	/* Valgrind lets no other thread run during io_uring_enter(). */
	if (unlikely(ring->valgrind)) {
		enter(ring, 0, IORING_ENTER_GETEVENTS, NULL, 0);
		if (!ring_backlog(ring))
			ppoll(&(struct pollfd){.fd = ring->uring.ring_fd, .events = POLLIN}, 1,
			      timed ? &left : NULL, NULL);
		enter(ring, 0, IORING_ENTER_GETEVENTS, NULL, 0);
	} else if (timed) {
		const struct __kernel_timespec timeout = {left.tv_sec, left.tv_nsec};
		struct io_uring_getevents_arg arg = {.ts = (uintptr_t)&timeout};

		enter(ring, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, &arg, sizeof(arg));
	} else {
		enter(ring, 1, IORING_ENTER_GETEVENTS, NULL, 0);
	}
}

void ring_wait(struct ring *ring, uint64_t deadline)
{
	wait_for_completion(ring, deadline);
}

void ring_sleep(struct ring *ring, uint64_t deadline, const struct sleep_condition *unless)
{
	if (!(ring->bell_armed || arm_bell(ring)) || !bell_begin_sleep(ring->bell)) {
		ring_enter(ring);
		return;
	}
	/* Announce, then look again. Pairs with push-then-look in io_queue_notify(): one of the two
	 * always sees the other, so no wake-up is lost. */
	if (unless && unless->holds(unless->arg))
		ring_enter(ring);
	else
		wait_for_completion(ring, deadline);
	bell_end_sleep(ring->bell);
}

ALWAYS_INLINE bool ring_reap(struct ring *ring, struct completion *completion)
{
	const struct io_uring_cq *const cq = &ring->uring.cq;

	while (io_uring_cq_ready(&ring->uring)) {
		const struct io_uring_cqe *const cqe = &cq->cqes[*cq->khead & cq->ring_mask];
		const uint64_t tag = cqe->user_data;
		const uint32_t flags = cqe->flags;

		*completion = (struct completion){
			.tag = io_uring_cqe_get_data(cqe),
			.result = cqe->res,
			.buffer = flags & IORING_CQE_F_BUFFER
					  ? (int32_t)(flags >> IORING_CQE_BUFFER_SHIFT)
					  : NO_BUFFER,
			.more = flags & IORING_CQE_F_MORE,
			.notice = flags & IORING_CQE_F_NOTIF,
		};
		io_uring_cq_advance(&ring->uring, 1);
		if (tag == TAG_BELL)
			ring->bell_armed = completion->more;
		else if (tag != TAG_CANCEL)
			return true;
	}
	return false;
}

int ring_share_buffers(struct ring *ring, void *slots, unsigned entries)
{
	struct io_uring_buf_reg reg = {
		.ring_addr = (uintptr_t)slots,
		.ring_entries = entries,
		.bgid = BUFFER_GROUP,
	};

	return io_uring_register_buf_ring(&ring->uring, &reg, 0);
}
