/* A request and its reply. It exists only from the first byte of one to the last of the other. */
#ifndef HTTPD_EXCHANGE_H
#define HTTPD_EXCHANGE_H

#include "beneath.h"
#include "output.h"
#include "request.h"
#include "target.h"

#define MAX_WORK_MS 10000

struct exchange {
	struct output output; /* first, so that its callbacks find the rest */
	struct client *client;
	bool pipelined;  /* more input had arrived behind the request */
	bool keep_alive; /* what the reply says */
	uint32_t work_ms;
	char text[32]; /* a task's reply */
	struct walk walk;
	struct request request;
	struct target target;
};

/* Answers a request that is ready. The output's callback says when that is done. */
void exchange_answer(struct exchange *exchange);

#endif
