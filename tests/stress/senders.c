/* IO with keys. Any number of threads send on one socket at once, with nothing but a key to keep
 * their bytes apart. The callbacks write down what each job says that it sent, and in the end the
 * peer must have read exactly that. */
#include "stress.h"

#include <sys/socket.h>

#define LARGEST 20000
#define CAPACITY (1 << 19) /* all that a wire carries in a round */

static struct wire {
	struct pair ends;
	uint32_t home;
	uint64_t key;
	_Atomic uint64_t reserved;

	/* Not atomic: only the home's callbacks touch these. */
	struct ticket_book senders;
	struct ticket last;
	size_t sent;
	char expected[CAPACITY];

	/* Only the round's own thread touches these. */
	size_t received;
	char actual[CAPACITY + 1];
} wires[2];

/* The keys are those of tasks too, and perhaps each other's. Small buffers make sends short. */
void wires_open(void)
{
	for (struct wire *wire = wires; wire < wires + LENGTH(wires); wire++) {
		wire->ends = socket_pair();
		wire->home = 1 + below(trial.homes);
		wire->key = key_of_rank(1 + below(2));
		require_eq(setsockopt(wire->ends.near, SOL_SOCKET, SO_SNDBUF,
				      &(int){(int)ONE_OF(1, LARGEST)}, sizeof(int)),
			   0);
	}
}

void wires_sip(void)
{
	for (struct wire *wire = wires; wire < wires + LENGTH(wires); wire++) {
		ssize_t got;

		while ((got = recv(wire->ends.far, wire->actual + wire->received,
				   sizeof(wire->actual) - wire->received, MSG_DONTWAIT)) > 0)
			wire->received += (size_t)got;
	}
}

void wires_close(void)
{
	wires_sip();
	for (struct wire *wire = wires; wire < wires + LENGTH(wires); wire++) {
		require_eq(wire->received, wire->sent);
		require(memcmp(wire->actual, wire->expected, wire->sent) == 0);
		close(wire->ends.near);
		close(wire->ends.far);
	}
}

static struct parcel *send_parcel(struct lineage lineage, void (*landed)(struct parcel *), int fd,
				  uint32_t size)
{
	struct parcel *parcel = parcel_new(lineage, landed);
	char *bytes = (parcel->buffer = block_new(size))->bytes;
	const uint32_t cut = below(size), kind = below(3);

	pattern_fill(bytes, size, below(UINT32_MAX));
	parcel->iov[0] = (struct iovec){bytes, cut};
	parcel->iov[1] = (struct iovec){bytes + cut, size - cut};
	parcel->job.flags = RINGPOOL_WAITALL | (one_in(16) ? RINGPOOL_OFFLOAD : 0);
	if (kind == 0)
		ringpool_prep_send(&parcel->job, fd, bytes, size, 0);
	else if (kind == 1)
		ringpool_prep_write(&parcel->job, fd, bytes, size, -1);
	else
		ringpool_prep_writev(&parcel->job, fd, parcel->iov, 2, -1);
	return parcel;
}

/* `offset` is its position in its sequence. */
static void send_landed(struct parcel *parcel)
{
	const struct ringpool_job *job = &parcel->job;
	const struct ticket ticket = parcel->key.ticket;
	struct wire *wire = parcel->subject;

	if (job->outcome == RINGPOOL_RAN)
		require_eq(job->result, parcel->buffer->size);
	if (!job->transferred)
		return;
	require(job->transferred <= parcel->buffer->size);
	ticket_check(&wire->senders, ticket);
	if (parcel->offset) {
		require(wire->last.thread == ticket.thread &&
			wire->last.number == ticket.number - 1);
		witness(KEYED_SEQUENCES);
	}
	wire->last = ticket;
	memcpy(wire->expected + wire->sent, parcel->buffer->bytes, job->transferred);
	wire->sent += job->transferred;
	witness(KEYED_SENDS);
}

/* NULL once the wire has carried enough. */
static struct parcel *wire_parcel(struct lineage lineage, struct wire *wire)
{
	const uint32_t size = up_to(LARGEST);

	if (add(wire->reserved, size) + size > CAPACITY)
		return NULL;

	struct parcel *parcel = send_parcel(lineage, send_landed, wire->ends.near, size);

	parcel->subject = wire;
	parcel->job.key = wire->key;
	parcel->key.ticket = ticket_take();
	return parcel;
}

/* A sequence has a home only as a follow-up, so a message to that home submits it. */
static void send_sequence(struct parcel *message)
{
	struct wire *wire = message->subject;
	struct parcel *parcels[4];
	const unsigned wanted = 1 + below(LENGTH(parcels));
	unsigned count = 0;

	if (!message->job.outcome || ringpool_home() != wire->home)
		return;
	for (; count < wanted && (parcels[count] = wire_parcel((struct lineage){0}, wire));
	     count++) {
		parcels[count]->offset = count;
		parcels[count]->doomed = true;
	}
	if (count)
		launch_sequence(parcels, count);
}

void send_with_key(struct lineage lineage)
{
	struct wire *wire = &wires[below(LENGTH(wires))];

	if (one_in(4)) {
		struct parcel *message = parcel_new(lineage, send_sequence);

		message->subject = wire;
		ringpool_prep_nop(&message->job);
		launch_at(message, wire->home);
		return;
	}
	lineage.fuel /= 2;
	for (uint32_t count = up_to(4); count; count--) {
		struct parcel *parcel = wire_parcel(lineage, wire);

		if (parcel)
			launch_with_hazards_at(parcel,
					       ringpool_home() == wire->home ? 0 : wire->home);
	}
}

/* ---- A last few sends, and a close that must not cancel them ---- */

#define LAST_SENDS 4
#define LAST_SIZE 1000 /* so that all fit into the socket unread */

/* Not atomic: a send lands at the close's home, or is refused before the close is submitted. */
struct farewell {
	int peer;
	struct last_send {
		bool landed;
		size_t size;
		char bytes[LAST_SIZE];
	} sends[LAST_SENDS];
	unsigned count;
};

static void last_send_landed(struct parcel *parcel)
{
	struct last_send *send = parcel->subject;

	if (parcel->job.outcome == RINGPOOL_RAN)
		require_eq(parcel->job.result, parcel->buffer->size);
	send->landed = true;
	send->size = parcel->job.transferred;
	memcpy(send->bytes, parcel->buffer->bytes, send->size);
}

static void farewell_landed(struct parcel *parcel)
{
	const struct farewell *farewell = parcel->subject;
	char bytes[LAST_SIZE];

	require_eq(parcel->job.outcome, RINGPOOL_RAN);
	require_eq(parcel->job.result, 0);
	for (unsigned i = 0; i < farewell->count; i++) {
		const struct last_send *send = &farewell->sends[i];

		require(send->landed);
		if (send->size) {
			require_eq(recv(farewell->peer, bytes, send->size, MSG_DONTWAIT),
				   send->size);
			require(memcmp(bytes, send->bytes, send->size) == 0);
		}
	}
	require(recv(farewell->peer, bytes, 1, MSG_DONTWAIT) <= 0);
	require_eq(close(farewell->peer), 0);
	witness(KEYED_CLOSES);
}

static void receive_landed(struct parcel *parcel)
{
	require(parcel->job.outcome != RINGPOOL_RAN);
}

/* It has no key, and only the close ends it. */
static void receive_in_vain(int fd, uint32_t home)
{
	struct parcel *receive = parcel_new((struct lineage){0}, receive_landed);

	receive->doomed = true;
	receive->buffer = block_new(1);
	ringpool_prep_recv(&receive->job, fd, receive->buffer->bytes, 1, 0);
	launch_at(receive, home);
}

static void hold_key(uint64_t key, uint32_t home)
{
	struct parcel *sleep = parcel_new((struct lineage){0}, NULL);

	sleep->job.key = key;
	ringpool_prep_sleep(&sleep->job, up_to(200000));
	launch_with_hazards_at(sleep, home);
}

/* Only from a callback, where the close cannot be refused. */
void close_with_key(struct lineage lineage UNUSED)
{
	if (!ringpool_home())
		return;

	const struct pair pair = socket_pair();
	const uint32_t home = below(trial.homes + 1);
	const uint64_t key = key_of_rank(up_to(1000));
	struct parcel *closer = parcel_new((struct lineage){0}, farewell_landed);

	closer->buffer = block_new(sizeof(struct farewell));

	struct farewell *farewell = (struct farewell *)(void *)closer->buffer->bytes;

	*farewell = (struct farewell){.peer = pair.far, .count = 1 + below(LAST_SENDS)};
	if (one_in(2))
		hold_key(key, home);
	for (unsigned i = 0; i < farewell->count; i++) {
		struct parcel *send = send_parcel((struct lineage){0}, last_send_landed, pair.near,
						  up_to(LAST_SIZE));

		send->subject = &farewell->sends[i];
		send->job.key = key;
		launch_with_hazards_at(send, home);
	}
	if (one_in(2))
		receive_in_vain(pair.near, home);
	closer->subject = farewell;
	closer->job.key = key;
	ringpool_prep_close(&closer->job, pair.near);
	launch_at(closer, home);
}
