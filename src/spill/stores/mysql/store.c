/* A queue's handle, from its opening to its close. */
#include "spill/stores/mysql/queue.h"

#include <stdlib.h>
#include <string.h>

/* A new connection may be to another server, or to one that has been restored. */
int queue_reach(struct queue *queue)
{
	if (link_is_up(&queue->link))
		return 0;

	int err = link_connect(&queue->link);

	if (!err)
		err = tables_open(queue);
	if (err)
		link_close(&queue->link);
	queue->me.next_renewal = 0;
	queue->backlog.next_count = 0;
	return err;
}

static int queue_start(struct store *store, const struct handler *handlers, size_t count)
{
	struct queue *const queue = queue_of(store);

	queue->me.id = (int64_t)record_id_base() | 1;
	queue->me.handlers = handlers;
	queue->me.handler_count = count;
	return 0;
}

static void queue_close(struct store *store)
{
	struct queue *const queue = queue_of(store);

	/* A failure here is nobody's concern, and must not hide the one that the caller has met. */
	if (queue->me.beat && !queue->link.timed_out) {
		const int last_failure = store_last_failure();
		char words[WORDS_SIZE];

		memcpy(words, ringpool_spill_last_error(), sizeof(words));
		if (queue_reach(queue) || undo_lost_claim(queue) || lease_withdraw(queue))
			store_fail(last_failure, "%s", words);
	}
	link_close(&queue->link);
	explicit_bzero(&queue->link.address, sizeof(queue->link.address));
	roster_free(&queue->roster);
	free(queue);
}

static const struct store_ops queue_ops = {
	.start = queue_start,
	.append = queue_append,
	.claim = queue_claim,
	.settle = queue_settle,
	.list = queue_list,
	.find = queue_find,
	.count = queue_count,
	.requeue = queue_requeue,
	.remove = queue_remove,
	.close = queue_close,
};

int mysql_store_open(struct store **out, const char *where, unsigned flags)
{
	struct queue *const queue = calloc(1, sizeof(*queue));

	if (!queue)
		return store_fail(-ENOMEM, "out of memory");
	queue->store.ops = &queue_ops;
	queue->flags = flags;
	queue->scan.front.key = queue->scan.sweep.key = FIRST_KEY;

	const char *const problem = mysql_address_parse(&queue->link.address, where);
	const int err = problem ? store_fail(-EINVAL, "in the MySQL address, %s", problem)
				: queue_reach(queue);

	if (err)
		queue_close(&queue->store);
	else
		*out = &queue->store;
	return err;
}
