/* Bytes through pipes and sockets. Each end has one job at a time and counts what its jobs say that
 * they moved, so a byte that is lost, repeated or unreported breaks the pattern. */
#include "stress.h"

#include <fcntl.h>
#include <sys/socket.h>

#define LARGEST 100000

struct end {
	int fd;
	bool socket;
	atomic_bool taken;
	uint64_t moved; /* taken */
};

static struct channel {
	struct end in, out;
} channels[6];

void channels_open(void)
{
	for (int i = 0; i < LENGTH(channels); i++) {
		const struct pair pair = i % 3 == 0   ? pipe_pair()
					 : i % 3 == 1 ? socket_pair()
						      : tcp_pair();

		channels[i].in = (struct end){.fd = pair.near, .socket = i % 3};
		channels[i].out = (struct end){.fd = pair.far, .socket = i % 3};
		if (one_in(2)) {
			require_eq(fcntl(pair.near, F_SETFL, O_NONBLOCK), 0);
			require_eq(fcntl(pair.far, F_SETFL, O_NONBLOCK), 0);
		}
	}
}

static bool take(struct end *end)
{
	return !peek(end->taken) && !atomic_exchange(&end->taken, true);
}

/* Reads without the pool, once something comes within `timeout_ms`. False at the end. */
static bool sip(struct end *end, int timeout_ms)
{
	static char bytes[LARGEST];

	if (poll(&(struct pollfd){.fd = end->fd, .events = POLLIN}, 1, timeout_ms) != 1)
		return true;

	const ssize_t got = read(end->fd, bytes, sizeof(bytes));

	require(got >= 0);
	pattern_check(bytes, (size_t)got, end->moved);
	end->moved += (uint64_t)got;
	return got;
}

/* A zero-copy send ends only when its bytes have been read. */
void channels_sip(void)
{
	for (int i = 0; i < LENGTH(channels); i++) {
		if (take(&channels[i].in)) {
			sip(&channels[i].in, 0);
			channels[i].in.taken = false;
		}
	}
}

void channels_close(void)
{
	for (int i = 0; i < LENGTH(channels); i++) {
		struct channel *channel = &channels[i];

		require(take(&channel->in) && take(&channel->out));
		close(channel->out.fd);
		AWAIT(!sip(&channel->in, 1));
		require_eq(channel->in.moved, channel->out.moved);
		close(channel->in.fd);
	}
}

static void transfer_landed(struct parcel *parcel)
{
	const struct ringpool_job *job = &parcel->job;
	struct end *end = parcel->subject;

	require(job->transferred <= parcel->buffer->size);
	if (job->outcome == RINGPOOL_RAN) {
		require_eq(job->result, job->transferred);
		require(job->result > 0);
		if (job->flags & RINGPOOL_WAITALL)
			require_eq(job->result, parcel->buffer->size);
	}
	pattern_check(parcel->buffer->bytes, job->transferred, end->moved);
	end->moved += job->transferred;
	end->taken = false;
}

/* Has a buffer, and a vector that cuts it in three. */
static struct parcel *transfer_parcel(struct lineage lineage, struct end *end)
{
	struct parcel *parcel = parcel_new(lineage, transfer_landed);
	const uint32_t size = up_to(LARGEST), first = below(size), second = below(size - first);

	parcel->subject = end;
	parcel->buffer = block_new(size);
	parcel->iov[0] = (struct iovec){parcel->buffer->bytes, first};
	parcel->iov[1] = (struct iovec){parcel->buffer->bytes + first, second};
	parcel->iov[2] =
		(struct iovec){parcel->buffer->bytes + first + second, size - first - second};
	parcel->message =
		(struct msghdr){.msg_iov = parcel->iov, .msg_iovlen = LENGTH(parcel->iov)};
	parcel->job.flags = ONE_OF(0, RINGPOOL_WAITALL) | (one_in(16) ? RINGPOOL_OFFLOAD : 0);
	return parcel;
}

void send_bytes(struct lineage lineage)
{
	struct end *end = &channels[below(LENGTH(channels))].out;

	if (!take(end))
		return;

	struct parcel *parcel = transfer_parcel(lineage, end);
	struct ringpool_job *job = &parcel->job;
	const struct block *buffer = parcel->buffer;
	const uint32_t kind = below(end->socket ? 5 : 2);

	pattern_fill(buffer->bytes, buffer->size, end->moved);
	if (kind == 0)
		ringpool_prep_write(job, end->fd, buffer->bytes, buffer->size, -1);
	else if (kind == 1)
		ringpool_prep_writev(job, end->fd, parcel->iov, LENGTH(parcel->iov), -1);
	else if (kind == 2)
		ringpool_prep_send(job, end->fd, buffer->bytes, buffer->size, 0);
	else if (kind == 3)
		ringpool_prep_sendmsg(job, end->fd, &parcel->message, 0);
	else
		ringpool_prep_send_zc(job, end->fd, buffer->bytes, buffer->size, 0);
	launch(parcel, true);
}

void receive_bytes(struct lineage lineage)
{
	struct end *end = &channels[below(LENGTH(channels))].in;

	if (!take(end))
		return;

	struct parcel *parcel = transfer_parcel(lineage, end);
	struct ringpool_job *job = &parcel->job;
	const struct block *buffer = parcel->buffer;
	const uint32_t kind = below(end->socket ? 4 : 2);

	if (kind == 0)
		ringpool_prep_read(job, end->fd, buffer->bytes, buffer->size, -1);
	else if (kind == 1)
		ringpool_prep_readv(job, end->fd, parcel->iov, LENGTH(parcel->iov), -1);
	else if (kind == 2)
		ringpool_prep_recv(job, end->fd, buffer->bytes, buffer->size, 0);
	else
		ringpool_prep_recvmsg(job, end->fd, &parcel->message, 0);
	launch(parcel, true);
}

/* A stream counts its bytes in `offset`. It keeps some buffers, in iov[0], until the next item. */
static void release_kept(struct parcel *parcel)
{
	const struct end *end = parcel->subject;
	struct iovec *kept = &parcel->iov[0];

	pattern_check(kept->iov_base, kept->iov_len, end->moved + parcel->offset - kept->iov_len);
	ringpool_buffer_release(kept->iov_base);
	*kept = (struct iovec){0};
}

static void take_item(struct ringpool_job *job, void *bytes, size_t size)
{
	struct parcel *parcel = (struct parcel *)job;
	const struct end *end = parcel->subject;

	callback_begin(parcel->home);
	require(size && size <= RINGPOOL_BUFFER_SIZE && !peek(parcel->landings));
	release_kept(parcel);
	pattern_check(bytes, size, end->moved + parcel->offset);
	parcel->offset += size;
	if (one_in(4)) {
		require_eq(ringpool_buffer_keep(bytes), 0);
		parcel->iov[0] = (struct iovec){bytes, size};
	}
	if (one_in(4))
		hold_stream(parcel);
	callback_end();
}

static void stream_landed(struct parcel *parcel)
{
	struct end *end = parcel->subject;

	require(parcel->job.outcome != RINGPOOL_RAN);
	require_eq(parcel->job.transferred, parcel->offset);
	release_kept(parcel);
	end->moved += parcel->offset;
	end->taken = false;
}

void stream_bytes(struct lineage lineage)
{
	struct end *end = &channels[below(LENGTH(channels))].in;

	if (!end->socket || !take(end))
		return;

	struct parcel *parcel = parcel_new(lineage, stream_landed);

	parcel->subject = end;
	parcel->streams = true;
	ringpool_prep_recv_stream(&parcel->job, end->fd, take_item);
	launch(parcel, true);
}
