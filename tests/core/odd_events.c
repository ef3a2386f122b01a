/* Readiness that is not simply bytes or room: urgent data, notices, errors that another call takes,
 * and events that come only once. */
#include "faults.h"
#include "harness.h"

#include <fcntl.h>
#include <linux/net_tstamp.h>
#include <linux/openat2.h>
#include <sys/stat.h>

static struct ringpool *pool;
static struct pair talking;
static struct ringpool_job job;
static atomic_int streamed;
static char byte;

static void count_bytes(struct ringpool_job *stream UNUSED, void *bytes UNUSED, size_t size)
{
	streamed += (int)size;
}

static void submit_and_settle(struct ringpool_job *any)
{
	if (!pool)
		pool = pool_from(homes_options(1));
	require_eq(ringpool_submit_to(pool, 1, any, NULL), 0);
	home_barrier(pool, 1);
}

static void cancel_and_finish(void)
{
	require_eq(ringpool_cancel(&job), 0);
	require_end(&job, RINGPOOL_CANCELLED, -ECANCELED);
	pool_finish(pool);
}

/* The longest rest between tries is 32 ms, so a job that was still trying would show. */
static bool stays_asleep(void)
{
	const uint64_t enters = fault_calls(FAULT_ENTER);

	pause_ns(RINGPOOL_MS(70));
	return fault_calls(FAULT_ENTER) == enters;
}

/* The home is in these meanwhile, so it learns of it all at once. A receive stops at an urgent
 * byte.
 */
static void send_around_urgent_byte(struct ringpool *same_pool UNUSED)
{
	write_all(talking.far, "ab", 2);
	require_eq(send(talking.far, "!", 1, MSG_OOB), 1);
	write_all(talking.far, "cd", 2);
}

static void send_and_end(struct ringpool *same_pool UNUSED)
{
	write_all(talking.far, "abcd", 4);
	require_eq(shutdown(talking.far, SHUT_WR), 0);
}

TEST_EACH(a_short_receive_does_not_hide_what_came_with_it, ends, 2)
{
	talking = tcp_pair();
	ringpool_prep_recv_stream(&job, talking.near, count_bytes);
	submit_and_settle(&job);
	in_callback(pool, 1, ends ? send_and_end : send_around_urgent_byte);
	AWAIT(streamed == 4);
	if (ends)
		require_end(&job, RINGPOOL_RAN, 0);
	ringpool_shutdown_now(pool);
	pool_finish(pool);
}

static void send_and_take_urgent_byte(struct ringpool *same_pool)
{
	send_around_urgent_byte(same_pool);
	AWAIT(recv(talking.near, &byte, 1, MSG_OOB | MSG_DONTWAIT) == 1);
}

/* Then nothing says why the receive stopped short, as with an end of file under gVisor. */
TEST(a_stream_goes_on_past_an_urgent_byte_that_its_user_has_taken)
{
	talking = tcp_pair();
	ringpool_prep_recv_stream(&job, talking.near, count_bytes);
	submit_and_settle(&job);
	in_callback(pool, 1, send_and_take_urgent_byte);
	AWAIT(streamed == 4);
	cancel_and_finish();
}

TEST(an_urgent_byte_alone_does_not_keep_a_home_awake)
{
	talking = tcp_pair();
	ringpool_prep_recv_stream(&job, talking.near, count_bytes);
	submit_and_settle(&job);
	require_eq(send(talking.far, "!", 1, MSG_OOB), 1);
	AWAIT(stays_asleep());
	write_all(talking.far, "ab", 2);
	AWAIT(streamed == 2);
	cancel_and_finish();
}

TEST_EACH(a_notice_that_nobody_reads_does_not_keep_a_receive_trying, i, 4)
{
	const bool is_stream = i & 1;
	const int stamps = SOF_TIMESTAMPING_TX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE;

	talking = i & 2 ? tcp_pair() : udp_pair();
	require_eq(setsockopt(talking.near, SOL_SOCKET, SO_TIMESTAMPING, &stamps, sizeof(stamps)),
		   0);
	write_all(talking.near, "x", 1);
	AWAIT(poll(&(struct pollfd){.fd = talking.near}, 1, 0) == 1);
	if (is_stream)
		ringpool_prep_recv_stream(&job, talking.near, count_bytes);
	else
		ringpool_prep_recv(&job, talking.near, &byte, 1, 0);
	submit_and_settle(&job);
	for (int sent = 1; sent <= 2; sent++) {
		AWAIT(stays_asleep());
		write_all(talking.far, "y", 1);
		if (is_stream) {
			AWAIT(streamed == sent);
		} else {
			require_end(&job, RINGPOOL_RAN, 1);
			submit_and_settle(&job);
		}
	}
	cancel_and_finish();
}

/* A full backlog drops the first SYN, and the second finds no listener. */
TEST(a_refused_connect_fails_though_a_receive_takes_its_error)
{
	struct sockaddr_in address;
	const int listener = tcp_listener(&address), fd = socket(AF_INET, SOCK_STREAM, 0);
	struct ringpool_job receive = {0};

	require_eq(listen(listener, 0), 0);
	tcp_client(&address);
	AWAIT(poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 0) == 1);
	ringpool_prep_connect(&job, fd, (struct sockaddr *)&address, sizeof(address));
	submit_and_settle(&job);
	ringpool_prep_recv(&receive, fd, &byte, 1, 0);
	submit_and_settle(&receive);
	close(listener);
	pool_finish(pool);
	require(job.result == -ECONNREFUSED || job.result == -ECONNABORTED);
}

TEST(a_poll_gets_an_event_that_is_reported_only_once)
{
	if (unshare(CLONE_NEWUTS) != 0) { /* of its own, so the machine's name stays */
		(void)fputs("left out: it may not make a namespace\n", stderr);
		return;
	}
	ringpool_prep_poll(&job, open("/proc/sys/kernel/hostname", O_RDONLY | O_CLOEXEC), POLLPRI);
	submit_and_settle(&job);
	require_eq(sethostname("test", 4), 0);
	require_end(&job, RINGPOOL_RAN, POLLPRI | POLLERR);
	pool_finish(pool);
}

TEST_RINGS(a_poll_that_could_never_end_is_refused, any_pool)
{
	ringpool_prep_poll(&job, scratch_file(), POLLPRI);
	require_eq(ringpool_run(any_pool, &job), -EINVAL);
}

TEST_RINGS(an_offset_below_minus_one_is_refused_for_a_pipe_too, any_pool)
{
	ringpool_prep_write(&job, pipe_pair().far, "x", 1, -2);
	require_eq(ringpool_run(any_pool, &job), -EINVAL);
}

TEST(a_large_read_of_zeros_is_whole)
{
	const size_t size = 32 << 20;
	char *const bytes = malloc(size);

	ringpool_prep_read(&job, open("/dev/zero", O_RDONLY | O_CLOEXEC), bytes, size, -1);
	pin_process(some_cpus(1));
	submit_and_settle(&job);
	while (ringpool_wait(&job, RINGPOOL_MS(1)) == -ETIMEDOUT)
		; /* each wake-up asks the reader to give way */
	require_end(&job, RINGPOOL_RAN, (int64_t)size);
	free(bytes);
	pool_finish(pool);
}

/* ---- FIFOs ---- */

static int dir_with_fifo(void)
{
	const int dir = scratch_dir();

	require_eq(mkfifoat(dir, "fifo", 0600), 0);
	return dir;
}

TEST(an_open_keeps_a_writer_that_came_just_before_its_cancel)
{
	const int dir = dir_with_fifo();
	int writer;

	job.flags = RINGPOOL_OFFLOAD;
	ringpool_prep_openat(&job, dir, "fifo", O_RDONLY, 0);
	submit_and_settle(&job);
	pause_ns(RINGPOOL_MS(40)); /* by then, epoll's helper looks only now and then */
	AWAIT((writer = openat(dir, "fifo", O_WRONLY | O_NONBLOCK | O_CLOEXEC)) >= 0);
	ringpool_cancel(&job);
	pool_finish(pool);
	require(job.result >= 0);
	write_all(writer, "x", 1);
	read_all((int)job.result, &byte, 1);
}

TEST_EACH(an_openat2_of_a_fifo_does_not_wait_for_good, is_longer, 2)
{
	const struct {
		struct open_how how;
		uint64_t newer;
	} longer = {.how = {.flags = O_RDONLY, .resolve = is_longer ? 0 : RESOLVE_CACHED}};

	ringpool_prep_openat2(&job, dir_with_fifo(), "fifo", &longer.how,
			      is_longer ? sizeof(longer) : sizeof(longer.how));
	submit_and_settle(&job);
	pool_finish(pool);
	require(job.result >= 0);
}
