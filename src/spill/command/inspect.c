/* The commands that only look: stats, list and show. */
#include "os/clock.h"
#include "spill/command/duration.h"
#include "spill/command/escape.h"
#include "spill/command/output.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define HANDLER_COLUMNS 16
#define PAYLOAD_COLUMNS 40
#define MAX_ERRNO 4095

enum status run_stats(struct store *store, const struct request *request)
{
	struct census census = {0};

	if (store->ops->count(store, &census) < 0)
		return complain_of_store();

	if (request->json) {
		putchar('{');
		for (enum job_state state = 0; state < JOB_STATES; state++)
			printf("\"%s\": %" PRIu64 ", ", state_names[state], census.jobs[state]);
		printf("\"oldest_due_ms\": %" PRIu64 "}\n", census.oldest_due_ns / MILLISECOND);
	} else {
		for (enum job_state state = 0; state < JOB_STATES; state++)
			printf("%-12s%" PRIu64 "\n", state_names[state], census.jobs[state]);
		printf("%-12s%s\n", "oldest due",
		       census.jobs[JOB_DUE] ? duration_format(census.oldest_due_ns).text : "-");
	}
	return STATUS_OK;
}

/* ---- One job ---- */

/* The spill gives two codes a meaning of its own, but a handler may return those too. */
static const char *error_words(const struct record *job)
{
	if (job->state == JOB_ASIDE && job->error == -ENOENT)
		return job->attempts ? "No such file or directory, or no consumer had its handler"
				     : "No consumer had its handler";
	if (job->state == JOB_ASIDE && job->error == -EOWNERDEAD)
		return "Its process kept dying while it ran";
	return job->error < 0 && job->error >= -MAX_ERRNO ? strerror(-job->error)
							  : "The handler's own code";
}

static void print_json(const struct record *job)
{
	printf("{\"id\": \"%" PRIu64 "\", \"state\": \"%s\", ", job->id, state_names[job->state]);
	escape_json(stdout, "handler", job->handler, strlen(job->handler));
	printf(", \"attempts\": %" PRIu32 ", \"error\": %" PRId32 ", ", job->attempts, job->error);
	if (job->error) {
		const char *const words = error_words(job);

		escape_json(stdout, "error_text", words, strlen(words));
	} else {
		fputs("\"error_text\": null", stdout);
	}
	printf(", \"due_in_ms\": %" PRIu64 ", \"size\": %zu, ", job->delay_ns / MILLISECOND,
	       job->size);
	escape_json(stdout, "payload", job->payload, job->size);
	putchar('}');
}

static void print_details(const struct record *job)
{
	printf("id        %" PRIu64 "\n", job->id);
	printf("state     %s\n", state_names[job->state]);
	if (job->state == JOB_DELAYED)
		printf("due in    %s\n", duration_format(job->delay_ns).text);
	printf("handler   ");
	escape_text(stdout, job->handler, strlen(job->handler), SIZE_MAX);
	printf("\nattempts  %" PRIu32 "\n", job->attempts);
	if (job->error)
		printf("error     %s (%" PRId32 ")\n", error_words(job), job->error);
	printf("size      %zu\n", job->size);
	printf("payload   ");
	escape_text(stdout, job->payload, job->size, SIZE_MAX);
	putchar('\n');
}

static void print_payload(const struct record *job)
{
	if (isatty(STDOUT_FILENO)) {
		escape_text(stdout, job->payload, job->size, SIZE_MAX);
		putchar('\n');
	} else {
		fwrite(job->payload, 1, job->size, stdout);
	}
}

enum status run_show(struct store *store, const struct request *request)
{
	struct record *job;
	const int found = store->ops->find(store, request->ids[0], &job);

	if (found <= 0)
		return found < 0 ? complain_of_store() : complain_of_missing(request->ids[0]);

	if (request->json) {
		print_json(job);
		putchar('\n');
	} else if (request->payload_only) {
		print_payload(job);
	} else {
		print_details(job);
	}
	record_free(job);
	return STATUS_OK;
}

/* ---- Many jobs ---- */

static void print_heading(void)
{
	printf("%-19s %-9s %-*s %8s %5s %7s %8s %s\n", "ID", "STATE", HANDLER_COLUMNS, "HANDLER",
	       "ATTEMPTS", "ERROR", "DUE-IN", "SIZE", "PAYLOAD");
}

static void print_row(const struct record *job)
{
	printf("%-19" PRIu64 " %-9s ", job->id, state_names[job->state]);
	escape_cell(stdout, *job->handler ? job->handler : "-", HANDLER_COLUMNS);
	printf(" %8" PRIu32 " %5" PRId32 " %7s %8zu ", job->attempts, job->error,
	       job->state == JOB_DELAYED ? duration_format(job->delay_ns).text : "-", job->size);
	escape_text(stdout, job->payload, job->size, PAYLOAD_COLUMNS);
	putchar('\n');
}

static void print_listed(const struct request *request, const struct record *job, bool first)
{
	if (request->json) {
		fputs(first ? "\n" : ",\n", stdout);
		print_json(job);
		return;
	}
	/* In a pipe every line is a job, for wc and cut. */
	if (first && isatty(STDOUT_FILENO))
		print_heading();
	print_row(job);
}

/* Holds one of the store's batches at a time. Returns false if the store failed. */
static bool list_state(struct store *store, const struct request *request, enum job_state state,
		       uint64_t *listed)
{
	uint64_t cursor[2] = {0};
	int more = 1;

	while (more > 0 && *listed < request->limit && output_flush()) {
		struct list batch;

		list_init(&batch);
		more = store->ops->list(store, state, cursor, &batch);
		list_for_each (link, &batch) {
			const struct record *const job = record_of(link);

			if (*listed < request->limit &&
			    (!request->handler || strcmp(job->handler, request->handler) == 0))
				print_listed(request, job, (*listed)++ == 0);
		}
		records_free(&batch);
	}
	return more >= 0;
}

enum status run_list(struct store *store, const struct request *request)
{
	uint64_t listed = 0;
	bool whole = true;

	if (request->json)
		putchar('[');
	for (enum job_state state = 0; state < JOB_STATES && whole; state++)
		if (request->states[state])
			whole = list_state(store, request, state, &listed);
	if (request->json)
		puts(listed ? "\n]" : "]");
	output_flush();
	return whole ? STATUS_OK : complain_of_store();
}
