/* <ringpool.hpp> as C++20. A token in each frame shows when that has gone. */
#include "support.hpp"

static rp::detached await_job(rp::pool_ref pool, ringpool_job &job, int64_t &result)
{
	const token frame;

	result = co_await rp::run(pool, job);
}

static rp::detached echo_at_home(rp::pool &pool, int fd)
{
	const token frame;
	char bytes[8];
	ringpool_job job{};

	job.data = bytes;
	ringpool_prep_recv(&job, fd, bytes, sizeof(bytes), 0);

	const int64_t got = co_await rp::run(pool, 2, job);

	require(got == 2 && job.data == bytes);
	require(ringpool_in_callback() && ringpool_home() == 2);
	ringpool_prep_send(&job, fd, bytes, 2, 0);

	const int64_t sent = co_await rp::run(ringpool_current(), job);

	require(sent == 2 && ringpool_home() == 2);
}

TEST(a_coroutine_resumes_at_its_home)
{
	rp::options options;

	options.io.max_workers = 2;

	rp::pool pool(options);
	const socket_pair pair;
	char bytes[8] = "";

	echo_at_home(pool, pair.fds[0]);
	require_eq(token::alive, 1);
	require_eq(write(pair.fds[1], "hi", 2), 2);
	require_eq(read(pair.fds[1], bytes, 2), 2);
	require_text(bytes, "hi");
	pool.wait_idle();
	require_eq(token::alive, 0);
}

TEST(a_refused_job_goes_on_where_it_was)
{
	rp::pool pool;
	ringpool_job job{};
	int64_t result = 0;

	job.data = &result;
	await_job(pool, job, result);
	require_eq(result, -EINVAL);
	pool.shutdown();
	ringpool_prep_nop(&job);
	await_job(pool, job, result);
	require_eq(result, -ESHUTDOWN);
	require(job.outcome == 0 && job.data == &result && token::alive == 0);
}

TEST(a_cancel_resumes_it_in_its_inbox)
{
	rp::inbox inbox;
	const rp::pool pool;
	ringpool_job job{};
	int64_t result = 0;

	job.inbox = inbox.get();
	ringpool_prep_sleep(&job, rp::timeout(1h).ns());
	await_job(pool, job, result);
	require_eq(ringpool_cancel(&job), 0);
	AWAIT(inbox.drain() == 1);
	require_eq(result, -ECANCELED);
	require_eq(token::alive, 0);
}

static rp::detached await_tasks(rp::pool &pool)
{
	const token frame;
	auto moved = [p = std::make_unique<int>(-7)] { return ringpool_in_callback() ? 0 : *p; };
	const int value = co_await rp::run(pool, std::ref(moved));

	require(value == -7 && ringpool_in_callback());
	require_error(co_await rp::run(
			      pool, [] { throw std::system_error(EDOM, std::generic_category()); }),
		      EDOM);
	counted::runs++;
}

TEST(a_task_gives_its_value_or_its_exception)
{
	rp::pool pool;

	await_tasks(pool);
	pool.wait_idle();
	require_eq(counted::runs, 1);
	require_eq(token::alive, 0);
}

static rp::detached await_counted(rp::pool &pool, rp::job_options with, int expected)
{
	const token frame;
	const auto fn = [capture = std::make_shared<token>()] { counted::runs++; };

	require_error(co_await rp::run(pool, with, fn), expected);
}

TEST_EACH(a_task_that_never_runs_throws, queue, 2)
{
	rp::pool pool(one_worker(queue ? 1 : 0));
	const blocker worker(pool);

	await_counted(pool, rp::job_options().timeout(1ms), queue ? ETIMEDOUT : EAGAIN);
	AWAIT(token::alive == 0);
	require_eq(counted::runs, 0);
}

static rp::detached await_task_job(rp::pool &pool)
{
	const token frame;
	ringpool_job job{};

	ringpool_prep_task(
		&job, [](void *) -> int64_t { return ++counted::runs; }, nullptr);

	const int64_t result = co_await rp::run(pool, job);

	require_eq(result, 1);
}

static rp::detached await_and_leave(rp::pool &pool)
{
	const token frame;

	co_await rp::run(pool, [] { counted::runs++; });
}

// NOLINTNEXTLINE(readability-identifier-naming): the linker chooses these names
extern "C" decltype(ringpool_submit) __real_ringpool_submit, __wrap_ringpool_submit;

static bool submits_outlast_frames;

// NOLINTNEXTLINE(readability-identifier-naming)
int __wrap_ringpool_submit(ringpool *pool, ringpool_job *job, ringpool_done_fn *done)
{
	const int err = __real_ringpool_submit(pool, job, done);

	if (submits_outlast_frames)
		require_eq(ringpool_wait_idle(pool, RINGPOOL_FOREVER) || token::alive, 0);
	return err;
}

/* AddressSanitizer sees any use of the frame afterwards. */
TEST_EACH(a_frame_may_go_before_its_submit_returns, lambda, 2)
{
	rp::pool pool;

	submits_outlast_frames = true;
	(lambda ? await_and_leave : await_task_job)(pool);
	require_eq(counted::runs, 1);
}

static rp::detached throw_at_home(rp::pool &pool)
{
	ringpool_job job{};

	ringpool_prep_nop(&job);
	co_await rp::run(pool, job);
	throw std::exception();
}

TEST(an_exception_from_a_detached_coroutine_terminates)
{
	rp::pool pool;

	pass_on_terminate();
	throw_at_home(pool);
	AWAIT(false);
}
