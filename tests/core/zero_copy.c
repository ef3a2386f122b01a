/* Zero-copy send: once it completes, however it does, the buffer is the user's again. */
#include "harness.h"

#define SIZE (1 << 20)

static char *original;
static char buffer[SIZE], copy[SIZE];
static struct probe sender;

static void scribble(struct ringpool_job *job, int64_t result)
{
	memset(buffer, 0, sizeof(buffer));
	probe_done(job, result);
}

/* Starts a send that cannot finish until the peer reads. */
static struct ringpool *start(struct pair ends)
{
	struct ringpool *pool = pool_from(homes_options(1));

	original = random_bytes(SIZE);
	memcpy(buffer, original, SIZE);
	require_eq(setsockopt(ends.near, SOL_SOCKET, SO_SNDBUF, &(int){SIZE / 16}, sizeof(int)), 0);
	sender.job.flags = RINGPOOL_WAITALL;
	ringpool_prep_send_zc(&sender.job, ends.near, buffer, SIZE, 0);
	require_eq(ringpool_submit(pool, &sender.job, scribble), 0);
	require_eq(poll(&(struct pollfd){.fd = ends.far, .events = POLLIN}, 1, -1), 1);
	home_barrier(pool, 1);
	require_eq(sender.calls, 0);
	return pool;
}

/* A Unix socket has no zero copy, and gets a plain send. */
TEST_EACH(the_peer_gets_the_original_bytes, tcp, 2)
{
	const struct pair ends = tcp ? tcp_pair() : socket_pair();
	struct ringpool *pool = start(ends);

	read_all(ends.far, copy, SIZE);
	require_probe(&sender, RINGPOOL_RAN, SIZE);
	require_eq(memcmp(copy, original, SIZE), 0);
	pool_finish(pool);
}

TEST_EACH(what_an_interrupted_send_counted_arrives_intact, by_close, 2)
{
	const struct pair ends = tcp_pair();
	struct ringpool *pool = start(ends);
	struct ringpool_job closer = {0};
	struct ringpool_job reader = {.flags = RINGPOOL_WAITALL};

	ringpool_prep_close(&closer, ends.near);
	if (by_close)
		require_eq(ringpool_run(pool, &closer), 0);
	else
		require_eq(ringpool_cancel(&sender.job), 0);
	home_barrier(pool, 1);

	ringpool_prep_recv(&reader, ends.far, copy, SIZE, 0);
	require_eq(ringpool_submit(pool, &reader, NULL), 0);
	require_probe(&sender, RINGPOOL_CANCELLED, -ECANCELED);
	if (!by_close)
		close(ends.near);
	require(sender.job.transferred > 0);
	require_end(&reader, RINGPOOL_RAN, (int64_t)sender.job.transferred);
	require_eq(memcmp(copy, original, sender.job.transferred), 0);
	pool_finish(pool);
}

TEST(a_reset_fails_it_once)
{
	const struct pair ends = tcp_pair();
	struct ringpool *pool = start(ends);

	tcp_reset(ends.far);
	pool_finish(pool);
	require_probe(&sender, RINGPOOL_RAN, -ECONNRESET);
}

TEST_RINGS(a_job_that_failed_can_be_used_again_at_once, pool)
{
	const struct pair ends = tcp_pair();
	const int unconnected = socket(AF_INET, SOCK_STREAM, 0);
	struct ringpool_job job = {0};

	for (char byte = 0; byte < 20; byte++) {
		ringpool_prep_send_zc(&job, -1, buffer, 1, 0);
		require_eq(ringpool_run(pool, &job), -EBADF);
		ringpool_prep_send_zc(&job, unconnected, buffer, 1, 0);
		require_eq(ringpool_run(pool, &job), -EPIPE);
		buffer[0] = byte;
		ringpool_prep_send_zc(&job, ends.near, buffer, 1, 0);
		require_eq(ringpool_run(pool, &job), 1);
	}
	read_all(ends.far, copy, 20);
	for (int i = 0; i < 20; i++)
		require_eq(copy[i], i);
}
