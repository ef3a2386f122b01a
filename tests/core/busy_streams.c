/* ringpool_stream_set_busy(), on each kind of stream. */
#include "harness.h"

#define SILENCE RINGPOOL_MS(3)

enum kind {
	RECEIVE,
	ACCEPT,
	DATAGRAM,
	KINDS
};

static struct ringpool *pool;
static struct probe stream;
static enum kind kind;
static struct pair ends;
static struct sockaddr_in address;
static atomic_int items;
static _Atomic(void (*)(struct ringpool *)) at_each_item;

static void count_item(void)
{
	void (*const fn)(struct ringpool *) = at_each_item;

	if (fn)
		fn(pool);
	items++;
}

static void take_bytes(struct ringpool_job *job UNUSED, void *buffer UNUSED, size_t len UNUSED)
{
	count_item();
}

static void take_connection(struct ringpool_job *job UNUSED, int fd)
{
	require_eq(close(fd), 0);
	count_item();
}

static void take_datagram(struct ringpool_job *job UNUSED,
			  const struct ringpool_datagram *datagram UNUSED)
{
	count_item();
}

static void prepare(enum kind chosen, uint64_t timeout_ns, uint32_t flags)
{
	kind = chosen;
	pool = pool_from(homes_options(2));
	stream.job.timeout_ns = timeout_ns;
	stream.job.flags = flags;
	if (kind == RECEIVE) {
		ends = tcp_pair();
		ringpool_prep_recv_stream(&stream.job, ends.near, take_bytes);
	} else if (kind == ACCEPT) {
		ends.near = tcp_listener(&address);
		ringpool_prep_accept_stream(&stream.job, ends.near, 0, take_connection);
	} else {
		ends = udp_pair();
		ringpool_prep_datagram_stream(&stream.job, ends.near, take_datagram);
	}
}

static void send_item(void)
{
	if (kind == ACCEPT)
		close(tcp_client(&address));
	else
		write_all(ends.far, "x", 1);
}

static void deliver_item(void)
{
	const int before = items;

	send_item();
	AWAIT(items > before);
}

static void set_busy(struct ringpool *same_pool UNUSED)
{
	require_eq(ringpool_stream_set_busy(&stream.job, true), 0);
}

/* Whatever follows from it comes only after this callback. */
static void set_idle(struct ringpool *same_pool UNUSED)
{
	require_eq(ringpool_stream_set_busy(&stream.job, false), 0);
	require_eq(stream.calls, 0);
	require_eq(ringpool_stream_set_busy(&stream.job, false), 0);
}

static void submit_stream(struct ringpool *same_pool UNUSED)
{
	require_eq(ringpool_submit(pool, &stream.job, probe_done), 0);
}

static void submit_busy(struct ringpool *same_pool UNUSED)
{
	submit_stream(pool);
	set_busy(pool);
}

static void start_busy(enum kind chosen, uint64_t timeout_ns, uint32_t flags)
{
	prepare(chosen, timeout_ns, flags);
	in_callback(pool, 1, submit_busy);
}

static void require_outlives_silence(void)
{
	home_sleep(pool, 3 * SILENCE);
	require_eq(stream.calls, 0);
}

static void finish(enum ringpool_outcome outcome, int64_t result)
{
	require_probe(&stream, outcome, result);
	pool_finish(pool);
}

/* Lets the stream go with `release`, and checks that it gets a whole timeout from then. */
static void require_expires_after(void (*release)(struct ringpool *))
{
	const uint64_t released = now_ns();

	in_callback(pool, 1, release);
	require_probe(&stream, RINGPOOL_EXPIRED, -ETIMEDOUT);
	require(now_ns() - released >= SILENCE);
}

/* ---- Silence ---- */

TEST_EACH(silence_is_not_counted_while_busy_and_then_counts_afresh, i, KINDS)
{
	start_busy(i, SILENCE, 0);
	require_outlives_silence();
	deliver_item();
	require_outlives_silence();
	require_expires_after(set_idle);
	pool_finish(pool);
}

static void shorten_timeout(struct ringpool *same_pool UNUSED)
{
	require_eq(ringpool_stream_set_timeout(&stream.job, SILENCE), 0);
}

static void shorten_timeout_and_set_busy(struct ringpool *same_pool UNUSED)
{
	shorten_timeout(pool);
	set_busy(pool);
}

TEST_EACH(a_request_stops_a_timer_that_is_running, i, KINDS)
{
	prepare(i, AN_HOUR, 0);
	in_callback(pool, 1, submit_stream);
	at_each_item = shorten_timeout_and_set_busy;
	deliver_item();
	require_outlives_silence();
	require_expires_after(set_idle);
	pool_finish(pool);
}

TEST_EACH(a_timeout_that_is_set_while_busy_waits_too, i, KINDS)
{
	start_busy(i, 0, 0);
	in_callback(pool, 1, shorten_timeout);
	require_outlives_silence();
	require_expires_after(set_idle);
	pool_finish(pool);
}

static void pause_stream(struct ringpool *same_pool UNUSED)
{
	require_eq(ringpool_stream_pause(&stream.job), 0);
}

static void resume_stream(struct ringpool *same_pool UNUSED)
{
	require_eq(ringpool_stream_resume(&stream.job), 0);
}

TEST_EACH(silence_counts_only_when_it_is_neither_busy_nor_paused, i, 2 * KINDS)
{
	start_busy(i / 2, SILENCE, 0);
	in_callback(pool, 1, pause_stream);
	in_callback(pool, 1, i % 2 ? resume_stream : set_idle);
	require_outlives_silence();
	require_expires_after(i % 2 ? set_idle : resume_stream);
	pool_finish(pool);
}

TEST(busy_is_a_state_and_not_a_count)
{
	start_busy(RECEIVE, SILENCE, 0);
	in_callback(pool, 1, set_busy);
	require_expires_after(set_idle);
	pool_finish(pool);
}

TEST_EACH(a_stream_that_is_submitted_again_is_not_busy, i, KINDS)
{
	start_busy(i, SILENCE, 0);
	require_eq(ringpool_cancel(&stream.job), 0);
	require_probe(&stream, RINGPOOL_CANCELLED, -ECANCELED);
	stream.calls = 0;
	require_expires_after(submit_stream);
	pool_finish(pool);
}

/* ---- Shutdown ---- */

/* After a shutdown only a callback can submit, so a chain of sleeps at home 1 runs the errands. */
static _Atomic(void (*)(struct ringpool *)) errand;

static void look_for_errand(struct ringpool_job *job, int64_t result UNUSED)
{
	void (*const fn)(struct ringpool *) = errand;

	if (fn) {
		fn(pool);
		errand = NULL;
	}
	if (!stream.calls)
		ringpool_submit(pool, job, look_for_errand);
}

static void run_errand(void (*fn)(struct ringpool *))
{
	errand = fn;
	AWAIT(!errand);
}

static void require_live(struct ringpool *same_pool UNUSED)
{
	require_eq(stream.calls, 0);
}

/* An idle stream beside it shows when the shutdown has reached the home. */
static void shut_down_beside_it(void)
{
	static struct ringpool_job tick, idle = {.flags = RINGPOOL_CANCEL_ON_SHUTDOWN};

	ringpool_prep_sleep(&tick, RINGPOOL_MS(0.1));
	require_eq(ringpool_submit_to(pool, 1, &tick, look_for_errand), 0);
	ringpool_prep_recv_stream(&idle, socket_pair().near, take_bytes);
	require_eq(ringpool_submit_to(pool, 1, &idle, NULL), 0);
	home_barrier(pool, 1);
	ringpool_shutdown(pool);
	require_end(&idle, RINGPOOL_CANCELLED, -ECANCELED);
	run_errand(require_live);
	run_errand(require_live);
}

TEST_EACH(a_shutdown_cancels_it_only_once_it_is_not_busy, i, 2 * KINDS)
{
	start_busy(i / 2, 0, RINGPOOL_CANCEL_ON_SHUTDOWN);
	shut_down_beside_it();
	deliver_item();
	if (i % 2)
		run_errand(pause_stream);
	require_eq(ringpool_await_termination(pool, 0), -ETIMEDOUT);
	run_errand(set_idle);
	finish(RINGPOOL_CANCELLED, -ECANCELED);
}

TEST_EACH(the_callback_of_its_own_item_can_let_the_shutdown_in, i, KINDS)
{
	at_each_item = set_idle;
	start_busy(i, 0, RINGPOOL_CANCEL_ON_SHUTDOWN);
	shut_down_beside_it();
	deliver_item();
	finish(RINGPOOL_CANCELLED, -ECANCELED);
}

static void go_on_to_the_next_request(struct ringpool *same_pool UNUSED)
{
	set_idle(pool);
	set_busy(pool);
}

TEST_EACH(a_callback_that_makes_it_busy_again_keeps_the_shutdown_out, i, KINDS)
{
	start_busy(i, 0, RINGPOOL_CANCEL_ON_SHUTDOWN);
	shut_down_beside_it();
	run_errand(go_on_to_the_next_request);
	deliver_item();
	run_errand(require_live);
	run_errand(set_idle);
	finish(RINGPOOL_CANCELLED, -ECANCELED);
}

TEST_EACH(a_stream_that_was_busy_earlier_is_cancelled_at_once, i, KINDS)
{
	start_busy(i, 0, RINGPOOL_CANCEL_ON_SHUTDOWN);
	in_callback(pool, 1, set_idle);
	ringpool_shutdown(pool);
	finish(RINGPOOL_CANCELLED, -ECANCELED);
}

TEST(without_the_flag_a_shutdown_never_cancels_it)
{
	start_busy(RECEIVE, 0, 0);
	shut_down_beside_it();
	run_errand(set_idle);
	deliver_item();
	close(ends.far);
	finish(RINGPOOL_RAN, 0);
}

/* ---- What still ends it ---- */

enum ending {
	BY_END_OF_FILE,
	BY_CANCEL,
	BY_GROUP,
	BY_CLOSE,
	BY_SHUTDOWN_NOW,
	ENDINGS
};

static void close_descriptor(struct ringpool *same_pool UNUSED)
{
	static struct ringpool_job closer;

	ringpool_prep_close(&closer, ends.near);
	require_eq(ringpool_submit(pool, &closer, NULL), 0);
}

TEST_EACH(every_other_end_still_comes, i, 2 * KINDS * ENDINGS)
{
	const enum ending ending = i / 2 % ENDINGS;
	const bool during_a_shutdown = i % 2;
	struct ringpool_group *group = stream.job.group = group_new();

	start_busy(i / 2 / ENDINGS, AN_HOUR, RINGPOOL_CANCEL_ON_SHUTDOWN);
	home_barrier(pool, 1);
	if (during_a_shutdown)
		shut_down_beside_it();

	if (ending == BY_END_OF_FILE)
		require_eq(shutdown(ends.near, SHUT_RD), 0);
	else if (ending == BY_CANCEL)
		require_eq(ringpool_cancel(&stream.job), 0);
	else if (ending == BY_GROUP)
		ringpool_group_cancel(group);
	else if (ending == BY_SHUTDOWN_NOW)
		ringpool_shutdown_now(pool);
	else if (during_a_shutdown)
		run_errand(close_descriptor);
	else
		in_callback(pool, 1, close_descriptor);

	if (ending == BY_END_OF_FILE)
		finish(RINGPOOL_RAN, kind == ACCEPT ? -EINVAL : 0);
	else
		finish(RINGPOOL_CANCELLED, -ECANCELED);
	require_eq(ringpool_group_destroy(group), 0);
}

TEST(destroy_ends_it_when_the_grace_runs_out)
{
	start_busy(RECEIVE, 0, RINGPOOL_CANCEL_ON_SHUTDOWN);
	require_eq(ringpool_destroy(pool, RINGPOOL_MS(2)), -ETIMEDOUT);
	require_probe(&stream, RINGPOOL_CANCELLED, -ECANCELED);
}

/* ---- Misuse ---- */

static void require_refused(struct ringpool *same_pool UNUSED)
{
	require_eq(ringpool_stream_set_busy(&stream.job, true), -EINVAL);
	require_eq(ringpool_stream_set_busy(&stream.job, false), -EINVAL);
}

static void require_not_live(struct ringpool *same_pool UNUSED)
{
	require_eq(ringpool_stream_set_busy(&stream.job, true), -ENOENT);
}

TEST_EACH(only_a_live_stream_can_be_busy_and_only_at_its_home, i, KINDS)
{
	prepare(i, 0, RINGPOOL_CANCEL_ON_SHUTDOWN);
	require_eq(ringpool_stream_set_busy(NULL, true), -EINVAL);
	in_callback(pool, 1, require_not_live);

	in_callback(pool, 1, submit_stream);
	require_refused(pool);
	in_task(pool, require_refused);
	in_callback(pool, 2, require_refused);
	require_eq(ringpool_cancel(&stream.job), 0);
	require_probe(&stream, RINGPOOL_CANCELLED, -ECANCELED);
	in_callback(pool, 1, require_not_live);

	stream.calls = 0;
	ringpool_prep_sleep(&stream.job, AN_HOUR);
	in_callback(pool, 1, submit_stream);
	in_callback(pool, 1, require_refused);
	ringpool_shutdown(pool);
	finish(RINGPOOL_CANCELLED, -ECANCELED);
}
