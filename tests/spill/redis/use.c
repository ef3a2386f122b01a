#include "use.h"

#include <hiredis/hiredis.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

int redis_port;
pid_t redis_pid;
const char *redis_preload;

/* A socket that is bound but does not listen keeps the port from everyone but Redis. */
void use_store(void)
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
	server_start();
	require_eq(atexit(server_kill), 0);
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

void server_start(void)
{
	char port[16];

	(void)snprintf(port, sizeof(port), "%d", redis_port);
	redis_pid = fork();
	if (!redis_pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (redis_preload)
			setenv("LD_PRELOAD", redis_preload, 1);
		execlp("redis-server", "redis-server", "--bind", "127.0.0.1", "--port", port,
		       "--appendonly", "yes", "--appendfsync", "always", "--save", "", "--logfile",
		       "redis.log", (char *)NULL);
		_exit(127);
	}
	require(redis_pid > 0);
	AWAIT(redis_answers());
}

void server_kill(void)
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

long long redis_info(const char *label)
{
	redisContext *const redis = redisConnect("127.0.0.1", redis_port);
	redisReply *const reply = redisCommand(redis, "INFO all");

	require(reply && reply->type == REDIS_REPLY_STRING);

	const char *const found = strstr(reply->str, label);
	const long long number = found ? strtoll(found + strlen(label), NULL, 10) : 0;

	freeReplyObject(reply);
	redisFree(redis);
	return number;
}

void use_own_server(void)
{
	use_store();
}
