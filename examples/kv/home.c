/*
 * Messages between homes. A message is a nop: one submit takes it to the home that has the data,
 * and a second takes the same job back.
 *
 * Neither submit can fail: a nop with a home needs no place, and callbacks may submit during
 * ringpool_shutdown(). So nothing but the sender bounds the messages, to one request at a time.
 */
#include "demo.h"
#include "kv.h"

#include <errno.h>
#include <search.h>

struct message {
	struct ringpool_job job;
	int result; /* its own, because the homes of a fan-out run at the same time */
};

static struct home *homes;
static uint32_t home_count;

void homes_create(void)
{
	home_count = server.options.io.max_workers;
	/* All start now: a message to one that cannot, for lack of descriptors, would wait. */
	server.options.io.core_workers = home_count;
	homes = calloc(home_count, sizeof(*homes));
	if (!homes)
		err(EXIT_FAILURE, "homes");
}

/* Only after the pool has gone. The channels went with their subscribers. */
void homes_destroy(void)
{
	for (uint32_t i = 0; i < home_count; i++)
		tdestroy(homes[i].keys, free);
	free(homes);
}

struct home *this_home(void)
{
	return &homes[ringpool_home() - 1];
}

static void on_back(struct ringpool_job *job, int64_t result)
{
	struct request *const request = job->data;

	must(result, "answer");
	request->result += ((struct message *)job)->result;
	if (--request->awaited)
		return;
	free(request->messages);
	request->messages = NULL;
	request->on_return(request);
}

static void on_visit(struct ringpool_job *job, int64_t result)
{
	struct request *const request = job->data;

	must(result, "request");
	((struct message *)job)->result = request->visit(this_home(), request);
	must(ringpool_submit_to(server.pool, request->origin, job, on_back), "answer");
}

/* Returns 0, and on_return() is called later at this home; or -ENOMEM. */
static int send_out(struct request *request, uint32_t first_home, uint32_t count)
{
	request->messages = calloc(count, sizeof(*request->messages));
	if (!request->messages)
		return -ENOMEM;
	request->origin = ringpool_home();
	request->awaited = count;
	request->result = 0;
	for (uint32_t i = 0; i < count; i++) {
		struct ringpool_job *const job = &request->messages[i].job;

		job->data = request;
		ringpool_prep_nop(job);
		must(ringpool_submit_to(server.pool, first_home + i, job, on_visit), "request");
	}
	return 0;
}

int request_to_key(struct request *request)
{
	uint32_t hash = 2166136261; /* FNV-1a */

	for (const char *at = request->name; *at; at++)
		hash = (hash ^ (unsigned char)*at) * 16777619;
	return send_out(request, 1 + hash % home_count, 1);
}

int request_to_all(struct request *request)
{
	return send_out(request, 1, home_count);
}
