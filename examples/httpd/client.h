/* A connection: requests one after another, and then a close that loses no reply. */
#ifndef HTTPD_CLIENT_H
#define HTTPD_CLIENT_H

#include "server.h"

enum client_state {
	CLIENT_READING,
	CLIENT_REPLYING,  /* its stream is paused */
	CLIENT_FINISHED,  /* it lingers once its stream has ended */
	CLIENT_LINGERING, /* its input is read and dropped */
	CLIENT_CLOSING,   /* it is closed once its stream has ended */
};

/* All that an idle connection costs. Only its home touches it. */
struct client {
	struct connection connection; /* its job is the receive stream */
	enum client_state state;
	bool receiving;            /* the stream is live */
	double deadline;           /* for the request that has begun, or for lingering; 0: none */
	struct exchange *exchange; /* NULL between requests */

	/* input that arrived behind the request being answered */
	char *backlog;
	size_t backlog_start, backlog_end;
};

void client_arrived(struct connection *connection);

#endif
