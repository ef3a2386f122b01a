#include "fixture.h"

#include <hiredis/hiredis.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

char store[128];
int redis_port;
atomic_int noted;
struct gate gate;

static pid_t redis_pid;
static int numbers[8192];

void use_sqlite(void)
{
	require_eq(fchdir(scratch_dir()), 0);
	(void)snprintf(store, sizeof(store), "sqlite:jobs.db");
}

/* A socket that is bound but does not listen keeps the port from everyone but Redis. */
void use_redis(void)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	socklen_t size = sizeof(address);
	const int holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	require_eq(fchdir(scratch_dir()), 0);
	require_eq(setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)), 0);
	require_eq(bind(holder, (struct sockaddr *)&address, size), 0);
	require_eq(getsockname(holder, (struct sockaddr *)&address, &size), 0);
	redis_port = ntohs(address.sin_port);
	(void)snprintf(store, sizeof(store), "redis://127.0.0.1:%d/jobs", redis_port);
	redis_start();
	require_eq(atexit(redis_kill), 0);
}

static bool redis_answers(void)
{
	redisContext *const redis = redisConnect("127.0.0.1", redis_port);
	redisReply *const reply = redis->err ? NULL : redisCommand(redis, "PING");
	const bool ready = reply && reply->type == REDIS_REPLY_STATUS;

	freeReplyObject(reply);
	redisFree(redis);
	return ready;
}

void redis_start(void)
{
	char port[16];

	(void)snprintf(port, sizeof(port), "%d", redis_port);
	redis_pid = fork();
	if (!redis_pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		execlp("redis-server", "redis-server", "--bind", "127.0.0.1", "--port", port,
		       "--appendonly", "yes", "--appendfsync", "always", "--save", "", "--logfile",
		       "redis.log", (char *)NULL);
		_exit(127);
	}
	require(redis_pid > 0);
	AWAIT(redis_answers());
}

void redis_kill(void)
{
	if (!redis_pid)
		return;
	kill(redis_pid, SIGKILL);
	waitpid(redis_pid, NULL, 0);
	redis_pid = 0;
}

long long redis_do(const char *format, ...)
{
	redisContext *const redis = redisConnect("127.0.0.1", redis_port);
	va_list args;

	va_start(args, format);
	redisReply *const reply = redisvCommand(redis, format, args);
	va_end(args);
	if (!reply || reply->type == REDIS_REPLY_ERROR)
		fail_at(__FILE__, __LINE__, "%s: %s", format, reply ? reply->str : redis->errstr);

	const long long number = reply->integer;

	freeReplyObject(reply);
	redisFree(redis);
	return number;
}

struct ringpool_spill_options spill_options(enum ringpool_spill_mode mode)
{
	struct ringpool_spill_options options;

	ringpool_spill_options_init(&options);
	options.mode = mode;
	options.retry_ns = RINGPOOL_MS(1);
	return options;
}

struct ringpool_spill *spill_open(struct ringpool *pool, struct ringpool_spill_options options)
{
	struct ringpool_spill *spill;

	if (ringpool_spill_open(&spill, pool, store, &options) != 0)
		fail_at(__FILE__, __LINE__, "open failed: %s", ringpool_spill_last_error());
	require_eq(ringpool_spill_register(spill, "note", note, NULL), 0);
	return spill;
}

struct ringpool_spill *spill_started(struct ringpool *pool, struct ringpool_spill_options options)
{
	struct ringpool_spill *const spill = spill_open(pool, options);

	require_eq(ringpool_spill_start(spill), 0);
	return spill;
}

struct ringpool_spill *held_spill(struct ringpool *pool, enum ringpool_spill_mode mode,
				  ringpool_spill_handler_fn *holder)
{
	struct ringpool_spill *const spill = spill_open(pool, spill_options(mode));

	gate_init(&gate);
	require_eq(ringpool_spill_register(spill, "hold", holder, spill), 0);
	require_eq(ringpool_spill_start(spill), 0);
	require(submit_number(spill, "hold", 0) >= 0);
	AWAIT(gate.arrived == 1);
	return spill;
}

struct ringpool_spill_stats spill_stats(struct ringpool_spill *spill)
{
	struct ringpool_spill_stats stats;

	require_eq(ringpool_spill_get_stats(spill, &stats), 0);
	return stats;
}

void spill_finish(struct ringpool_spill *spill)
{
	require_eq(ringpool_spill_wait_empty(spill, hang_ns()), 0);
	require_eq(spill_stats(spill).backlog, 0);
	require_eq(ringpool_spill_close(spill, 0), 0);
}

void require_no_open(int error, const char *words)
{
	struct ringpool *const pool = pool_default();
	struct ringpool_spill *spill;

	require_eq(ringpool_spill_open(&spill, pool, store, NULL), error);
	require(spill == NULL);
	require_text(ringpool_spill_last_error(), words);
	pool_finish(pool);
}

struct ringpool *narrow_pool(uint32_t queue)
{
	return pool_from(sized_options(RINGPOOL_TASK_CREW, 1, queue));
}

int submit_number(struct ringpool_spill *spill, const char *handler, int number)
{
	return ringpool_spill_submit(spill, handler, &number, sizeof(number));
}

int number_of(const struct ringpool_spill_job *job)
{
	require_eq(job->size, sizeof(int));
	return *(const int *)job->payload;
}

static void count_stored(int result, void *count)
{
	require_eq(result, RINGPOOL_SPILL_STORED);
	count_call(count);
}

void store_numbers(struct ringpool_spill *spill, int first, int count)
{
	atomic_int stored = 0;

	for (int i = first; i < first + count; i++)
		require_eq(ringpool_spill_submit_async(spill, "note", &i, sizeof(i), count_stored,
						       &stored),
			   RINGPOOL_SPILL_PENDING);
	AWAIT(stored == count);
}

int note(const struct ringpool_spill_job *job, void *arg UNUSED)
{
	const int place = noted++;

	require(place < LENGTH(numbers));
	numbers[place] = number_of(job);
	return 0;
}

void require_noted_in_order(int count)
{
	require_eq(noted, count);
	for (int i = 0; i < count; i++)
		require_eq(numbers[i], i);
}

static int compare_numbers(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

void require_noted_once(int count)
{
	qsort(numbers, (size_t)noted, sizeof(*numbers), compare_numbers);
	require_noted_in_order(count);
}

bool dies_in_child(void (*fn)(void))
{
	const pid_t child = fork();
	int status;

	if (!child) {
		fn();
		_exit(0);
	}
	require_eq(waitpid(child, &status, 0), child);
	require(!status || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
	return status;
}
