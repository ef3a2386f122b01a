/* The commands that change a store: submit, requeue and remove. */
#include "spill/command/output.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Only a program knows its `max_backlog`. Unlike UINT64_MAX, this spares the room that a store
 * holds back for running its jobs. */
#define NO_LIMIT INT64_MAX

enum status run_submit(struct store *store, const struct request *request)
{
	struct record *const job = record_create(request->handler, strlen(request->handler),
						 request->payload, request->size);
	const uint64_t id = record_id_base() + 1;
	struct list batch;

	if (!job)
		return complain(STATUS_FAILED, "out of memory");
	job->turn = 1;
	job->id = id;
	job->fate = request->delay_ns ? FATE_DELAYED : FATE_READY;
	job->delay_ns = request->delay_ns;
	list_init(&batch);
	list_append(&batch, &job->link);

	const int stored = store->ops->append(store, &batch, NO_LIMIT);

	record_free(job);
	if (stored < 1) {
		complain_of_store();
		return complain(STATUS_FAILED,
				"job %" PRIu64 " is not stored, unless only the reply was lost",
				id);
	}

	printf(request->json ? "{\"id\": \"%" PRIu64 "\"}\n" : "%" PRIu64 "\n", id);
	if (!output_flush())
		return complain(STATUS_OUTPUT_LOST, "job %" PRIu64 " is stored", id);
	return STATUS_OK;
}

/* ---- Jobs by their ids ---- */

#define CHANGED (JOB_STATES + 1)

struct change {
	const char *done; /* the word for it */
	const char *rule; /* why a job in another state is refused */

	/* Returns CHANGED, the state that prevents it, JOB_STATES for no such job, or -errno. */
	int (*apply)(struct store *store, uint64_t id);
};

static int requeue_one(struct store *store, uint64_t id)
{
	const int64_t count = store->ops->requeue(store, id);
	struct record *job;

	if (count)
		return count < 0 ? (int)count : CHANGED;

	const int found = store->ops->find(store, id, &job);

	if (found <= 0)
		return found < 0 ? found : JOB_STATES;

	const enum job_state state = job->state;

	record_free(job);
	return (int)state;
}

static int remove_one(struct store *store, uint64_t id)
{
	const int state = store->ops->remove(store, id);

	return state < 0 || state == JOB_CLAIMED || state == JOB_STATES ? state : CHANGED;
}

static const struct change requeuing = {"requeued", "only a job that is set aside can be requeued",
					requeue_one};
static const struct change removing = {
	"removed", "a consumer is running it or is about to, so it stays", remove_one};

/* The JSON is {"refused": [...], "removed": N}, in the order in which the facts become known. */
static void begin_report(const struct request *request)
{
	if (request->json)
		fputs("{\"refused\": [", stdout);
}

static enum status report_refusal(const struct request *request, const struct change *change,
				  uint64_t id, enum job_state state, bool first)
{
	if (request->json) {
		printf("%s{\"id\": \"%" PRIu64 "\", \"state\": \"%s\"}", first ? "" : ", ", id,
		       state == JOB_STATES ? "missing" : state_names[state]);
		output_flush();
	}
	if (state == JOB_STATES)
		return complain_of_missing(id);
	return complain(STATUS_WRONG_STATE, "job %" PRIu64 " is %s: %s", id, state_names[state],
			change->rule);
}

static void end_report(const struct request *request, const struct change *change, uint64_t count)
{
	if (request->json)
		printf("], \"%s\": %" PRIu64 "}\n", change->done, count);
	else
		printf("%s %" PRIu64 " job%s\n", change->done, count, count == 1 ? "" : "s");
}

/* A refusal does not stop the others, but a failure of the store does. */
static enum status change_each(struct store *store, const struct request *request,
			       const struct change *change)
{
	enum status status = STATUS_OK;
	uint64_t count = 0;

	begin_report(request);
	for (size_t i = 0; i < request->id_count && status != STATUS_FAILED; i++) {
		const uint64_t id = request->ids[i];
		const int result = change->apply(store, id);

		if (result == CHANGED)
			count++;
		else if (result < 0)
			status = complain(STATUS_FAILED, "stopped at job %" PRIu64 ": %s", id,
					  ringpool_spill_last_error());
		else
			status = max_u64(status, report_refusal(request, change, id, result,
								status == STATUS_OK));
	}
	end_report(request, change, count);
	return status;
}

enum status run_requeue(struct store *store, const struct request *request)
{
	if (!request->all)
		return change_each(store, request, &requeuing);

	const int64_t count = store->ops->requeue(store, RINGPOOL_SPILL_ALL);

	if (count < 0)
		return complain_of_store();
	begin_report(request);
	end_report(request, &requeuing, (uint64_t)count);
	return STATUS_OK;
}

enum status run_remove(struct store *store, const struct request *request)
{
	return change_each(store, request, &removing);
}
