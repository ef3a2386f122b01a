/*
 * What the servers share: a command line, a listener, a pool, and an orderly stop.
 *
 * A server describes itself in a `struct service`, and calls server_parse() and server_run(). Each
 * connection then arrives at a home, where it stays until server_close().
 *
 * SIGTERM and SIGINT shut the pool down, and server_run() returns when its work has finished. So
 * give RINGPOOL_CANCEL_ON_SHUTDOWN to a connection's stream, expect its submit to be refused, and
 * mark it busy while a request is under way. No IO is refused for lack of room.
 */
#ifndef COMMON_SERVER_H
#define COMMON_SERVER_H

#include <ringpool.h>

/* How many jobs a connection may have in flight. */
#define CONNECTION_JOBS 4

/* The first member of a server's own connection. The rest of that starts as zeros. */
struct connection {
	struct ringpool_job job; /* the server's to use, from the arrival to server_close() */
	int fd;
	double linger_until;
};

/* An option that only one server has. It takes a value, which is left alone if it is not given. */
struct own_option {
	const char *name;
	const char **value;
};

#define MAX_OWN_OPTIONS 4

struct service {
	const char *name;
	const char *summary; /* for --help */
	const char *operand; /* the name of its one operand, if it takes one */
	struct own_option own_options[MAX_OWN_OPTIONS];
	const char *own_help; /* their lines in --help */
	uint16_t default_port;
	unsigned files;         /* that a connection may hold open, beside its socket */
	size_t connection_size; /* of the struct that starts with a `struct connection` */
	void (*on_arrival)(struct connection *connection); /* a callback, at its home */
};

/* Fixed before the first connection arrives. */
struct server {
	const struct service *service;
	const char *operand;
	struct sockaddr_storage address;
	socklen_t address_size;
	uint32_t max_connections;        /* 0: as many as there are descriptors for */
	uint64_t idle_timeout_ns;        /* 0: none */
	struct ringpool_options options; /* may be changed before server_run() */
	struct ringpool *pool;
};

extern struct server server;

/* Fills in `server` from the command line. Exits after --help or a mistake. */
void server_parse(const struct service *service, int argc, char **argv);

/* Prints the complaint and then the text, in quotes, and exits as for any mistake in the usage. */
_Noreturn void server_refuse(const char *complaint, const char *text);

/* These read an option's value, or refuse it. The seconds, up to a day, come back in nanoseconds.
 */
uint32_t server_number(const char *text, uint32_t min, uint32_t max, const char *complaint);
uint64_t server_seconds(const char *text, const char *complaint);

/* Serves until it is told to stop. Returns the exit status. */
int server_run(void);

/*
 * Closes a connection, frees it, and lets the next one in. Call it once, at the connection's home,
 * while its `job` is not live. Other jobs on the socket are cancelled, and call back first.
 */
void server_close(struct connection *connection);

/* Like server_close(), but first lets a peer that may still be sending read the last reply. That
 * takes up to 5 s. No send may be under way. */
void server_linger(struct connection *connection);

/* Lingers if bytes are waiting in either direction, and otherwise closes at once. */
void server_finish(struct connection *connection);

#endif
