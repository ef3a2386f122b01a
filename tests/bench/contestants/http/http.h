/*
 * Servers that give every HTTP request the same reply. They differ only in how they wait.
 *
 * Each prints `listening on 127.0.0.1:PORT` and serves until it is killed. The driver measures it
 * from outside, as it does the real servers.
 */
#ifndef BENCH_HTTP_H
#define BENCH_HTTP_H

#include <stdbool.h>
#include <stddef.h>

#define REPLY "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 5\r\n\r\npong\n"
#define REPLY_SIZE (sizeof(REPLY) - 1)
#define LAST_REPLY "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 5\r\n\r\npong\n"
#define RECEIVE_SIZE 4096

/* How much of the blank line that ends a request has arrived. Starts as zero. */
struct parser {
	unsigned matched;
};

/* Returns how many requests end in these bytes. */
unsigned count_requests(struct parser *parser, const char *bytes, size_t len);

/* `flags` are those of socket(2). Connections inherit TCP_NODELAY. */
int open_listener(int flags);

/* Returns zeroed memory, for free(). */
void *new_connection(size_t size);

/* Calls recv(2) once. Returns how many requests that completed, or -1 if the peer has gone. */
int receive_requests(int fd, struct parser *parser);

/* Returns false if the peer has gone, or has let its replies pile up. */
bool send_replies(int fd, int count);

void serve_ringpool(void);
void serve_ring(void);
void serve_epoll(void);
void serve_epoll_pool(void);
void serve_threads(void);

/* Not a contestant, but a backend for proxies: it gives LAST_REPLY, and closes the connection. */
void serve_epoll_once(void);

#endif
