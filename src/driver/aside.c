#include "driver/aside.h"

#include "driver/known.h"

/* A user's ThreadSanitizer sees what a helper's call does to the buffers, but not its queue. */
static int32_t call_on_helper(const struct helper_queue *queue, struct request *request,
			      struct helper *helper)
{
	const struct aside *const aside = container_of(queue->results, struct aside, results);

	happens_after(request);

	/* Nothing may interrupt a close. */
	const bool is_cancellable = queue->set == &aside->helpers->sets[HELP_WITH_PEERS] &&
				    request->op.name != OP_CLOSE;
	const int32_t result = is_cancellable ? aside->calls->cancellable(request, helper)
					      : aside->calls->plain(request);

	happens_before(request);
	return result;
}

static void init_queue(struct aside *aside, struct helper_queue *queue, enum helper_set_name set,
		       enum queue_width width)
{
	helper_queue_init(queue, &aside->helpers->sets[set], width, call_on_helper,
			  &aside->results);
}

void aside_init(struct aside *aside, const struct aside_calls *calls, struct helpers *helpers,
		struct bell *bell)
{
	aside->calls = calls;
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

static unsigned order_of(const struct request *request)
{
	return request->descriptor->facts.type != TYPE_FILE && op_is(&request->op, OP_IN);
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
		return &request->descriptor->in_order[order_of(request)];
	default:
		return NULL;
	}
}

void aside_call_cancellably(struct aside *aside, struct request *request, enum way way)
{
	struct descriptor *const descriptor = request->descriptor;
	struct list one;

	put_aside(aside, request, way);
	happens_before(request);
	if (way == WAY_QUICK_HELPER) {
		helper_batch_add(&aside->quick_batch, request);
		aside->quick_batch_size++;
		return;
	}
	if (way == WAY_IN_ORDER && !descriptor->has_queue[order_of(request)]) {
		init_queue(aside, queue_of(aside, request),
			   descriptor->facts.type == TYPE_FILE ? HELP_WITH_FILES : HELP_WITH_PEERS,
			   ONE_AT_A_TIME);
		descriptor->has_queue[order_of(request)] = true;
	}
	list_init(&one);
	helper_batch_add(&one, request);
	helper_queue_add(queue_of(aside, request), &one);
}

void aside_call_plainly(struct aside *aside, struct request *request, enum way way)
{
	if (aside->may_block)
		aside_settle(aside, request, aside->calls->plain(request));
	else
		aside_call_cancellably(aside, request, way);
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

/* Follow-ups that end at once could keep `ended` from ever being empty, so the helpers' results
 * join it as they come. */
struct request *aside_reap(struct aside *aside)
{
	if (!intake_is_empty(&aside->results.intake))
		intake_drain(&aside->results.intake, &aside->ended);

	struct request *const request = request_pop(&aside->ended);

	if (!request)
		return NULL;
	aside->count--;
	if (request->attempts.way > WAY_POSTPONED)
		happens_after(request);
	return request;
}
