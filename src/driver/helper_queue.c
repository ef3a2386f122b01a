#include "driver/helper_queue.h"

#include "driver/call.h"
#include "os/thread.h"

/* A call that takes longer may have waited for a device, and others could run beside it. */
#define SLOW_CALL (50 * MICROSECOND)
#define WIDEN_BY 4

/* Asking whether a thread has slept costs a tenth of a read from a quick disk, so after a yes, this
 * many calls go by the clock alone. The benchmark's row `epoll-direct-reads` shows the worth. */
#define TRUSTED_CALLS 32
#define NOT_COUNTED UINT64_MAX

/* The benchmark's row `overlay-reads` shows the worth. */
#define RING_EVERY 16

static_assert(RINGPOOL_MAX_HELPERS <= NO_HELPER, "a helper's number must fit in a request");

/* If this is true, the caller must make the offer once it has let go of the lock. */
static bool begins_offer(struct helper_queue *queue)
{
	lock_assert_held(&queue->lock);
	if (queue->offered || list_is_empty(&queue->calls) || queue->helpers >= queue->width)
		return false;
	queue->offered = true;
	return true;
}

static void unlock_and_offer(struct helper_queue *queue)
{
	const bool offers = begins_offer(queue);

	lock_release(&queue->lock);
	race_point();
	if (offers)
		helpers_offer(queue->set, &queue->offer);
}

static void set_width(struct helper_queue *queue, uint64_t width)
{
	lock_assert_held(&queue->lock);
	queue->width = (uint32_t)max_u64(1, min_u64(width, RINGPOOL_MAX_HELPERS));
}

/* What a helper keeps from one call to the next, while it serves a queue. */
struct call_series {
	struct helper *helper;
	uint64_t sleeps; /* of its thread, when that was last asked; or NOT_COUNTED */
	/* Its results for which it has not woken the driver. A call that gets stuck cannot hide
	 * them: while more calls wait, the driver wakes for its watch, and whoever takes the last
	 * call wakes it first. */
	unsigned unrung;
};

/* Returns the time at which the call starts. */
static uint64_t time_call(struct call_series *series, bool is_trusted)
{
	if (is_trusted)
		series->sleeps = NOT_COUNTED;
	else if (series->sleeps == NOT_COUNTED)
		series->sleeps = thread_sleep_count();
	return clock_now();
}

/* A call also takes long if its thread loses the CPU, and more threads would make that worse. */
static bool waited_for_device(struct call_series *series, uint64_t start)
{
	const uint64_t before = series->sleeps;

	if (clock_now() - start <= SLOW_CALL)
		return false;
	if (before == NOT_COUNTED)
		return true;
	series->sleeps = thread_sleep_count();
	return series->sleeps != before;
}

/* Makes the first call, and lets go of the lock meanwhile. */
static void make_next_call(struct helper_queue *queue, struct call_series *series)
{
	struct helper_results *const results = queue->results;
	struct request *const request = request_pop(&queue->calls);
	const bool is_last = list_is_empty(&queue->calls);
	const bool batches = queue->adapts && queue->width == 1 && !is_last;
	const uint32_t stalls = queue->stalls;
	const bool is_trusted = queue->trusted;

	queue->trusted -= is_trusted;
	prefetch_to_write((uintptr_t)queue->calls.next - offsetof(struct request, link));
	request->helper = (uint8_t)(series->helper - queue->set->helpers);
	queue->moved = true;
	unlock_and_offer(queue);
	if (is_last && !intake_is_empty(&results->intake))
		bell_ring(results->bell);

	const uint64_t start = queue->adapts ? time_call(series, is_trusted) : 0;

	request->result = queue->call(queue, request, series->helper);

	const bool was_slow = queue->adapts && waited_for_device(series, start);

	intake_push(&results->intake, &request->link);
	if (++series->unrung == RING_EVERY || !batches || was_slow) {
		series->unrung = 0;
		bell_ring(results->bell);
	}
	lock_take(&queue->lock);
	if (queue->stalls != stalls) { /* a watch has counted this helper as stuck */
		queue->stuck--;
		queue->helpers++;
	}
	if (was_slow && !is_trusted)
		queue->trusted = TRUSTED_CALLS;
	if (queue->adapts)
		set_width(queue, was_slow ? queue->width + WIDEN_BY : queue->width - 1);
}

/* Without a thread, other calls can wait or be cancelled. A close cannot be cancelled, and would
 * hold up a shutdown. Returns how many there were. */
static unsigned hand_back_closes(struct helper_queue *queue)
{
	unsigned count = 0;

	lock_assert_held(&queue->lock);
	list_for_each (link, &queue->calls) {
		struct request *const request = container_of(link, struct request, link);

		if (request->op.name != OP_CLOSE)
			continue;
		list_remove(link);
		request->result = CALL_NO_HELPER;
		intake_push(&queue->results->intake, link);
		count++;
	}
	return count;
}

static bool serve_queue(struct offer *offer, struct helper *helper)
{
	struct helper_queue *const queue = container_of(offer, struct helper_queue, offer);
	struct bell *const bell = queue->results->bell;
	struct call_series series = {helper, .sleeps = NOT_COUNTED};

	lock_take(&queue->lock);
	queue->offered = false;
	queue->helpers++;
	if (!helper)
		series.unrung = hand_back_closes(queue);
	while (helper && queue->helpers <= queue->width && !list_is_empty(&queue->calls)) {
		make_next_call(queue, &series);
		if (load_relaxed(&queue->set->offered))
			break;
	}
	queue->helpers--;

	const bool again = begins_offer(queue);

	lock_release(&queue->lock); /* the driver may close now, but its bell outlives it */
	if (series.unrung)
		bell_ring(bell);
	return again;
}

void helper_queue_init(struct helper_queue *queue, struct helper_set *set, enum queue_width width,
		       helper_call_fn *call, struct helper_results *results)
{
	*queue = (struct helper_queue){
		.set = set,
		.results = results,
		.call = call,
		.adapts = width == AS_NEEDED,
		.width = width == ALL_AT_ONCE ? RINGPOOL_MAX_HELPERS : 1,
		.offer.work = serve_queue,
	};
	list_init(&queue->calls);
	list_init(&queue->offer.link);
}

bool helper_queue_is_unused(struct helper_queue *queue)
{
	lock_take(&queue->lock);
	check(list_is_empty(&queue->calls));

	const bool offered = queue->offered;
	const bool served = queue->helpers || queue->stuck;

	lock_release(&queue->lock);
	if (served || (offered && !helpers_withdraw(queue->set, &queue->offer)))
		return false;
	queue->offered = false;
	return true;
}

void helper_queue_await_unused(struct helper_queue *queue)
{
	for (unsigned round = 0; !helper_queue_is_unused(queue);)
		back_off(&round);
}

void helper_queue_add(struct helper_queue *queue, struct list *batch)
{
	lock_take(&queue->lock);
	list_splice(&queue->calls, batch);
	unlock_and_offer(queue);
}

bool helper_queue_take_back(struct helper_queue *queue, struct request *request)
{
	check(request->op.name != OP_CLOSE); /* it may have been handed back */
	lock_take(&queue->lock);

	const uint8_t helper = request->helper;

	if (helper == NO_HELPER)
		list_remove(&request->link);
	lock_release(&queue->lock);
	if (helper == NO_HELPER)
		return true;
	atomic_store(&request->interrupted, true);
	bell_ring(&queue->set->helpers[helper].bell);
	return false;
}

bool helper_queue_watch(struct helper_queue *queue)
{
	lock_take(&queue->lock);

	const bool has_calls = !list_is_empty(&queue->calls);

	if (has_calls && !queue->moved) {
		set_width(queue, max_u64(queue->width, 2 * (uint64_t)queue->helpers));
		queue->stuck += queue->helpers;
		queue->helpers = 0;
		queue->stalls++;
	}
	queue->moved = false;
	unlock_and_offer(queue);
	return has_calls;
}
