/**
 * Streams: one job, many results.
 *
 * A stream is a request that the library keeps armed. Its items go, in order, to a
 * callback at the job's home; then it completes exactly once, like any job. Its `timeout_ns` limits
 * the silence between items, and does not run while it is paused. It cannot have an inbox.
 *
 * Nothing is lost: a stream that is cancelled or expires first delivers what it has already taken
 * from the kernel, even if it is paused.
 */
#ifndef RINGPOOL_STREAM_H
#define RINGPOOL_STREAM_H

#include <ringpool/base.h>

#include <sys/socket.h>

/** The most bytes in one item of a receive stream. */
#define RINGPOOL_BUFFER_SIZE 16384

/**
 * The most that a paused stream has taken from the kernel and not yet delivered. The rest stays in
 * the listener's backlog or the socket's buffer. From a socket of messages it is one message.
 */
#define RINGPOOL_MAX_HELD_CONNECTIONS 8
#define RINGPOOL_MAX_HELD_BYTES 65536

/** One message. It and what it points to last until the callback returns. */
struct ringpool_datagram {
	void *bytes;
	size_t len; /* may be 0 */
	const struct sockaddr *from;
	socklen_t from_len; /* 0 if the sender has no address */
	uint32_t flags;     /* MSG_TRUNC if it was cut at 64 KiB, which UDP never reaches */
};

/** Takes a connection, which it must close; or -errno, for a failure that the stream outlives. */
typedef void ringpool_accept_fn(struct ringpool_job *job, int fd);

/** Takes `len` bytes, at least one. They last until it returns, unless it keeps the buffer. */
typedef void ringpool_recv_fn(struct ringpool_job *job, void *buffer, size_t len);

/** Takes one message. */
typedef void ringpool_datagram_fn(struct ringpool_job *job,
				  const struct ringpool_datagram *datagram);

/**
 * Accepts connections until it is cancelled or the listener fails.
 *
 * When descriptors or memory run out, `on_accept` gets the error, and the stream tries again after
 * 50 ms. Clients wait in the backlog meanwhile.
 */
RINGPOOL_API void ringpool_prep_accept_stream(struct ringpool_job *job, int fd, int flags,
					      ringpool_accept_fn *on_accept);

/**
 * Receives from a connected socket until end of file (result 0) or an error.
 *
 * The bytes arrive in buffers that the home shares among its streams, so an idle connection holds
 * none. `transferred` counts them.
 *
 * On a datagram or seqpacket socket each item is one message. Empty ones are skipped, and one of
 * more than RINGPOOL_BUFFER_SIZE is dropped and ends the stream with -EMSGSIZE. A datagram stream
 * takes both.
 */
RINGPOOL_API void ringpool_prep_recv_stream(struct ringpool_job *job, int fd,
					    ringpool_recv_fn *on_recv);

/**
 * Receives whole messages, with their senders, from a datagram socket, connected or not, or from a
 * seqpacket one. An idle socket holds no buffer. `transferred` counts the bytes.
 *
 * It ends with 0 once the socket is shut down for reading, or with the socket's error, such as
 * -ECONNREFUSED if it is connected and nobody listens. A stream socket gives -EPROTOTYPE.
 */
RINGPOOL_API void ringpool_prep_datagram_stream(struct ringpool_job *job, int fd,
						ringpool_datagram_fn *on_datagram);

/**
 * Holds back a stream's items, and its end of file, so that the peer is slowed down. Call it from a
 * callback at the stream's home. It is cheap enough to use around every item.
 *
 * Returns 0, -ENOENT if the job is not live, or -EINVAL if it is not a stream of the calling home.
 */
RINGPOOL_API int ringpool_stream_pause(struct ringpool_job *stream);

/** Lets a paused stream go on, once this callback has returned. Returns as the pause does. */
RINGPOOL_API int ringpool_stream_resume(struct ringpool_job *stream);

/**
 * Changes a live stream's `timeout_ns`, as when a client logs in or subscribes, and counts the
 * silence from now. 0 is no limit. Call it from a callback at the stream's home.
 *
 * Returns as ringpool_stream_pause().
 */
RINGPOOL_API int ringpool_stream_set_timeout(struct ringpool_job *stream, uint64_t timeout_ns);

/**
 * Says whether a connection has a request under way, so that its reply can take as long as it
 * needs.
 *
 * While its stream is busy, silence is not counted, and ringpool_shutdown() leaves it alone despite
 * RINGPOOL_CANCEL_ON_SHUTDOWN. Once it is not, silence counts afresh, and a shutdown's cancel comes
 * when the calling callback has returned, unless that makes it busy again. Items still arrive, and
 * end of file, a cancel, a close or ringpool_shutdown_now() still end it.
 *
 * So a client that keeps sending requests can hold off a shutdown. Pause the stream during a reply,
 * and give ringpool_destroy() a grace period.
 *
 * Call it from a callback at the stream's home. Returns as ringpool_stream_pause().
 */
RINGPOOL_API int ringpool_stream_set_busy(struct ringpool_job *stream, bool busy);

/**
 * Keeps the buffer of the item being delivered, for instance to send from it. The home replaces it,
 * so other streams never run short.
 *
 * Returns 0, or -EINVAL if this is not that buffer.
 */
RINGPOOL_API int ringpool_buffer_keep(void *buffer);

/** Frees a kept buffer. It may outlive its pool. */
RINGPOOL_API void ringpool_buffer_release(void *buffer);

#endif
