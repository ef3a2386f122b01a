/*
 * A small file is read in behind its head, and the two go out in one send. A large one is spliced
 * through a pipe, which copies nothing, but takes a trip to one of the kernel's threads. When there
 * is no pipe to be had, it goes through the buffer piece by piece.
 *
 * Each step on the socket has the idle timeout, so a reader may be slow but may not stop.
 */
#include "output.h"

#include "demo.h"
#include "server.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#define MIN_SPLICE (48 * 1024) /* below this, two copies cost less than the trip */
#define MAX_PIECE (128 * 1024)
#define MAX_PIPE (1024 * 1024) /* what fs.pipe-max-size allows by default */

static void advance(struct output *output);

static size_t at_most(uint64_t size, size_t limit)
{
	return size < limit ? (size_t)size : limit;
}

static void close_pipe(struct output *output)
{
	close(output->pipe[0]);
	close(output->pipe[1]);
	output->pipe[0] = output->pipe[1] = -1;
}

static bool open_pipe(struct output *output)
{
	if (pipe2(output->pipe, O_CLOEXEC | O_NONBLOCK) < 0)
		return false;
	if (fcntl(output->pipe[1], F_SETPIPE_SZ, (int)at_most(output->left, MAX_PIPE)) >= 0 &&
	    fcntl(output->socket, F_SETFL, O_NONBLOCK) == 0)
		return true;
	close_pipe(output);
	return false;
}

/* A file that was only read has nothing to flush, so its close needs no ring. */
static void end(struct output *output, bool sent)
{
	if (output->file >= 0)
		close(output->file);
	if (output->pipe[0] >= 0)
		close_pipe(output);
	free(output->buffer);
	output->done(output, sent);
}

/* Steps */

static void step(struct output *output, uint64_t timeout_ns, ringpool_done_fn *done)
{
	output->job.timeout_ns = timeout_ns;
	must(ringpool_submit(server.pool, &output->job, done), "reply");
}

static void on_sent(struct ringpool_job *job, int64_t result)
{
	struct output *const output = job->data;

	if (result <= 0) {
		end(output, false);
		return;
	}
	output->sent += (size_t)result;
	if (output->sent == output->filled)
		output->sent = output->filled = 0;
	advance(output);
}

/* An early end of file means that it has shrunk, and the head's promise cannot be kept. */
static void on_taken(struct ringpool_job *job, int64_t result)
{
	struct output *const output = job->data;

	if (result <= 0) {
		end(output, false);
		return;
	}
	*(output->pipe[0] >= 0 ? &output->piped : &output->filled) += (size_t)result;
	output->offset += (uint64_t)result;
	output->left -= (uint64_t)result;
	advance(output);
}

static void on_ready(struct ringpool_job *job, int64_t result)
{
	if (result < 0)
		end(job->data, false);
	else
		advance(job->data);
}

static void send_buffer(struct output *output)
{
	ringpool_prep_send(&output->job, output->socket, output->buffer + output->sent,
			   output->filled - output->sent, output->piped ? MSG_MORE : 0);
	step(output, server.idle_timeout_ns, on_sent);
}

static void take_from_file(struct output *output)
{
	const int64_t offset = (int64_t)output->offset;

	if (output->pipe[0] >= 0)
		ringpool_prep_splice(&output->job, output->file, offset, output->pipe[1], -1,
				     at_most(output->left, MAX_PIPE), 0);
	else
		ringpool_prep_read(&output->job, output->file, output->buffer + output->filled,
				   at_most(output->left, output->capacity - output->filled),
				   offset);
	step(output, 0, on_taken);
}

/* From a pipe to a non-blocking socket nothing can block, yet the ring would use a thread for it.
 * Returns whether the pipe is empty; if not, the output waits or has ended. */
static bool drain_pipe(struct output *output)
{
	const ssize_t moved = splice(output->pipe[0], NULL, output->socket, NULL, output->piped,
				     SPLICE_F_NONBLOCK);

	if (moved < 0 && errno != EAGAIN) {
		end(output, false);
		return false;
	}
	output->piped -= moved > 0 ? (size_t)moved : 0;
	if (!output->piped)
		return true;
	ringpool_prep_poll(&output->job, output->socket, POLLOUT);
	step(output, server.idle_timeout_ns, on_ready);
	return false;
}

static void advance(struct output *output)
{
	if (output->filled) {
		send_buffer(output);
		return;
	}
	if (output->piped && !drain_pipe(output))
		return;
	if (output->left)
		take_from_file(output);
	else
		end(output, true);
}

/* Starting */

static void on_no_memory(struct ringpool_job *job, int64_t result)
{
	end(job->data, false);
	(void)result;
}

/* Returns false if the output is going to fail. */
static bool buffer_head(struct output *output, const struct head *head, size_t body_room)
{
	output->capacity = head_room(head) + body_room;
	output->buffer = malloc(output->capacity);
	if (!output->buffer) {
		ringpool_prep_nop(&output->job);
		step(output, 0, on_no_memory);
		return false;
	}
	output->filled = (size_t)(head_write(head, output->buffer) - output->buffer);
	return true;
}

void output_init(struct output *output, int socket, output_done_fn *done)
{
	*output = (struct output){
		.job = {.data = output, .label = "reply"},
		.socket = socket,
		.done = done,
		.file = -1,
		.pipe = {-1, -1},
	};
}

void output_text(struct output *output, const struct head *head, const char *text)
{
	if (!buffer_head(output, head, text ? head->length : 0))
		return;
	if (text) {
		memcpy(output->buffer + output->filled, text, head->length);
		output->filled += head->length;
	}
	send_buffer(output);
}

void output_file(struct output *output, const struct head *head, int file, bool may_splice)
{
	output->file = file;
	output->offset = head->part->offset;
	output->left = head->part->length;

	const bool splices = may_splice && output->left >= MIN_SPLICE && open_pipe(output);

	if (buffer_head(output, head, splices ? 0 : at_most(output->left, MAX_PIECE)))
		take_from_file(output);
}
