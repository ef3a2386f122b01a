#include "http.h"

#include "harness.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

unsigned count_requests(struct parser *parser, const char *bytes, size_t len)
{
	static const char end[] = "\r\n\r\n";
	unsigned requests = 0, matched = parser->matched;

	for (size_t i = 0; i < len; i++) {
		matched = bytes[i] == end[matched] ? matched + 1 : bytes[i] == end[0];
		if (matched == strlen(end)) {
			matched = 0;
			requests++;
		}
	}
	parser->matched = matched;
	return requests;
}

int open_listener(int flags)
{
	struct sockaddr_in address = {.sin_family = AF_INET,
				      .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t size = sizeof(address);
	const int fd = socket(AF_INET, SOCK_STREAM | flags, 0);
	const int on = 1;

	if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
	    bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &size) < 0)
		fail("cannot listen: %s", strerror(errno));
	printf("listening on 127.0.0.1:%u\n", ntohs(address.sin_port));
	fflush(stdout);
	return fd;
}

void *new_connection(size_t size)
{
	void *connection = calloc(1, size);

	if (!connection)
		fail("out of memory");
	return connection;
}

int receive_requests(int fd, struct parser *parser)
{
	char bytes[RECEIVE_SIZE];
	const ssize_t len = recv(fd, bytes, sizeof(bytes), 0);

	if (len > 0)
		return (int)count_requests(parser, bytes, len);
	return len < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : -1;
}

bool send_replies(int fd, int count)
{
	for (int i = 0; i < count; i++) {
		if (send(fd, REPLY, REPLY_SIZE, MSG_NOSIGNAL) != REPLY_SIZE)
			return false;
	}
	return true;
}
