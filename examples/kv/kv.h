/*
 * A key-value server with publish and subscribe, and no locks.
 *
 * Everything belongs to one home: a key to the home that its hash names, a client and its
 * subscriptions to the home it arrived at. Only requests travel.
 */
#ifndef KV_H
#define KV_H

#include "server.h"

#include <stdio.h>
#include <string.h>
#include <sys/queue.h>

#define MAX_LINE 1024            /* bytes, without the line's end */
#define MAX_NAME 128             /* bytes, of a key or a channel */
#define MAX_KEYS 16384           /* at each home */
#define MAX_SUBSCRIPTIONS 16     /* for each client */
#define MAX_BACKLOG (256 * 1024) /* bytes behind a send; more drops the client */

/* Only callbacks at that home touch it. */
struct home {
	void *keys, *channels; /* tsearch() trees */
	unsigned key_count;
};

/* For both trees, whose entries begin with their names. */
static inline int compare_names(const void *a, const void *b)
{
	return strcmp(a, b);
}

struct request;

/* Runs at the home that a request visits. Returns a count, or -errno. */
typedef int visit_fn(struct home *home, struct request *request);

struct request {
	/* fixed while it is away, so any home may read them */
	visit_fn *visit;
	void (*on_return)(struct request *request);
	const char *name, *text;
	uint32_t origin;
	/* the origin's */
	struct message *messages; /* NULL unless it is away */
	uint32_t awaited;
	int result; /* the sum of the visits' */
	/* the key's home's while it is away */
	char value[MAX_LINE];
};

struct output {
	struct ringpool_job send;
	char *sending; /* NULL unless the send is live */
	FILE *backlog; /* what is to be sent next, or NULL */
	char *text;    /* the backlog's memory */
	size_t text_size, waiting;
};

struct subscription {
	struct client *client;
	struct channel *channel;
	LIST_ENTRY(subscription) link;
};

struct client {
	struct connection connection; /* its job is the receive stream */
	struct request request;       /* one at a time, which keeps the answers in order */
	struct output output;
	struct subscription subscriptions[MAX_SUBSCRIPTIONS];
	unsigned subscription_count;
	bool stream_ended, dropped;
	char *input;       /* received, or NULL */
	size_t start, end; /* of the input that is still to be run */
	size_t length;     /* of the line so far, which may be more than it holds */
	char line[MAX_LINE + sizeof("\r")];
};

/* home.c: messages between homes */
void homes_create(void);
void homes_destroy(void);
struct home *this_home(void);
int request_to_key(struct request *request);
int request_to_all(struct request *request);

/* store.c: a home's keys */
visit_fn store_get, store_set, store_delete;

/* channel.c: a home's subscribers */
int channel_subscribe(struct client *client, const char *name);
void channel_leave_all(struct client *client);
visit_fn channel_publish;

/* command.c: the protocol */
void command_run(struct client *client, char *line);

/* output.c: bytes to a client */
__attribute__((format(printf, 2, 3))) void output_line(struct client *client, const char *format,
						       ...);
void output_flush(struct client *client);
void output_drop(struct client *client);

/* client.c: a connection's life */
void client_arrive(struct connection *connection);
void client_go_on(struct client *client);

#endif
