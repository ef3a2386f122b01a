#include "spill/redis_link.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* For a connect, and for each send and receive. */
static const struct timeval patience = {.tv_sec = 5};

#define TOO_MANY_CLIENTS "ERR max number of clients reached"

/* By the start of an error reply. */
static const struct refusal {
	const char *word;
	int err;
	bool hang_up; /* the host name may lead to a better server by now */
} refusals[] = {
	{"OOM ", -ENOSPC, false},
	{"MISCONF ", -EIO, false},
	{"LOADING ", -EBUSY, false},
	{"BUSY ", -EBUSY, false},
	{"READONLY ", -EROFS, true},
	{"MASTERDOWN ", -EROFS, true},
	{"NOAUTH ", -EACCES, true},
	{"NOPERM ", -EACCES, false},
	{"ERR The user executing the script ", -EACCES, false}, /* NOPERM inside a script, in 7.0 */
	{"ERR ACL failure in script", -EACCES, false},          /* and in later versions */
	{TOO_MANY_CLIENTS, -EBUSY, true},
	{"FOREIGN ", -EPROTO, false},
	{"NEWER ", -EPROTONOSUPPORT, false},
};

static int fail(struct redis_link *link, int err, const char *what, const char *why)
{
	snprintf(link->problem, sizeof(link->problem), "%s: %s", what, why);
	return err;
}

void redis_link_close(struct redis_link *link)
{
	if (!link->reader)
		return;
	redisReaderFree(link->reader);
	link->reader = NULL;
	close(link->fd);
}

static int socket_error(void)
{
	return errno == EAGAIN || errno == EINPROGRESS ? -ETIMEDOUT : -errno;
}

/* Returns a descriptor or -errno. */
static int connect_to(const struct addrinfo *address)
{
	const int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	while (connect(fd, address->ai_addr, address->ai_addrlen)) {
		if (errno != EINTR) {
			const int err = socket_error();

			close(fd);
			return err;
		}
	}
	return fd;
}

static int dial(struct redis_link *link)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
	struct addrinfo *found;
	const int unknown = getaddrinfo(link->url.host, link->url.port, &hints, &found);

	if (unknown)
		return fail(link, -EHOSTUNREACH, "cannot find the host", gai_strerror(unknown));
	link->fd = -EHOSTUNREACH;
	for (const struct addrinfo *next = found; next && link->fd < 0; next = next->ai_next)
		link->fd = connect_to(next);
	freeaddrinfo(found);
	if (link->fd < 0)
		return fail(link, link->fd, "cannot connect", strerror(-link->fd));

	link->reader = redisReaderCreate();
	if (!link->reader) {
		close(link->fd);
		return fail(link, -ENOMEM, "cannot connect", strerror(ENOMEM));
	}
	return 0;
}

static int send_all(int fd, const char *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t sent = send(fd, bytes + done, size - done, MSG_NOSIGNAL);

		if (sent >= 0)
			done += (size_t)sent;
		else if (errno != EINTR)
			return socket_error();
	}
	return 0;
}

static int receive(struct redis_link *link, redisReply **reply)
{
	char bytes[16 * 1024];
	void *parsed = NULL;

	while (!parsed) {
		const ssize_t size = recv(link->fd, bytes, sizeof(bytes), 0);

		if (size < 0 && errno == EINTR)
			continue;
		if (size <= 0)
			return size ? socket_error() : -ECONNRESET;
		if (redisReaderFeed(link->reader, bytes, (size_t)size) != REDIS_OK ||
		    redisReaderGetReply(link->reader, &parsed) != REDIS_OK)
			return link->reader->err == REDIS_ERR_OOM ? -ENOMEM : -EPROTO;
	}
	*reply = parsed;
	return 0;
}

/* A failure hangs up, so that a late reply is never taken for that of the next command. */
static int exchange(struct redis_link *link, int count, const char **words, const size_t *sizes,
		    redisReply **reply)
{
	char *command;
	const long long size = redisFormatCommandArgv(&command, count, words, sizes);
	int err = -ENOMEM;

	*reply = NULL;
	if (size >= 0) {
		err = send_all(link->fd, command, (size_t)size);
		redisFreeCommand(command);
	}
	if (!err)
		err = receive(link, reply);
	if (*reply)
		return 0;
	assert(err < 0);
	redis_link_close(link);
	return fail(link, err, "no answer", strerror(-err));
}

/* Turns an error reply into a failure, and frees it. */
static int refused(struct redis_link *link, redisReply *reply)
{
	int err = -EIO;

	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
		if (strncmp(reply->str, refusals[i].word, strlen(refusals[i].word)) != 0)
			continue;
		err = refusals[i].err;
		if (refusals[i].hang_up)
			redis_link_close(link);
	}
	for (size_t i = 0; i < reply->len; i++)
		if (reply->str[i] < ' ' || reply->str[i] > '~')
			reply->str[i] = '?';
	fail(link, err, "the server says", reply->str);
	freeReplyObject(reply);
	return err;
}

static int log_in(struct redis_link *link)
{
	const struct redis_url *url = &link->url;
	const char *words[] = {"AUTH", *url->user ? url->user : "default", url->password};
	redisReply *reply;
	int err = exchange(link, ARRAY_SIZE(words), words, NULL, &reply);

	if (err)
		return err;
	/* Not in the server's words: one that does not know a command quotes its arguments. */
	if (reply->type == REDIS_REPLY_ERROR && strcmp(reply->str, TOO_MANY_CLIENTS) == 0)
		return refused(link, reply);
	if (reply->type == REDIS_REPLY_ERROR)
		err = fail(link, -EACCES, "cannot log in", "the user or password was not accepted");
	freeReplyObject(reply);
	return err;
}

/* Even the default database needs a short command first: a server that wants a password answers a
 * long one with a protocol error, and hangs up. */
static int select_database(struct redis_link *link)
{
	const bool named = *link->url.database;
	const char *words[] = {named ? "SELECT" : "PING", link->url.database};
	redisReply *reply;
	const int err = exchange(link, 1 + named, words, NULL, &reply);

	if (err)
		return err;
	if (reply->type == REDIS_REPLY_ERROR)
		return refused(link, reply);
	freeReplyObject(reply);
	return 0;
}

static int reconnect(struct redis_link *link)
{
	redis_link_close(link);

	int err = dial(link);
	if (!err && (*link->url.user || *link->url.password))
		err = log_in(link);
	if (!err)
		err = select_database(link);
	if (err)
		redis_link_close(link);
	return err;
}

/* Between calls a server has nothing to say, unless it has hung up. */
static bool is_connected(const struct redis_link *link)
{
	char byte;

	return link->reader && recv(link->fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 &&
	       errno == EAGAIN;
}

int redis_link_call(struct redis_link *link, int count, const char **words, const size_t *sizes,
		    redisReply **reply)
{
	int err = is_connected(link) ? 0 : reconnect(link);

	if (!err)
		err = exchange(link, count, words, sizes, reply);
	if (!err && (*reply)->type == REDIS_REPLY_ERROR)
		err = refused(link, *reply);
	return err;
}
