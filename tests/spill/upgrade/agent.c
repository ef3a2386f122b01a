/*
 * A spill that the tests drive through its standard input. It is built against release 1.0.0 and
 * against this tree.
 *
 * Each line is a command, and gets the line "result NUMBER WORDS". Each job that starts or is
 * listed gets a line too. Payloads are in hexadecimal. The end of the input closes the spill.
 */
#include <ringpool.h>
#include <ringpool/spill.h>

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_OPERANDS 7

static struct ringpool *pool;
static struct ringpool_spill *spill;

static uint64_t number(const char *text)
{
	return strtoull(text, NULL, 10);
}

/* In place. Returns the size. */
static size_t decode(char *hex)
{
	const size_t size = strlen(hex) / 2;

	for (size_t i = 0; i < size; i++)
		hex[i] = (char)strtoul((const char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
	return size;
}

static void print_job(const char *event, const struct ringpool_spill_job *job)
{
	flockfile(stdout);
	printf("%s %" PRIu64 " %" PRIu32 " %" PRId32 " %s ", event, job->id, job->attempt,
	       job->error, job->handler);
	for (size_t i = 0; i < job->size; i++)
		printf("%02x", ((const unsigned char *)job->payload)[i]);
	putchar('\n');
	funlockfile(stdout);
}

static int finish(const struct ringpool_spill_job *job, void *result)
{
	print_job("started", job);
	return (int)(intptr_t)result;
}

/* Keeps the job until the process is killed, or gives it back when the spill is closed. */
static int hold(const struct ringpool_spill_job *job, void *arg)
{
	(void)arg;
	print_job("started", job);
	while (!ringpool_stop_requested())
		usleep(5000);
	return -ECANCELED;
}

static bool visit(const struct ringpool_spill_job *job, void *arg)
{
	(void)arg;
	print_job("listed", job);
	return true;
}

/* WORKERS MAX_RUNNING MAX_ATTEMPTS RETRY_MS OVERFLOW SHARED STORE */
static int64_t do_open(char **operands)
{
	struct ringpool_options pool_options;
	struct ringpool_spill_options options;

	ringpool_options_init(&pool_options);
	pool_options.tasks.core_workers = pool_options.tasks.max_workers = number(operands[0]);
	ringpool_spill_options_init(&options);
	options.max_running = number(operands[1]);
	options.max_attempts = number(operands[2]);
	options.retry_ns = options.max_retry_ns = RINGPOOL_MS(number(operands[3]));
	options.mode = number(operands[4]) ? RINGPOOL_SPILL_OVERFLOW : RINGPOOL_SPILL_ALWAYS;
#ifndef OLD_RELEASE
	options.flags = number(operands[5]) ? RINGPOOL_SPILL_SHARED : 0;
#endif
	const int err = ringpool_create(&pool, &pool_options);

	return err ? err : ringpool_spill_open(&spill, pool, operands[6], &options);
}

/* NAME, and "hold" or the handler's result */
static int64_t do_register(char **operands)
{
	return ringpool_spill_register(spill, operands[0],
				       strcmp(operands[1], "hold") == 0 ? hold : finish,
				       (void *)(intptr_t)strtol(operands[1], NULL, 10));
}

static int64_t do_start(char **operands)
{
	(void)operands;
	return ringpool_spill_start(spill);
}

/* NAME PAYLOAD */
static int64_t do_submit(char **operands)
{
	return ringpool_spill_submit(spill, operands[0], operands[1], decode(operands[1]));
}

static int64_t do_wait_empty(char **operands)
{
	(void)operands;
	return ringpool_spill_wait_empty(spill, RINGPOOL_FOREVER);
}

static int64_t do_list(char **operands)
{
	(void)operands;
	return ringpool_spill_list(spill, visit, NULL);
}

/* ID */
static int64_t do_requeue(char **operands)
{
	return ringpool_spill_requeue(spill, number(operands[0]));
}

#ifndef OLD_RELEASE
/* NAME PAYLOAD DELAY_MS. Returns the id. */
static int64_t do_enqueue(char **operands)
{
	struct ringpool_spill_request request = {
		.handler = operands[0],
		.payload = operands[1],
		.size = decode(operands[1]),
		.delay_ns = RINGPOOL_MS(number(operands[2])),
	};
	const int result = ringpool_spill_enqueue(spill, &request, NULL, NULL);

	return result < 0 ? result : (int64_t)request.id;
}

/* ID */
static int64_t do_remove(char **operands)
{
	return ringpool_spill_remove(spill, number(operands[0]));
}

static int64_t do_metrics(char **operands)
{
	char *text;
	const int length = ringpool_spill_format_metrics(spill, &text);

	(void)operands;
	if (length < 0)
		return length;
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		printf("metric %s\n", line);
	free(text);
	return length;
}
#endif

static const struct command {
	const char *name;
	int64_t (*run)(char **operands);
} commands[] = {
	{"open", do_open},
	{"register", do_register},
	{"start", do_start},
	{"submit", do_submit},
	{"wait_empty", do_wait_empty},
	{"list", do_list},
	{"requeue", do_requeue},
#ifndef OLD_RELEASE
	{"enqueue", do_enqueue},
	{"remove", do_remove},
	{"metrics", do_metrics},
#endif
	{0},
};

/* Tabs part the words, since a store's path may have spaces. */
static int64_t obey(char *line)
{
	const char *const name = strsep(&line, "\t\n");
	char *operands[MAX_OPERANDS];

	for (size_t i = 0; i < MAX_OPERANDS; i++)
		operands[i] = strsep(&line, "\t\n");
	for (const struct command *command = commands; command->name; command++) {
		if (strcmp(command->name, name) == 0)
			return command->run(operands);
	}
	return -ENOSYS;
}

int main(void)
{
	char *line = NULL;
	size_t capacity = 0;

	setlinebuf(stdout);
	while (getline(&line, &capacity, stdin) > 0) {
		const int64_t result = obey(line);

		printf("result %" PRId64 " %s\n", result,
		       result < 0 ? ringpool_spill_last_error() : "");
	}
	free(line);
	if (spill && ringpool_spill_close(spill, RINGPOOL_MS(10000)) < 0) {
		fprintf(stderr, "%s\n", ringpool_spill_last_error());
		return 1;
	}
	return pool && ringpool_destroy(pool, RINGPOOL_FOREVER) < 0;
}
