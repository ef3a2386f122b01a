/* Datagram streams: whole messages with their senders, pauses, and every way to end. */
#include "faults.h"
#include "harness.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/un.h>

enum {
	LARGEST = 64 << 10,
	LARGEST_UDP = 65507,
	MOST_MESSAGES = 1024
};

enum kind {
	UDP,
	UNIX_DATAGRAM,
	UNIX_SEQPACKET,
	KINDS
};

/* A stream at home 1. Message n is `sizes[n]` bytes from `source + n`. */
static struct ringpool *pool;
static struct probe stream;
static struct pair ends;
static char *source;
static atomic_size_t sizes[MOST_MESSAGES];
static atomic_int received;
static int sent;
static size_t bytes_received;
static struct sockaddr_storage last_sender;
static socklen_t last_sender_size;

static struct pair pair_of(enum kind kind)
{
	return kind == UDP ? udp_pair()
			   : unix_pair(kind == UNIX_DATAGRAM ? SOCK_DGRAM : SOCK_SEQPACKET);
}

static void check_item(struct ringpool_job *job, const struct ringpool_datagram *datagram)
{
	const size_t size = sizes[received];

	require(job == &stream.job && ringpool_in_callback());
	require_eq(ringpool_home(), 1);
	require_eq(datagram->len, size < LARGEST ? size : LARGEST);
	require_eq(datagram->flags, size > LARGEST ? MSG_TRUNC : 0);
	require(!size || memcmp(datagram->bytes, source + received, datagram->len) == 0);
	bytes_received += datagram->len;
	require_eq(job->transferred, bytes_received);
	require(datagram->from_len <= sizeof(last_sender));
	last_sender_size = datagram->from_len;
	if (datagram->from_len)
		memcpy(&last_sender, datagram->from, datagram->from_len);
	received++;
}

static void prepare(struct pair pair, ringpool_datagram_fn *on_datagram)
{
	pool = pool_from(homes_options(1));
	ends = pair;
	source = random_bytes(2 * LARGEST + MOST_MESSAGES);
	ringpool_prep_datagram_stream(&stream.job, ends.near, on_datagram);
}

static void submit(void)
{
	require_eq(ringpool_submit_to(pool, 1, &stream.job, probe_done), 0);
	home_barrier(pool, 1);
}

static void start(struct pair pair, ringpool_datagram_fn *on_datagram)
{
	prepare(pair, on_datagram);
	submit();
}

static void send_to(int fd, size_t size, const void *address, socklen_t address_size)
{
	sizes[sent] = size;
	require_eq(sendto(fd, source + sent, size, 0, address, address_size), size);
	sent++;
}

static void send_message(size_t size)
{
	send_to(ends.far, size, NULL, 0);
}

static void await_all(void)
{
	AWAIT(received == sent || stream.calls);
	require_eq(received, sent);
}

static void finish(enum ringpool_outcome outcome, int64_t result)
{
	require_probe(&stream, outcome, result);
	require_eq(stream.job.transferred, bytes_received);
	pool_finish(pool);
}

static void cancel_and_finish(void)
{
	require_eq(ringpool_cancel(&stream.job), 0);
	finish(RINGPOOL_CANCELLED, -ECANCELED);
}

/* Checks that exactly the messages that were not delivered are still in the socket. */
static void require_rest_in_socket(void)
{
	static char bytes[LARGEST];

	for (int i = received; i < sent; i++) {
		require_eq(recv(ends.near, bytes, sizeof(bytes), MSG_DONTWAIT), sizes[i]);
		require_eq(memcmp(bytes, source + i, sizes[i]), 0);
	}
	require_eq(recv(ends.near, bytes, 1, MSG_DONTWAIT), -1);
}

/* ---- Messages ---- */

TEST_EACH(messages_of_every_size_arrive_whole, i, 2 * KINDS)
{
	const size_t edges[] = {0,
				1,
				0,
				0,
				1472,
				RINGPOOL_BUFFER_SIZE - 1,
				RINGPOOL_BUFFER_SIZE,
				RINGPOOL_BUFFER_SIZE + 1,
				20000,
				2,
				i / 2 == UDP ? LARGEST_UDP : LARGEST,
				0,
				3};
	const struct pair pair = pair_of(i / 2);

	require_eq(fcntl(pair.near, F_SETFL, i % 2 ? O_NONBLOCK : 0), 0);
	start(pair, check_item);
	for (int edge = 0; edge < LENGTH(edges); edge++) {
		send_message(edges[edge]);
		await_all();
	}
	cancel_and_finish();
}

/* UDP drops what its socket has no room for, so bursts are short. */
TEST_EACH(bursts_arrive_in_order_from_before_the_stream_began, kind, KINDS)
{
	uint32_t seed = 1;

	prepare(pair_of(kind), check_item);
	for (int burst = 0; burst < 40; burst++) {
		for (int i = 0; i < 8; i++)
			send_message(next_random(&seed) % (i == 3 ? 40000 : 4));
		if (!burst)
			submit();
		await_all();
	}
	cancel_and_finish();
}

TEST_EACH(a_message_past_64_kib_is_cut_and_marked, seqpacket, 2)
{
	start(pair_of(seqpacket ? UNIX_SEQPACKET : UNIX_DATAGRAM), check_item);
	send_message(LARGEST + 1);
	send_message(1);
	await_all();
	send_message(2 * LARGEST);
	send_message(LARGEST);
	await_all();
	cancel_and_finish();
}

static void check_own_letter(struct ringpool_job *job, const struct ringpool_datagram *datagram)
{
	const char *bytes = datagram->bytes;

	require_eq(datagram->len, 20000);
	require_eq(bytes[0], (char)(intptr_t)job->data);
	require_eq(memcmp(bytes, bytes + 1, datagram->len - 1), 0);
	received++;
}

TEST(streams_of_one_home_do_not_mix_their_messages)
{
	static struct ringpool_job streams[100];
	static char bytes[20000];

	pool = pool_from(homes_options(1));
	for (intptr_t i = 0; i < LENGTH(streams); i++) {
		const struct pair pair = pair_of(i % KINDS);

		memset(bytes, (int)i, sizeof(bytes));
		write_all(pair.far, bytes, sizeof(bytes));
		write_all(pair.far, bytes, sizeof(bytes));
		streams[i].data = (void *)i;
		ringpool_prep_datagram_stream(&streams[i], pair.near, check_own_letter);
	}
	for (int i = 0; i < LENGTH(streams); i++)
		require_eq(ringpool_submit_to(pool, 1, &streams[i], NULL), 0);
	AWAIT(received == 2 * LENGTH(streams));
	ringpool_shutdown_now(pool);
	pool_finish(pool);
}

TEST_EACH(no_message_is_lost_while_memory_is_short, kind, KINDS)
{
	prepare(pair_of(kind), check_item);
	fault_after(FAULT_ALLOCATION, 0, FOR_GOOD, ENOMEM);
	send_message(30000);
	send_message(1);
	require_eq(ringpool_submit_to(pool, 1, &stream.job, probe_done), 0);
	AWAIT(fault_hits(FAULT_ALLOCATION) > 0);
	faults_stop();
	await_all();
	cancel_and_finish();
}

/* ---- Senders ---- */

struct endpoint {
	int fd;
	struct sockaddr_storage address;
	socklen_t size;
};

/* Its descriptor is -1 if the system lacks that family. A Unix socket's name is the kernel's pick,
 * padded to `name_size` unless that is 0. */
static struct endpoint bound_endpoint(int family, size_t name_size)
{
	struct endpoint end = {socket(family, SOCK_DGRAM, 0), {.ss_family = family}, 0};
	socklen_t size = sizeof(end.address);

	if (family == AF_INET) {
		((struct sockaddr_in *)&end.address)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	} else if (family == AF_INET6) {
		((struct sockaddr_in6 *)&end.address)->sin6_addr = in6addr_loopback;
	} else {
		size = sizeof(sa_family_t) + name_size;
		if (name_size)
			(void)snprintf(((struct sockaddr_un *)&end.address)->sun_path + 1,
				       name_size, "ringpool-%d-%d", getpid(), end.fd);
	}
	end.size = sizeof(end.address);
	if (bind(end.fd, (struct sockaddr *)&end.address, size) != 0) {
		require_eq(family, AF_INET6);
		end.fd = -1;
	} else {
		require_eq(getsockname(end.fd, (struct sockaddr *)&end.address, &end.size), 0);
	}
	return end;
}

static void require_sender(const struct endpoint *sender)
{
	require_eq(last_sender_size, sender->size);
	require_eq(memcmp(&last_sender, &sender->address, sender->size), 0);
}

TEST_EACH(each_message_names_its_sender, i, 3)
{
	const int family = (int[]){AF_INET, AF_INET6, AF_UNIX}[i];
	const struct endpoint receiver = bound_endpoint(family, 0);
	const struct endpoint senders[] = {
		bound_endpoint(family, 0),
		bound_endpoint(family, sizeof(((struct sockaddr_un *)NULL)->sun_path)),
		bound_endpoint(family, 30),
	};

	if (receiver.fd < 0)
		return;
	start((struct pair){receiver.fd, -1}, check_item);
	for (int turn = 0; turn < 9; turn++) {
		const struct endpoint *sender = &senders[turn % LENGTH(senders)];

		send_to(sender->fd, (size_t)turn / 3 * 15000, &receiver.address, receiver.size);
		await_all();
		require_sender(sender);
	}
	if (family == AF_UNIX) {
		send_to(socket(AF_UNIX, SOCK_DGRAM, 0), 1, &receiver.address, receiver.size);
		await_all();
		require_eq(last_sender_size, 0); /* It has no name. */
	}
	cancel_and_finish();
}

static void echo(struct ringpool_job *job, const struct ringpool_datagram *datagram)
{
	require_eq(sendto(ends.near, datagram->bytes, datagram->len, MSG_DONTWAIT, datagram->from,
			  datagram->from_len),
		   datagram->len);
	check_item(job, datagram);
}

TEST(a_connected_socket_names_its_peer_too)
{
	char reply[8];

	start(udp_pair(), echo);
	send_message(5);
	await_all();
	require_eq(last_sender_size, sizeof(struct sockaddr_in));
	require_eq(recv(ends.far, reply, sizeof(reply), 0), 5);
	cancel_and_finish();
}

/* ---- Pauses ---- */

static void pause_stream(struct ringpool *same_pool UNUSED)
{
	require_eq(ringpool_stream_pause(&stream.job), 0);
}

static void resume_stream(struct ringpool *same_pool UNUSED)
{
	const int before = received;

	require_eq(ringpool_stream_resume(&stream.job), 0);
	require_eq(received, before);
}

static void take_one_and_pause(struct ringpool_job *job, const struct ringpool_datagram *datagram)
{
	pause_stream(pool);
	check_item(job, datagram);
}

static void send_burst(struct ringpool *same_pool UNUSED)
{
	for (size_t i = 0; i < 8; i++)
		send_message(i % 3 * 9000);
}

TEST_EACH(each_resume_lets_one_through_when_the_callback_pauses, kind, KINDS)
{
	start(pair_of(kind), take_one_and_pause);
	in_callback(pool, 1, send_burst);
	for (int i = 1; i <= sent; i++) {
		AWAIT(received >= i);
		home_barrier(pool, 1);
		require_eq(received, i);
		in_callback(pool, 1, resume_stream);
	}
	cancel_and_finish();
}

TEST(a_message_that_was_held_keeps_its_sender)
{
	const struct endpoint receiver = bound_endpoint(AF_INET, 0);
	const struct endpoint senders[] = {bound_endpoint(AF_INET, 0), bound_endpoint(AF_INET, 0)};

	start((struct pair){receiver.fd, -1}, take_one_and_pause);
	in_callback(pool, 1, pause_stream);
	for (int i = 0; i < LENGTH(senders); i++)
		send_to(senders[i].fd, 20000, &receiver.address, receiver.size);
	home_barrier(pool, 1);
	for (int i = 0; i < LENGTH(senders); i++) {
		in_callback(pool, 1, resume_stream);
		AWAIT(received > i);
		require_sender(&senders[i]);
	}
	cancel_and_finish();
}

enum ending {
	BY_CANCEL,
	BY_CLOSE,
	BY_SHUTDOWN,
	BY_SHUTDOWN_NOW,
	ENDINGS
};

/* An early end delivers what the stream has taken, which shows how much that was. */
TEST_EACH(paused_it_holds_at_most_one_message_and_loses_none, i, 2 * KINDS * ENDINGS)
{
	const enum ending ending = i / 2 / KINDS;
	const bool at_the_first_item = i % 2;
	struct ringpool_job closer = {0};

	stream.job.flags = ending == BY_SHUTDOWN ? RINGPOOL_CANCEL_ON_SHUTDOWN : 0;
	start(pair_of(i / 2 % KINDS), take_one_and_pause);
	if (!at_the_first_item)
		in_callback(pool, 1, pause_stream);
	in_callback(pool, 1, send_burst);
	AWAIT(received >= at_the_first_item);
	home_barrier(pool, 1);
	require_eq(received, at_the_first_item);

	ringpool_prep_close(&closer, ends.near);
	ends.near = dup(ends.near);
	if (ending == BY_CANCEL)
		require_eq(ringpool_cancel(&stream.job), 0);
	else if (ending == BY_CLOSE)
		require_eq(ringpool_run(pool, &closer), 0);
	else if (ending == BY_SHUTDOWN)
		ringpool_shutdown(pool);
	else
		ringpool_shutdown_now(pool);
	finish(RINGPOOL_CANCELLED, -ECANCELED);
	require(received <= at_the_first_item + 1);
	require_rest_in_socket();
}

TEST(a_pause_holds_back_the_end)
{
	start(pair_of(UNIX_SEQPACKET), check_item);
	in_callback(pool, 1, pause_stream);
	close(ends.far);
	home_barrier(pool, 1);
	require_eq(stream.calls, 0);
	in_callback(pool, 1, resume_stream);
	finish(RINGPOOL_RAN, 0);
}

/* ---- Ends ---- */

static void cancel_on_item(struct ringpool_job *job, const struct ringpool_datagram *datagram)
{
	check_item(job, datagram);
	require_eq(ringpool_cancel(job), 0);
}

TEST_EACH(what_a_cancelled_stream_did_not_deliver_stays_in_the_socket, kind, KINDS)
{
	start(pair_of(kind), cancel_on_item);
	in_callback(pool, 1, send_burst);
	finish(RINGPOOL_CANCELLED, -ECANCELED);
	require_rest_in_socket();
}

TEST_EACH(it_can_be_submitted_again, kind, KINDS)
{
	start(pair_of(kind), cancel_on_item);
	send_message(10);
	require_probe(&stream, RINGPOOL_CANCELLED, -ECANCELED);
	stream.calls = 0;
	bytes_received = 0;
	send_message(20);
	submit();
	finish(RINGPOOL_CANCELLED, -ECANCELED);
	require_eq(received, 2);
}

static void send_and_close(struct ringpool *same_pool UNUSED)
{
	send_message(1);
	send_message(0);
	send_message(2);
	close(ends.far);
}

TEST(a_seqpacket_peers_end_comes_after_its_messages)
{
	start(pair_of(UNIX_SEQPACKET), check_item);
	in_callback(pool, 1, send_and_close);
	finish(RINGPOOL_RAN, 0);
	require_eq(received, 3);
}

TEST_EACH(shutting_the_socket_down_ends_it, i, 4 * KINDS)
{
	const struct pair pair = pair_of(i / 4);
	const bool while_it_waits = i & 1;

	require_eq(fcntl(pair.near, F_SETFL, i & 2 ? O_NONBLOCK : 0), 0);
	prepare(pair, check_item);
	send_message(1);
	if (while_it_waits) {
		submit();
		await_all();
	}
	require_eq(shutdown(ends.near, SHUT_RD), 0);
	if (!while_it_waits)
		submit();
	finish(RINGPOOL_RAN, 0);
	require_eq(received, 1);
}

/* The peer keeps its port, so that nobody else gets it, but takes messages only from itself. */
TEST(a_socket_error_is_the_result)
{
	struct sockaddr_in peer;
	socklen_t size = sizeof(peer);

	start(udp_pair(), check_item);
	require_eq(getsockname(ends.far, (struct sockaddr *)&peer, &size), 0);
	require_eq(connect(ends.far, (struct sockaddr *)&peer, size), 0);
	write_all(ends.near, "x", 1);
	finish(RINGPOOL_RAN, -ECONNREFUSED);
	require_eq(received, 0);
}

TEST_EACH(another_kind_of_descriptor_ends_it_untouched, i, 3)
{
	const struct pair pair = i == 0 ? pipe_pair() : i == 1 ? socket_pair() : tcp_pair();

	write_all(pair.far, "x", 1);
	start(pair, check_item);
	finish(RINGPOOL_RAN, i ? -EPROTOTYPE : -ENOTSOCK);
	require_eq(unread_bytes(pair.near), 1);
}

TEST(a_bad_descriptor_ends_it)
{
	start((struct pair){-1, -1}, check_item);
	finish(RINGPOOL_RAN, -EBADF);
}

/* The item's callback takes over half of the timeout, and has the next in the socket by then. */
static void dawdle(struct ringpool_job *job, const struct ringpool_datagram *datagram)
{
	check_item(job, datagram);
	if (received < 3) {
		send_message(0);
		pause_ns(job->timeout_ns * 3 / 5);
	}
}

TEST(the_timeout_limits_the_silence_which_an_empty_message_breaks)
{
	prepare(udp_pair(), dawdle);
	stream.job.timeout_ns = RINGPOOL_MS(100);
	send_message(0);

	const uint64_t began = now_ns();

	submit();
	finish(RINGPOOL_EXPIRED, -ETIMEDOUT);
	require(now_ns() - began >= stream.job.timeout_ns * (5 + 3 * (received - 1)) / 5);
	require_rest_in_socket();
}

static void refuse_to_keep(struct ringpool_job *job, const struct ringpool_datagram *datagram)
{
	require_eq(ringpool_buffer_keep(datagram->bytes), -EINVAL);
	check_item(job, datagram);
}

TEST(its_bytes_cannot_be_kept)
{
	start(udp_pair(), refuse_to_keep);
	send_message(1);
	await_all();
	cancel_and_finish();
}

TEST(it_is_refused_where_any_stream_is)
{
	struct ringpool_job *job = &stream.job;

	prepare(udp_pair(), NULL);
	require_eq(ringpool_submit(pool, job, probe_done), -EINVAL);
	ringpool_prep_datagram_stream(job, ends.near, check_item);
	require_eq(ringpool_submit_sequence(pool, &job, 1, probe_done), -EINVAL);
	require_eq(ringpool_inbox_create(&job->inbox), 0);
	require_eq(ringpool_submit(pool, job, probe_done), -EINVAL);
	require_eq(ringpool_inbox_destroy(job->inbox), 0);
	pool_finish(pool);
}
