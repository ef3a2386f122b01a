/* Deciding on the answer. */
#include "exchange.h"

#include "demo.h"
#include "server.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* A server that is stopping answers what it has received, and says so in the last reply. */
static struct head begin_head(struct exchange *exchange, enum http_status status)
{
	exchange->keep_alive = exchange->request.keep_alive &&
			       (exchange->pipelined || !ringpool_is_shutdown(server.pool));
	return (struct head){
		.status = status,
		.type = "text/plain",
		.keep_alive = exchange->keep_alive,
		.http_1_0 = exchange->request.http_1_0,
		.now = time(NULL),
	};
}

/* With `text` NULL, the body spells out the status. */
static void send_text(struct exchange *exchange, struct head head, const char *text)
{
	char line[64];

	if (!text) {
		snprintf(line, sizeof(line), "%d %s\n", head.status, http_status_str(head.status));
		text = line;
	}
	head.length = strlen(text);
	if (exchange->request.head_only || head.status == HTTP_STATUS_NOT_MODIFIED)
		text = NULL;
	output_text(&exchange->output, &head, text);
}

static void send_status(struct exchange *exchange, enum http_status status)
{
	send_text(exchange, begin_head(exchange, status), NULL);
}

/* For what is not a file. Returns false if a precondition has failed, and the answer is given. */
static bool meets_conditions(struct exchange *exchange)
{
	const enum http_status status = condition_check(&exchange->request, NULL, time(NULL));

	if (status != HTTP_STATUS_OK)
		send_status(exchange, status);
	return status == HTTP_STATUS_OK;
}

static void send_pong(struct exchange *exchange)
{
	if (meets_conditions(exchange))
		send_text(exchange, begin_head(exchange, HTTP_STATUS_OK), "pong\n");
}

static void send_metrics(struct exchange *exchange)
{
	char *text;

	if (!meets_conditions(exchange))
		return;
	if (ringpool_format_metrics(&server.pool, 1, &text) < 0) {
		send_status(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE);
		return;
	}

	struct head head = begin_head(exchange, HTTP_STATUS_OK);

	head.type = RINGPOOL_METRICS_TYPE;
	send_text(exchange, head, text);
	free(text);
}

/* Files */

static enum http_status status_of_errno(int64_t err)
{
	switch (err) {
	case ENOENT:
	case ENOTDIR:
	case ENAMETOOLONG:
	case ELOOP:
		return HTTP_STATUS_NOT_FOUND;
	case EXDEV: /* it leads out of the root */
	case EACCES:
	case EPERM:
	case ENXIO:
	case ENODEV:
		return HTTP_STATUS_FORBIDDEN;
	case EMFILE:
	case ENFILE:
	case ENOMEM:
	case EAGAIN:
		return HTTP_STATUS_SERVICE_UNAVAILABLE;
	default:
		return HTTP_STATUS_INTERNAL_SERVER_ERROR;
	}
}

static void send_regular_file(struct exchange *exchange, int fd, const struct stat *file)
{
	struct part part;
	struct head head = begin_head(exchange, HTTP_STATUS_OK);

	head.status = part_select(&part, &exchange->request, file, head.now);
	head.part = &part;
	if (head.status >= HTTP_STATUS_BAD_REQUEST) {
		send_text(exchange, head, NULL);
		close(fd);
		return;
	}
	head.type = target_type(&exchange->target);
	head.length = part.length;
	if (head.status == HTTP_STATUS_NOT_MODIFIED || exchange->request.head_only ||
	    !part.length) {
		output_text(&exchange->output, &head, NULL);
		close(fd);
	} else {
		/* gVisor's splice from a pipe to a socket can garble the bytes. */
		output_file(&exchange->output, &head, fd, !exchange->walk.in_sandbox);
	}
}

static void on_open(struct ringpool_job *job, int64_t result)
{
	struct exchange *const exchange = job->data;
	const int fd = (int)result;
	struct stat file;

	if (result < 0) {
		send_status(exchange, status_of_errno(-result));
		return;
	}
	/* The open has just loaded the inode. On the ring, this would cost a trip to a thread. */
	if (fstat(fd, &file) < 0) {
		send_status(exchange, status_of_errno(errno));
	} else if (S_ISREG(file.st_mode)) {
		send_regular_file(exchange, fd, &file);
		return;
	} else if (S_ISDIR(file.st_mode) && !exchange->target.index) {
		struct head head = begin_head(exchange, HTTP_STATUS_MOVED_PERMANENTLY);

		head.directory = &exchange->target;
		send_text(exchange, head, NULL);
	} else {
		send_status(exchange, HTTP_STATUS_FORBIDDEN);
	}
	close(fd);
}

/* Tasks */

/* Each task leaves the text of its reply in the exchange. */
static int64_t work(void *arg)
{
	struct exchange *const exchange = arg;

	sleep_ms(exchange->work_ms);
	return snprintf(exchange->text, sizeof(exchange->text), "worked %u ms\n",
			exchange->work_ms);
}

/* That it runs at all shows what /_ping cannot: the task workers are not all stuck. */
static int64_t check_health(void *arg)
{
	struct exchange *const exchange = arg;

	return snprintf(exchange->text, sizeof(exchange->text), "ok\n");
}

static void on_task_end(struct ringpool_job *job, int64_t result)
{
	struct exchange *const exchange = job->data;

	job->flags = 0; /* the same job sends the reply */
	if (job->outcome == RINGPOOL_RAN)
		send_text(exchange, begin_head(exchange, HTTP_STATUS_OK), exchange->text);
	else /* it was shed */
		send_status(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE);
	(void)result;
}

static void start_task(struct exchange *exchange, const char *label, ringpool_task_fn *task,
		       uint32_t flags)
{
	struct ringpool_job *const job = &exchange->output.job;

	if (!meets_conditions(exchange))
		return;
	job->label = label;
	job->flags = flags;
	ringpool_prep_task(job, task, exchange);

	const int err = ringpool_submit(server.pool, job, on_task_end);

	if (err) /* a refusal leaves the outcome 0, and gets the same answer */
		on_task_end(job, err);
}

static void start_work(struct exchange *exchange)
{
	if (target_number(&exchange->target, "ms", MAX_WORK_MS, &exchange->work_ms))
		start_task(exchange, "/_work", work, 0);
	else
		send_text(exchange, begin_head(exchange, HTTP_STATUS_BAD_REQUEST),
			  "say how long, as in /_work?ms=100\n");
}

void exchange_answer(struct exchange *exchange)
{
	const struct request *const request = &exchange->request;
	struct target *const target = &exchange->target;
	const enum http_status error =
		request->error ? request->error
			       : target_parse(target, request->target, request->target_length);

	if (error)
		send_status(exchange, error);
	else if (strcmp(target->path, "_ping") == 0)
		send_pong(exchange);
	else if (strcmp(target->path, "_metrics") == 0)
		send_metrics(exchange);
	else if (strcmp(target->path, "_work") == 0)
		start_work(exchange);
	else if (strcmp(target->path, "_health") == 0)
		start_task(exchange, "/_health", check_health, RINGPOOL_URGENT);
	else
		beneath_open(exchange, on_open);
}
