/* Datagram streams on Unix sockets, which drop nothing. A message's number fixes its size and its
 * bytes, so one that is lost, repeated or cut shows. */
#include "stress.h"

#define LARGEST 40000

static struct mailslot {
	struct pair ends;
	atomic_bool sending, receiving;
	uint64_t sent;     /* sending */
	uint64_t received; /* receiving */
} slots[2];

static size_t size_of(uint64_t number)
{
	return number * 7919 % (number % 5 ? 3 : LARGEST);
}

static void check_message(struct mailslot *slot, const char *bytes, size_t size)
{
	require_eq(size, size_of(slot->received));
	pattern_check(bytes, size, slot->received++);
}

void datagrams_open(void)
{
	slots[0].ends = unix_pair(SOCK_DGRAM | (one_in(2) ? SOCK_NONBLOCK : 0));
	slots[1].ends = unix_pair(SOCK_SEQPACKET | (one_in(2) ? SOCK_NONBLOCK : 0));
}

void datagrams_close(void)
{
	static char bytes[LARGEST];

	for (struct mailslot *slot = slots; slot < slots + LENGTH(slots); slot++) {
		require(!slot->sending && !slot->receiving);
		for (ssize_t got; (got = recv(slot->ends.near, bytes, LARGEST, MSG_DONTWAIT)) >= 0;)
			check_message(slot, bytes, (size_t)got);
		require_eq(slot->received, slot->sent);
		close(slot->ends.near);
		close(slot->ends.far);
	}
}

static void message_landed(struct parcel *parcel)
{
	struct mailslot *slot = parcel->subject;

	if (parcel->job.outcome == RINGPOOL_RAN)
		require_eq(parcel->job.result, size_of(slot->sent++));
	slot->sending = false;
}

static void send_message(struct lineage lineage, struct mailslot *slot)
{
	struct parcel *parcel = parcel_new(lineage, message_landed);
	const size_t size = size_of(slot->sent);

	parcel->subject = slot;
	parcel->buffer = block_new(size + 1);
	pattern_fill(parcel->buffer->bytes, size, slot->sent);
	ringpool_prep_send(&parcel->job, slot->ends.far, parcel->buffer->bytes, size, 0);
	launch(parcel, true);
}

/* A stream counts its bytes in `offset`. */
static void take_datagram(struct ringpool_job *job, const struct ringpool_datagram *datagram)
{
	struct parcel *parcel = (struct parcel *)job;

	callback_begin(parcel->home);
	require(!datagram->flags && !peek(parcel->landings));
	check_message(parcel->subject, datagram->bytes, datagram->len);
	parcel->offset += datagram->len;
	if (one_in(4))
		hold_stream(parcel);
	callback_end();
}

static void stream_landed(struct parcel *parcel)
{
	struct mailslot *slot = parcel->subject;

	require(parcel->job.outcome != RINGPOOL_RAN);
	require_eq(parcel->job.transferred, parcel->offset);
	slot->receiving = false;
}

static void stream_messages(struct lineage lineage, struct mailslot *slot)
{
	struct parcel *parcel = parcel_new(lineage, stream_landed);

	parcel->subject = slot;
	parcel->streams = true;
	ringpool_prep_datagram_stream(&parcel->job, slot->ends.near, take_datagram);
	launch(parcel, true);
}

static bool take(atomic_bool *taken)
{
	return !peek(*taken) && !atomic_exchange(taken, true);
}

void use_datagrams(struct lineage lineage)
{
	struct mailslot *slot = &slots[below(LENGTH(slots))];

	if (one_in(4) && take(&slot->receiving))
		stream_messages(lineage, slot);
	else if (take(&slot->sending))
		send_message(lineage, slot);
}
