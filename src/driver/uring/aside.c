/* Attempts that are made beside the ring: by a helper, or at once. */
#include "driver/uring/uring.h"

static int32_t plain_call(const struct request *request, struct helper *helper)
{
	(void)helper;
	return call_make(request);
}

/* Nothing may interrupt a close. */
static int32_t peer_call(const struct request *request, struct helper *helper)
{
	return request->op.name == OP_CLOSE ? call_make(request) : side_ring_call(request, helper);
}

static void init_queue(struct aside *aside, struct helper_queue *queue, enum helper_set_name set,
		       enum queue_width width)
{
	helper_queue_init(queue, &aside->helpers->sets[set], width,
			  set == HELP_WITH_PEERS ? peer_call : plain_call, &aside->results);
}

void aside_init(struct aside *aside, struct helpers *helpers, struct bell *bell)
{
	aside->helpers = helpers;
	aside->results.bell = bell;
	aside->watch_at = NEVER;
	list_init(&aside->ended);
	list_init(&aside->quick_batch);
	if (!helpers)
		return;
	init_queue(aside, &aside->quick, HELP_WITH_FILES, AS_NEEDED);
	init_queue(aside, &aside->disk, HELP_WITH_DISKS, ALL_AT_ONCE);
	init_queue(aside, &aside->peers, HELP_WITH_PEERS, ALL_AT_ONCE);
}

void aside_destroy(struct aside *aside)
{
	if (!aside->helpers)
		return;
	helper_queue_await_unused(&aside->quick);
	helper_queue_await_unused(&aside->disk);
	helper_queue_await_unused(&aside->peers);
}

static void put_aside(struct aside *aside, struct request *request, enum way way)
{
	request->attempts.way = (uint8_t)way;
	aside->count++;
}

static void end_aside(struct aside *aside, struct request *request, int32_t result)
{
	request->result = result;
	list_append(&aside->ended, &request->link);
}

void aside_settle(struct aside *aside, struct request *request, int32_t result)
{
	put_aside(aside, request, WAY_SETTLED);
	end_aside(aside, request, result);
}

void aside_postpone(struct aside *aside, struct request *request)
{
	put_aside(aside, request, WAY_POSTPONED);
	end_aside(aside, request, -EAGAIN);
}

static struct helper_queue *queue_of(struct aside *aside, const struct request *request)
{
	switch (request->attempts.way) {
	case WAY_QUICK_HELPER:
		return &aside->quick;
	case WAY_DISK_HELPER:
		return &aside->disk;
	case WAY_PEER_HELPER:
		return &aside->peers;
	case WAY_IN_ORDER:
		return &request->descriptor->in_order;
	default:
		return NULL;
	}
}

static void leave_to_helper(struct aside *aside, struct request *request, enum way way)
{
	struct descriptor *const descriptor = request->descriptor;
	struct list one;

	put_aside(aside, request, way);
	if (way == WAY_QUICK_HELPER) {
		helper_batch_add(&aside->quick_batch, request);
		aside->quick_batch_size++;
		return;
	}
	if (way == WAY_IN_ORDER && !descriptor->has_queue) {
		init_queue(aside, &descriptor->in_order,
			   descriptor->facts.type == TYPE_FILE ? HELP_WITH_FILES : HELP_WITH_PEERS,
			   ONE_AT_A_TIME);
		descriptor->has_queue = true;
	}
	list_init(&one);
	helper_batch_add(&one, request);
	helper_queue_add(queue_of(aside, request), &one);
}

void aside_call_plainly(struct driver *driver, struct request *request, enum way way)
{
	if (driver->aside.helpers)
		leave_to_helper(&driver->aside, request, way);
	else
		aside_settle(&driver->aside, request, call_make(request));
}

/* A task has a ring and kernel threads to itself already. */
void aside_call_cancellably(struct driver *driver, struct request *request, enum way way)
{
	if (driver->aside.helpers && !request_knows(request, LEARNED_NO_HELPER))
		leave_to_helper(&driver->aside, request, way);
	else
		attempt_plainly(driver, request, WAY_KERNEL_THREAD);
}

uint64_t aside_submit(struct aside *aside)
{
	if (aside->quick_batch_size) {
		aside->quick_batch_size = 0;
		helper_queue_add(&aside->quick, &aside->quick_batch);
		if (aside->watch_at == NEVER)
			aside->watch_at = deadline_after(WATCH_EVERY);
	}
	if (deadline_passed(aside->watch_at))
		aside->watch_at =
			helper_queue_watch(&aside->quick) ? deadline_after(WATCH_EVERY) : NEVER;
	return aside->watch_at;
}

void aside_cancel(struct aside *aside, struct request *request)
{
	struct helper_queue *const queue = queue_of(aside, request);

	if (!queue || request->attempts.cancelled)
		return;
	request->attempts.cancelled = true;
	aside_submit(aside);
	if (helper_queue_take_back(queue, request))
		end_aside(aside, request, -ECANCELED);
}

unsigned aside_backlog(const struct aside *aside)
{
	return aside->quick_batch_size +
	       (!list_is_empty(&aside->ended) || !intake_is_empty(&aside->results.intake));
}

struct request *aside_reap(struct aside *aside)
{
	if (list_is_empty(&aside->ended))
		intake_drain(&aside->results.intake, &aside->ended);

	struct request *const request = request_pop(&aside->ended);

	aside->count -= request != NULL;
	return request;
}
