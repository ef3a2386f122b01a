/* A connection: requests one after another, and then a close that loses no reply. */
#ifndef HTTPD_CLIENT_H
#define HTTPD_CLIENT_H

#include "server.h"

enum client_state {
	CLIENT_READING,
	CLIENT_REPLYING, /* its stream is paused */
	CLIENT_LEAVING,  /* it is closed once its stream has ended */
};

/* All that an idle connection costs. Only its home touches it. */
struct client {
	struct connection connection; /* its job is the receive stream */
	enum client_state state;
	bool receiving; /* the stream is live */
	bool timing;    /* the exchange's job is a sleep, until the request's deadline */
	void (*close)(struct connection *connection); /* how, once it is leaving */
	struct exchange *exchange;                    /* NULL between requests */

	/* input that arrived behind the request being answered */
	char *backlog;
	size_t backlog_start, backlog_end;
};

void client_arrived(struct connection *connection);

#endif
