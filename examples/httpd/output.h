/* Sending one reply: a head, then a text or a part of a file. */
#ifndef HTTPD_OUTPUT_H
#define HTTPD_OUTPUT_H

#include "head.h"

#include <ringpool.h>

/* A file, and the two ends of a pipe. */
#define OUTPUT_FILES 3

struct output;

/* A callback, never inside the call that started the output. Unless `sent`, it was cut short. */
typedef void output_done_fn(struct output *output, bool sent);

struct output {
	struct ringpool_job job; /* one step at a time; the owner's until the output starts */
	int socket;
	output_done_fn *done;

	int file;              /* or -1 */
	uint64_t offset, left; /* what is still to be taken from it */
	char *buffer;
	size_t capacity, filled, sent;
	int pipe[2]; /* or -1 */
	size_t piped;
};

void output_init(struct output *output, int socket, output_done_fn *done);

/* Sends a head, and as much of `text` as that announces; with `text` NULL, only the head. */
void output_text(struct output *output, const struct head *head, const char *text);

/* Sends a head and its part, which is not empty, of `file`. It closes the file. */
void output_file(struct output *output, const struct head *head, int file, bool may_splice);

#endif
