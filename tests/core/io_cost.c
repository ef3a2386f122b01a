/* Promise 11, for IO: ending many waits costs time in proportion to their number.
 *
 * The tests are so large that linear work takes a fraction of a second, and quadratic work runs
 * into the hang limit. */
#include "harness.h"

enum {
	WAITS = SANITIZED ? 4000 : 32000
};

enum ending {
	BY_SHUTDOWN,
	BY_SHUTDOWN_NOW,
	BY_CANCELS,
	BY_CANCELS_FROM_THE_BACK,
	BY_GROUP,
	BY_EXPIRY,
	BY_CLOSES,
	ENDINGS
};

static struct ringpool *pool;
static struct ringpool_job waits[WAITS], closes[WAITS];
static struct ringpool_group *group;
static int sockets[WAITS], socket_count;
static char bytes[WAITS];

static void open_sockets(int wanted)
{
	struct ringpool_options options = homes_options(1);
	const int most = (raise_descriptor_limit() - 100) & ~1;

	options.io.max_inflight = WAITS;
	pool = pool_from(options);
	group = group_new();
	socket_count = wanted < most ? wanted : most;
	for (int i = 0; i < socket_count; i += 2) {
		const struct pair pair = socket_pair();

		sockets[i] = pair.near;
		sockets[i + 1] = pair.far;
	}
}

static void refuse_item(struct ringpool_job *job UNUSED, void *buffer UNUSED, size_t len UNUSED)
{
	require(false);
}

static void prep_any_wait(int i)
{
	const int fd = sockets[i % socket_count];

	if (i % 5 == 0)
		ringpool_prep_poll(&waits[i], fd, POLLIN);
	else if (i % 5 == 1)
		ringpool_prep_read(&waits[i], fd, &bytes[i], 1, -1);
	else if (i % 5 == 2)
		ringpool_prep_recv_stream(&waits[i], fd, refuse_item);
	else
		ringpool_prep_recv(&waits[i], fd, &bytes[i], 1, 0);
}

static void prep_receive(int i)
{
	ringpool_prep_recv(&waits[i], sockets[i % socket_count], &bytes[i], 1, 0);
}

/* Only every `stride`th wait gets what will end it. Those that expire do so all at once. */
static void submit_waits(void (*prep)(int), enum ending ending, int stride)
{
	const uint64_t deadline = now_ns() + RINGPOOL_MS(150);

	for (int i = 0; i < WAITS; i++) {
		const uint64_t now = now_ns();

		if (i % stride == 0 && ending == BY_SHUTDOWN)
			waits[i].flags = RINGPOOL_CANCEL_ON_SHUTDOWN;
		if (i % stride == 0 && ending == BY_GROUP)
			waits[i].group = group;
		if (i % stride == 0 && ending == BY_EXPIRY)
			waits[i].timeout_ns = now < deadline ? deadline - now : 1;
		prep(i);
		require_eq(ringpool_submit_to(pool, 1, &waits[i], NULL), 0);
	}
	home_sleep(pool, RINGPOOL_MS(1));
}

static void end_waits(enum ending ending, int stride)
{
	const uint64_t start = now_ns();

	if (ending == BY_SHUTDOWN)
		ringpool_shutdown(pool);
	if (ending == BY_SHUTDOWN_NOW)
		ringpool_shutdown_now(pool);
	ringpool_group_cancel(group);
	for (int i = 0; i < WAITS; i++) {
		const int victim = ending == BY_CANCELS ? i : WAITS - 1 - i;

		if ((ending == BY_CANCELS || ending == BY_CANCELS_FROM_THE_BACK) &&
		    victim % stride == 0)
			require_eq(ringpool_cancel(&waits[victim]), 0);
	}
	for (int i = 0; i < socket_count && ending == BY_CLOSES; i++) {
		ringpool_prep_close(&closes[i], sockets[i]);
		require_eq(ringpool_submit_to(pool, 1, &closes[i], NULL), 0);
	}
	for (int i = 0; i < WAITS; i += stride) {
		while (ringpool_wait(&waits[i], RINGPOOL_MS(10)) != 0)
			await_again(start, "all have ended", __FILE__, __LINE__);
		require(now_ns() - start < hang_ns());
		require(waits[i].outcome ==
				(ending == BY_EXPIRY ? RINGPOOL_EXPIRED : RINGPOOL_CANCELLED) ||
			/* A close gives the other end of its pair an end of file. */
			(ending == BY_CLOSES && waits[i].outcome == RINGPOOL_RAN));
	}
}

static void finish(void)
{
	pool_finish(pool);
	require_eq(ringpool_group_destroy(group), 0);
}

TEST_EACH(waits_that_are_eight_to_a_socket_end_in_linear_time, ending, ENDINGS)
{
	open_sockets(WAITS / 8);
	submit_waits(ending % 2 ? prep_any_wait : prep_receive, ending, 1);
	end_waits(ending, 1);
	finish();
}

TEST_EACH(waits_that_share_two_sockets_end_in_linear_time, i, 3)
{
	const enum ending ending = (enum ending[]){BY_CANCELS, BY_SHUTDOWN, BY_CLOSES}[i];

	open_sockets(2);
	submit_waits(prep_receive, ending, 1);
	end_waits(ending, 1);
	finish();
}

/* A cancel of everything on a descriptor or a ring must not take the others along. */
TEST_EACH(a_third_of_the_waits_end_and_the_rest_go_on, i, 3)
{
	const enum ending ending = (enum ending[]){BY_SHUTDOWN, BY_GROUP, BY_EXPIRY}[i];

	open_sockets(WAITS / 8);
	submit_waits(prep_receive, ending, 3);
	end_waits(ending, 3);
	for (int wait = 0; wait < WAITS; wait++)
		if (wait % 3)
			write_all(sockets[wait % socket_count ^ 1], "x", 1);
	pool_settle(pool);
	for (int wait = 0; wait < WAITS; wait++)
		if (wait % 3)
			require_end(&waits[wait], RINGPOOL_RAN, 1);
	finish();
}
