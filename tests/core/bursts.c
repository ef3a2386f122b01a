/* More at once than a home's completion queue, its buffer ring or the kernel's threads can take. */
#include "harness.h"

#define COMPLETIONS 6000 /* a home's completion queue holds 2048 */
#define CONNECTIONS 400  /* its buffer ring 256 */
#define MESSAGES 16
#define KERNEL_THREADS (16 + 64) /* per ring: for files, and for the rest */

static struct ringpool_job jobs[COMPLETIONS];
static struct gate stall;

static void stall_in_callback(struct ringpool_job *job UNUSED, int64_t result UNUSED)
{
	gate_pass(&stall);
}

/* Holds home 1 until `stall` opens, so that what happens meanwhile reaches it as one burst. */
static void stall_home(struct ringpool *pool)
{
	static struct ringpool_job job;

	home_barrier(pool, 1);
	gate_init(&stall);
	ringpool_prep_nop(&job);
	require_eq(ringpool_submit_to(pool, 1, &job, stall_in_callback), 0);
	AWAIT(stall.arrived == 1);
}

/* Has the burst begin with more completions than the queue holds. */
static void overflow(struct ringpool *pool)
{
	static struct gate gate;

	gate_init(&gate);
	submit_gated(pool, RINGPOOL_IO_CREW, &gate, jobs, COMPLETIONS);
	AWAIT(crew_stats(pool, RINGPOOL_IO_CREW).queued == 0);
	stall_home(pool);
	gate_open(&gate);
}

TEST(a_worker_still_wakes_after_its_completion_queue_overflowed)
{
	struct ringpool *pool = pool_from(homes_options(1));

	overflow(pool);
	gate_open(&stall);
	for (int i = 0; i < COMPLETIONS; i++)
		require_end(&jobs[i], RINGPOOL_RAN, GATE_PASSED);
	for (int i = 0; i < 20; i++) {
		pool_settle(pool);
		home_barrier(pool, 1);
	}
	pool_finish(pool);
}

static struct connection {
	struct probe stream;
	struct pair ends;
	int next;
} connections[CONNECTIONS];

static void check_message(struct ringpool_job *job, void *buffer, size_t len)
{
	struct connection *connection = job->data;
	const int expected[] = {(int)(connection - connections), connection->next++};

	require_eq(len, sizeof(expected));
	require_eq(memcmp(buffer, expected, len), 0);
}

TEST_EACH(receive_streams_outlast_an_empty_buffer_ring, overflows, 2)
{
	struct ringpool *pool = pool_from(homes_options(1));

	for (struct connection *c = connections; c < connections + CONNECTIONS; c++) {
		int fds[2];

		require_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, fds), 0); /* one item per write */
		c->ends = (struct pair){fds[0], fds[1]};
		c->stream.job.data = c;
		ringpool_prep_recv_stream(&c->stream.job, c->ends.near, check_message);
		require_eq(ringpool_submit_to(pool, 1, &c->stream.job, probe_done), 0);
	}
	if (overflows)
		overflow(pool);
	else
		stall_home(pool);
	for (int i = 0; i < CONNECTIONS; i++) {
		for (int message = 0; message < MESSAGES; message++)
			write_all(connections[i].ends.far, (int[]){i, message}, 2 * sizeof(int));
		close(connections[i].ends.far);
	}
	gate_open(&stall);
	for (int i = 0; i < CONNECTIONS; i++) {
		require_probe(&connections[i].stream, RINGPOOL_RAN, 0);
		require_eq(connections[i].next, MESSAGES);
	}
	pool_finish(pool);
}

static void count_connection(struct ringpool_job *job, int fd)
{
	require_eq(close(fd), 0);
	count_call(job->data);
}

TEST(an_accept_stream_outlasts_an_overflow)
{
	struct ringpool *pool = pool_from(homes_options(1));
	struct sockaddr_in address;
	atomic_int accepted = 0;
	struct ringpool_job stream = {.data = &accepted};

	ringpool_prep_accept_stream(&stream, tcp_listener(&address), 0, count_connection);
	require_eq(ringpool_submit_to(pool, 1, &stream, NULL), 0);
	overflow(pool);
	for (int burst = 1; burst <= 2; burst++) {
		for (int i = 0; i < 50; i++)
			close(tcp_client(&address));
		gate_open(&stall);
		AWAIT(accepted == burst * 50);
	}
	require_eq(ringpool_cancel(&stream), 0);
	require_end(&stream, RINGPOOL_CANCELLED, -ECANCELED);
	pool_finish(pool);
}

TEST_EACH(thousands_of_blocking_operations_share_few_threads, splices, 2)
{
	struct ringpool *pool = pool_from(homes_options(1));
	const struct pair source = pipe_pair();
	const struct pair sink = pipe_pair();
	const int file = scratch_file();
	static char bytes[2000];

	for (int i = 0; i < LENGTH(bytes); i++) {
		if (splices)
			ringpool_prep_splice(&jobs[i], source.near, -1, sink.far, -1, 1, 0);
		else
			ringpool_prep_fsync(&jobs[i], file);
		require_eq(ringpool_submit_to(pool, 1, &jobs[i], NULL), 0);
	}
	home_barrier(pool, 1);
	if (splices)
		require_eq(threads_named("iou-wrk") + threads_named("ringpool-help"), 0);
	else
		AWAIT(threads_named("ringpool-help") > 0);
	for (int i = 0; i < LENGTH(bytes); i += 100) {
		require(threads_named("iou-wrk") <= KERNEL_THREADS);
		require(threads_named("ringpool-help") <= RINGPOOL_MAX_HELPERS);
		write_all(source.far, bytes, 100);
		read_all(sink.near, bytes, splices ? 100 : 0);
	}
	for (int i = 0; i < LENGTH(bytes); i++)
		require_end(&jobs[i], RINGPOOL_RAN, splices);
	require(threads_named("iou-wrk") <= KERNEL_THREADS);
	pool_finish(pool);
}
