#include "spill/stores/redis/link.h"

#include "os/clock.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A transfer that is slower than this, in bytes a second, runs out of time. */
#define SLOWEST_RATE (16 * 1024)

/* What the kernel may take ahead of the network, so that a send is a sign of progress. */
#define MAX_UNSENT (64 * 1024)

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
	{"WRONGTYPE ", -EPROTO, false},
	{"MISSING ", -ENOENT, false},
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

void redis_link_allow(struct redis_link *link, uint64_t patience_ns)
{
	link->patience_ns = patience_ns;
	link->deadline = deadline_after(patience_ns);
}

static void note_progress(struct redis_link *link, size_t bytes)
{
	link->deadline = min_u64(link->deadline + bytes * (SECOND / SLOWEST_RATE),
				 deadline_after(link->patience_ns));
}

static int await(int fd, short events, uint64_t deadline)
{
	for (;;) {
		const struct timespec left = to_timespec(sub_or_zero(deadline, clock_now()));
		const int ready = ppoll(&(struct pollfd){fd, events, 0}, 1, &left, NULL);

		if (ready >= 0)
			return ready ? 0 : -ETIMEDOUT;
		if (errno != EINTR)
			return -errno;
		if (deadline_passed(deadline))
			return -ETIMEDOUT;
	}
}

/* Returns a descriptor or -errno. */
static int connect_to(const struct addrinfo *address, uint64_t deadline)
{
	const int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int refusal = 0;

	if (fd < 0)
		return -errno;
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){MAX_UNSENT}, sizeof(int));

	int err = connect(fd, address->ai_addr, address->ai_addrlen) ? -errno : 0;

	if (err == -EINPROGRESS)
		err = await(fd, POLLOUT, deadline);
	if (!err)
		getsockopt(fd, SOL_SOCKET, SO_ERROR, &refusal, &(socklen_t){sizeof(refusal)});
	if (!err && !refusal)
		return fd;
	close(fd);
	return err ? err : -refusal;
}

static int dial(struct redis_link *link)
{
	const struct url_server *const server = &link->url->server;
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
	struct addrinfo *found;
	const int unknown = getaddrinfo(server->host, server->port, &hints, &found);

	if (unknown)
		return fail(link, -EHOSTUNREACH, "cannot find the host", gai_strerror(unknown));

	/* The resolver has limits of its own. An address that is silent leaves time for the next.
	 */
	redis_link_allow(link, link->patience_ns);
	link->fd = -EHOSTUNREACH;
	for (const struct addrinfo *next = found; next && link->fd < 0; next = next->ai_next) {
		const uint64_t left = sub_or_zero(link->deadline, clock_now());

		link->fd = connect_to(next, link->deadline - (next->ai_next ? left / 2 : 0));
	}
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

static int hang_up(struct redis_link *link, int err)
{
	redis_link_close(link);
	return fail(link, err, "no answer", strerror(-err));
}

static int send_words(struct redis_link *link, int count, const char **words, const size_t *sizes)
{
	char *command;
	const long long size = redisFormatCommandArgv(&command, count, words, sizes);
	int err = 0;

	if (size < 0)
		return hang_up(link, -ENOMEM);
	for (size_t done = 0; done < (size_t)size && !err;) {
		const ssize_t sent =
			send(link->fd, command + done, (size_t)size - done, MSG_NOSIGNAL);

		if (sent < 0) {
			err = errno == EAGAIN ? await(link->fd, POLLOUT, link->deadline) : -errno;
			continue;
		}
		done += (size_t)sent;
		note_progress(link, (size_t)sent);
	}
	redisFreeCommand(command);
	return err ? hang_up(link, err) : 0;
}

/* Any reply, an error too. Without one, `*err` says why. */
static redisReply *next_reply(struct redis_link *link, int *err)
{
	char bytes[16 * 1024];
	void *reply = NULL;

	*err = await(link->fd, POLLIN, link->deadline);
	while (!reply && !*err) {
		const ssize_t size = recv(link->fd, bytes, sizeof(bytes), 0);

		if (size < 0)
			*err = errno == EAGAIN ? await(link->fd, POLLIN, link->deadline) : -errno;
		else if (!size)
			*err = -ECONNRESET;
		else if (redisReaderFeed(link->reader, bytes, (size_t)size) != REDIS_OK ||
			 redisReaderGetReply(link->reader, &reply) != REDIS_OK)
			*err = link->reader->err == REDIS_ERR_OOM ? -ENOMEM : -EPROTO;
		else
			note_progress(link, (size_t)size);
	}
	if (!reply)
		hang_up(link, *err);
	return reply;
}

static bool starts_with(const redisReply *reply, const char *word)
{
	return strncmp(reply->str, word, strlen(word)) == 0;
}

/* Turns an error reply into a failure, and frees it. */
static int refused(struct redis_link *link, redisReply *reply)
{
	int err = -EIO;

	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
		if (!starts_with(reply, refusals[i].word))
			continue;
		err = refusals[i].err;
		if (refusals[i].hang_up)
			redis_link_close(link);
	}
	link->not_run = starts_with(reply, "NOSCRIPT ") || starts_with(reply, "NOPERM ") ||
			starts_with(reply, "ERR unknown command");
	for (size_t i = 0; i < reply->len; i++)
		if (reply->str[i] < ' ' || reply->str[i] > '~')
			reply->str[i] = '?';
	fail(link, err, "the server says", reply->str);
	freeReplyObject(reply);
	return err;
}

int redis_link_receive(struct redis_link *link, redisReply **reply)
{
	int err;

	*reply = next_reply(link, &err);
	if (*reply && (*reply)->type == REDIS_REPLY_ERROR) {
		err = refused(link, *reply);
		*reply = NULL;
	}
	return err;
}

static int log_in(struct redis_link *link)
{
	const struct url_server *const server = &link->url->server;
	const char *words[] = {"AUTH", *server->user ? server->user : "default", server->password};
	int err = send_words(link, ARRAY_SIZE(words), words, NULL);
	redisReply *const reply = err ? NULL : next_reply(link, &err);

	if (!reply)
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
	const bool named = *link->url->database;
	const char *words[] = {named ? "SELECT" : "PING", link->url->database};
	redisReply *reply = NULL;
	int err = send_words(link, 1 + named, words, NULL);

	if (!err)
		err = redis_link_receive(link, &reply);
	freeReplyObject(reply);
	return err;
}

static int reconnect(struct redis_link *link)
{
	redis_link_close(link);

	int err = dial(link);
	if (!err && (*link->url->server.user || *link->url->server.password))
		err = log_in(link);
	if (!err)
		err = select_database(link);
	if (err)
		redis_link_close(link);
	return err;
}

bool redis_link_is_quiet(const struct redis_link *link)
{
	char byte;

	return link->reader && recv(link->fd, &byte, 1, MSG_PEEK) < 0 && errno == EAGAIN;
}

int redis_link_send(struct redis_link *link, int count, const char **words, const size_t *sizes)
{
	/* Between commands a server has nothing to say, unless it has hung up. */
	const int err = redis_link_is_quiet(link) ? 0 : reconnect(link);

	link->not_run = false;
	return err ? err : send_words(link, count, words, sizes);
}
