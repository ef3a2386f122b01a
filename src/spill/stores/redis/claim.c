/* A consumer's life: its start, its claims, and its withdrawal. */
#include "spill/stores/redis/redis.h"

/* A process that is submitting claims after every append, so the bell would only send it its own
 * jobs a second time. For this long after an append, a timer stands in for the bell. */
#define BUSY_SPELL (5 * MILLISECOND)

/* Without a withdrawal the lease runs out, so one is not worth a long wait. */
#define WITHDRAWAL_PATIENCE SECOND

enum figure {
	FIGURE_MORE,
	FIGURE_HAS_PEERS,
	FIGURE_AGAIN_MS,
	FIGURE_BACKLOG,
	FIGURE_NEWEST,

	/* Only for a consumer. */
	FIGURE_STRAY_SCORE,
	FIGURE_STRAY_ID,

	/* Only if it has taken all that it could, and listens. */
	FIGURE_STREAM_END,
	FIGURE_BELL_END,
};

int redis_start(struct store *base, const struct handler *handlers, size_t count)
{
	struct redis_consumer *const consumer = &redis_of(base)->consumer;

	consumer->started = true;
	consumer->handlers = handlers;
	consumer->handler_count = count;
	return 0;
}

void redis_note_append(struct redis_consumer *consumer)
{
	consumer->busy_until = deadline_after(BUSY_SPELL);
}

static struct redis_call begin_claim(struct redis_store *store, const struct claim *claim,
				     bool listens)
{
	struct redis_consumer *const consumer = &store->consumer;
	struct redis_call call = redis_call_begin(store, "claim", 8 + consumer->handler_count);

	redis_add_number(&call, claim->max);
	redis_add_number(&call, (int64_t)min_u64(claim->bytes, INT64_MAX));
	redis_add_number(&call, listens);
	redis_add_number(&call, (int64_t)++consumer->claims);
	redis_add_number(&call, (int64_t)consumer->last_heard);
	redis_add_number(&call, (int64_t)consumer->steady_ms);
	redis_add_number(&call, (int64_t)consumer->strays[0]);
	redis_add_number(&call, (int64_t)consumer->strays[1]);
	for (size_t i = 0; i < consumer->handler_count; i++)
		redis_add_text(&call, consumer->handlers[i].name);
	return call;
}

static void hear_claim(struct redis_store *store, const struct redis_call *call,
		       struct claim *claim)
{
	struct redis_consumer *const consumer = &store->consumer;
	const char *const stream_end = redis_figure_text(call, FIGURE_STREAM_END);

	if (!list_is_empty(&claim->records))
		consumer->last_heard = consumer->claims;
	consumer->steady_ms = store->steady_ms;
	consumer->strays[0] = redis_figure(call, FIGURE_STRAY_SCORE);
	consumer->strays[1] = redis_figure(call, FIGURE_STRAY_ID);
	if (stream_end)
		claim->wake_fd = redis_bell_listen(&consumer->bell, stream_end,
						   redis_figure_text(call, FIGURE_BELL_END));
}

int redis_claim(struct store *base, struct claim *claim)
{
	struct redis_store *const store = redis_of(base);
	const bool started = store->consumer.started;
	const bool busy = claim->max && !deadline_passed(store->consumer.busy_until);
	struct redis_call call =
		started ? begin_claim(store, claim, !busy) : redis_call_begin(store, "look", 0);
	const int err = redis_call_run(&call, FIGURE_NEWEST + 1, &claim->records);

	if (!err) {
		claim->more = redis_figure(&call, FIGURE_MORE);
		claim->has_peers = redis_figure(&call, FIGURE_HAS_PEERS);
		claim->again_ns = redis_figure(&call, FIGURE_AGAIN_MS) * MILLISECOND;
		claim->backlog = redis_figure(&call, FIGURE_BACKLOG);
		claim->newest = redis_figure(&call, FIGURE_NEWEST);
		if (busy)
			claim->again_ns = min_u64(claim->again_ns, BUSY_SPELL);
		if (started)
			hear_claim(store, &call, claim);
	}
	redis_call_end(&call);
	return err;
}

void redis_withdraw(struct redis_store *store)
{
	redis_link_close(&store->consumer.bell.link);
	if (!store->consumer.claims || store->timed_out)
		return;

	struct redis_call call = redis_call_begin(store, "close", 1);

	call.patience_ns = WITHDRAWAL_PATIENCE;
	redis_add_number(&call, (int64_t)store->consumer.last_heard);
	redis_call_run(&call, 0, NULL);
	redis_call_end(&call);
}
