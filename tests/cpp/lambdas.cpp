/* <ringpool.hpp> as C++17. */
#include "support.hpp"

#include <cmath>
#include <dirent.h>
#include <functional>
#include <malloc.h>
#include <poll.h>
#include <string>
#include <sys/wait.h>
#include <vector>

using action = std::function<void()>;
using std::chrono::duration;
using std::chrono::steady_clock;

/* Runs it in a plain callback, and waits for that. With an inbox, that is on this thread. */
static void in_callback(const rp::pool &pool, action fn, rp::inbox *inbox = nullptr)
{
	rp::group group;
	ringpool_job job{};

	job.data = &fn;
	job.group = group.get();
	job.inbox = inbox ? inbox->get() : nullptr;
	ringpool_prep_nop(&job);
	require_eq(ringpool_submit(pool.get(), &job,
				   [](ringpool_job *self, int64_t) {
					   (*static_cast<action *>(self->data))();
				   }),
		   0);
	if (inbox)
		AWAIT(inbox->drain() == 1);
	group.wait();
}

static void throw_edom()
{
	throw std::system_error(EDOM, std::generic_category());
}

/* ---- Times ---- */

static_assert(rp::timeout(1500us).ns() == 1500000);
static_assert(rp::timeout(duration<double>(0.25)).ns() == 250000000);
static_assert(rp::timeout(duration<int, std::pico>(1)).ns() == 1);
static_assert(rp::timeout(std::chrono::nanoseconds::max()).ns() == INT64_MAX);
static_assert(rp::timeout(std::chrono::seconds::max()).ns() == RINGPOOL_FOREVER);
static_assert(rp::timeout(std::chrono::seconds::min()).ns() == 0);
static_assert(rp::timeout(-1ns).ns() == 0 && rp::timeout(-1ns).field_ns() == 1);
static_assert(rp::forever.ns() == RINGPOOL_FOREVER);
static_assert(!std::is_convertible_v<int, rp::timeout>);

TEST(odd_times_saturate)
{
	using in_hours = std::chrono::time_point<std::chrono::system_clock, std::chrono::hours>;
	const uint64_t hour = rp::timeout(1h).ns();
	const uint64_t left = rp::timeout(std::chrono::system_clock::now() + 2h).ns();

	require(left > hour && left < 3 * hour);
	require(rp::timeout(duration<double>(NAN)).ns() == 0);
	require(rp::timeout(duration<double>(INFINITY)).ns() == RINGPOOL_FOREVER);
	require(rp::timeout(steady_clock::time_point::min()).ns() == 0);
	require(rp::timeout(in_hours::max()).ns() == RINGPOOL_FOREVER);
	require(rp::time_left().ns() == RINGPOOL_FOREVER);
}

/* ---- Futures ---- */

TEST(a_future_carries_a_value_a_reference_or_nothing)
{
	rp::pool pool;
	int target = 0;
	rp::future<std::unique_ptr<int>> value =
		pool.submit([p = std::make_unique<int>(-7)]() mutable { return std::move(p); });

	require_eq(*value.get(), -7);
	require(!value.valid());
	require(&pool.submit([&]() -> int & { return target; }).get() == &target);
	pool.submit(action([&] { target = 3; })).get();
	require_eq(target, 3);
	try {
		value.get();
	} catch (const std::future_error &error) {
		target = error.code() == std::future_errc::no_state;
	}
	require_eq(target, 1);
}

TEST(a_future_carries_an_exception)
{
	rp::pool pool;
	rp::future<void> future = pool.submit(throw_edom);

	require_error(future.get(), EDOM);
	require(!future.valid());
	require_error(pool.submit_fiber(throw_edom).get(), EDOM);
}

TEST(captures_go_with_the_run_and_the_result_with_the_future)
{
	rp::pool pool;
	rp::future<token> future = pool.submit(counted());

	pool.wait_idle();
	require_eq(token::alive, 1);
	future = {};
	require_eq(token::alive, 0);
}

template <size_t Size, size_t Alignment> struct alignas(Alignment) shaped {
	token operator()() const
	{
		require(reinterpret_cast<uintptr_t>(this) % Alignment == 0 && !bytes[Size - 1]);
		return {};
	}

	char bytes[Size];
};

TEST(captures_may_be_large_or_aligned)
{
	rp::pool pool;

	for (int i = 0; i < 3; i++) {
		pool.submit(counted()).get();
		pool.submit(shaped<4096, 1>()).get();
		pool.submit(shaped<1, 1024>()).get();
	}
	require_eq(token::alive, 0);
}

TEST(a_thread_keeps_few_spare_states_and_only_while_it_lives)
{
	rp::pool pool(one_worker(RINGPOOL_UNBOUNDED));
	const size_t before = mallinfo2().uordblks;

	std::thread(action([&] {
		static thread_local std::vector<rp::future<token>> dropped_at_exit(500);
		std::vector<rp::future<token>> futures(3000);

		for (rp::future<token> &future : dropped_at_exit)
			future = pool.submit(counted());
		for (rp::future<token> &future : futures)
			future = pool.submit(counted());
		futures.clear();
		require(mallinfo2().uordblks < before + 1000000);
	})).join();
	require(mallinfo2().uordblks < before + 100000);
	require_eq(token::alive, 0);
}

TEST(timed_waits_leave_a_future_valid)
{
	rp::pool pool(one_worker(1));
	blocker worker(pool);
	rp::future<token> future = pool.submit(rp::job_options().timeout(rp::forever), counted());

	require(!future.ready());
	require(future.wait_for(-1s) == std::future_status::timeout);
	require(future.wait_until(steady_clock::now() + 1ms) == std::future_status::timeout);
	require(!pool.wait_idle(1ms));
	in_callback(pool, [&] { require_error(future.get(), EDEADLK); });
	worker.open();
	require(future.wait_until(steady_clock::time_point::max()) == std::future_status::ready);
	require(!future.cancel());
	in_callback(pool, [&] { future.get(); });
	require_eq(counted::runs, 1);
}

TEST(a_future_outlives_its_pool)
{
	rp::future<token> kept = rp::pool().submit(counted());
	const rp::future<token> dropped = rp::pool().submit(counted());

	require(kept.ready() && !kept.cancel());
	kept.get();
	require_eq(counted::runs, 2);
}

TEST(the_only_worker_runs_what_it_gets_or_drops)
{
	rp::pool pool(one_worker(4));
	const action parent = [&] {
		pool.submit(counted()).get();
		static_cast<void>(pool.submit(counted()));
		require_eq(counted::runs, 2);
		require_eq(token::alive, 0);
	};

	pool.submit(parent).get();
	counted::runs = 0;
	pool.submit_fiber(parent).get();
}

TEST(caller_runs_keeps_results_and_exceptions_for_get)
{
	rp::pool pool(one_worker(0, RINGPOOL_CALLER_RUNS));
	const blocker worker(pool);
	rp::future<void> future = pool.submit(throw_edom);

	require(future.ready());
	require_error(future.get(), EDOM);
	pool.submit(counted()).get();
	pool.execute(counted());
	pool.execute(rp::job_options(), counted());
	require_eq(counted::runs, 3);
	require_eq(token::alive, 0);
}

TEST(options_reach_the_job)
{
	rp::pool pool;
	const rp::group group;
	const char *const label = "label";
	auto with = rp::job_options().timeout(1h).key(7).group(group).label(label);
	const rp::future<token> future = pool.submit(with.urgent().interruptible(), counted());
	const ringpool_job &job = *future.job();

	require(group.wait() && future.ready());
	require(job.timeout_ns == rp::timeout(1h).ns() && job.key == 7);
	require(job.group == group.get() && job.label == label);
	require_eq(job.flags, RINGPOOL_URGENT | RINGPOOL_INTERRUPTIBLE);
	require_error(pool.submit(with.urgent().background(), counted()), EINVAL);
	require_error(pool.submit(rp::job_options().home(RINGPOOL_MAX_WORKERS), counted()), EINVAL);
}

TEST(options_that_are_shared_stay_as_they_were)
{
	rp::pool pool;
	auto shared = rp::job_options().key(7);
	const rp::future<token> first = pool.submit(shared.timeout(1h).urgent(), counted());
	const rp::future<token> second = pool.submit(shared, counted());

	require(first.job()->key == 7 && second.job()->key == 7);
	require(!second.job()->timeout_ns && !second.job()->flags);
}

/* ---- Functions that never run ---- */

TEST_EACH(a_refusal_throws_and_destroys_the_function, shut, 2)
{
	rp::pool pool(one_worker(0));
	const blocker worker(pool);
	const int expected = shut ? ESHUTDOWN : EAGAIN;

	if (shut)
		pool.shutdown();
	require_error(pool.submit(counted()), expected);
	require_error(pool.execute(counted()), expected);
	require_error(pool.execute(rp::job_options(), counted()), expected);
	require_error(pool.spawn(RINGPOOL_MAX_WORKERS, counted()), EINVAL);
	require_eq(token::alive, 0);
	require_eq(counted::runs, 0);
}

enum {
	CANCELLED,
	EXPIRED,
	DISCARDED,
	SWEPT,
	FATES
};

static const int error_of[FATES] = {ECANCELED, ETIMEDOUT, ENOBUFS, ECANCELED};

/* A pool whose worker is held, and whose one queued job can be brought to a fate. */
struct doomed {
	rp::job_options options(int fate) const
	{
		return rp::job_options().group(group).timeout(fate == EXPIRED ? 1ms : 1h);
	}

	void meet(int fate)
	{
		if (fate == CANCELLED)
			group.cancel();
		else if (fate == DISCARDED)
			pool.execute(action([] {}));
		else if (fate == SWEPT)
			pool.shutdown_now();
	}

	rp::pool pool{one_worker(1, RINGPOOL_DISCARD_OLDEST)};
	rp::group group;
	blocker worker{pool};
};

TEST_EACH(a_future_says_why_it_never_ran, fate, FATES)
{
	doomed scene;
	rp::future<token> future = scene.pool.submit(scene.options(fate), counted());

	scene.meet(fate);
	future.wait();
	require_eq(token::alive, 0);
	require_error(future.get(), error_of[fate]);
	require(!future.valid() && !counted::runs);
}

TEST(one_thread_cancels_while_another_waits)
{
	doomed scene;
	const rp::future<token> future = scene.pool.submit(counted());
	std::thread waiter(action([&] { future.wait(); }));

	require(future.cancel());
	waiter.join();
	require_eq(token::alive, 0);
}

/* As a connection does, which keeps the future of a task that keeps the connection. */
TEST_EACH(a_function_may_be_the_last_owner_of_its_future, call, 3)
{
	struct keeper {
		token operator()() const
		{
			return {};
		}

		token goes_last;
		std::shared_ptr<rp::future<token>> kept;
	};

	doomed scene;
	auto owner = std::make_shared<rp::future<token>>();
	rp::future<token> &future = *owner;

	future = scene.pool.submit(scene.options(CANCELLED), keeper{{}, std::move(owner)});
	if (call == 0) {
		require(future.cancel());
	} else {
		scene.meet(CANCELLED);
		if (call == 1)
			future.wait();
		else
			require_error(future.get(), ECANCELED);
	}
	require_eq(token::alive, 0);
}

TEST_EACH(a_job_without_a_result_is_destroyed_unrun, fate, FATES)
{
	doomed scene;

	scene.pool.execute(scene.options(fate), counted());
	scene.meet(fate);
	scene.group.wait();
	require_eq(token::alive, 0);
	require_eq(counted::runs, 0);
}

TEST_EACH(execute_is_destroyed_unrun, swept, 2)
{
	doomed scene;

	scene.pool.execute(counted());
	scene.meet(swept ? SWEPT : DISCARDED);
	AWAIT(token::alive == 0);
	require_eq(counted::runs, 0);
}

TEST_EACH(tasks_in_c_keep_their_own_abandon_hook, hooked, 2)
{
	static int abandoned;
	rp::options options = one_worker(0, RINGPOOL_DISCARD);

	if (hooked)
		options.on_abandon = [](void (*)(void *), void *) { abandoned++; };

	rp::pool pool(options);
	blocker worker(pool);

	require_eq(ringpool_execute(pool.get(), free, &options), 0);
	pool.execute(counted());
	worker.open();
	pool.wait_idle();
	require_eq(abandoned, hooked);
	require_eq(token::alive, 0);
}

/* ---- Dropping things where nothing may wait ---- */

TEST_EACH(a_future_dropped_in_a_callback_is_freed_at_its_end, fate, FATES + 1)
{
	doomed scene;
	rp::future<token> future = scene.pool.submit(scene.options(fate), counted());

	in_callback(scene.pool, [&] { future = {}; });
	if (fate == FATES)
		scene.worker.open();
	scene.meet(fate);
	AWAIT(token::alive == 0);
	require_eq(counted::runs, fate == FATES);
}

TEST(a_task_drops_its_own_future)
{
	rp::pool pool(one_worker(1));
	blocker worker(pool);
	rp::future<void> own;

	own = pool.submit(action([&] { own = {}; }));
	worker.open();
	pool.wait_idle();
	require(!own.valid());
}

TEST(futures_dropped_in_an_inbox_do_not_pile_up)
{
	rp::inbox inbox;
	rp::pool pool(one_worker(1));

	for (int i = 0; i < 10; i++) {
		blocker worker(pool);

		in_callback(
			pool, [&] { static_cast<void>(pool.submit(counted())); }, &inbox);
		worker.open();
		pool.wait_idle();
		require_eq(token::alive, 1);
	}
	pool = rp::pool();
	require_eq(counted::runs, 10);
	require_eq(token::alive, 0);
}

TEST(a_group_dropped_in_a_callback_lasts_for_its_jobs)
{
	rp::pool pool(one_worker(1));
	blocker worker(pool);

	in_callback(pool, [&] {
		const rp::group group;

		pool.execute(rp::job_options().group(group), counted());
	});
	worker.open();
	pool.wait_idle();
	require_eq(counted::runs, 1);
}

TEST(a_forked_child_leaves_its_parents_results_alone)
{
	rp::inbox inbox;
	std::optional<rp::pool> pool(std::in_place, one_worker(2));
	std::optional<blocker> worker(std::in_place, *pool);
	int status = -1;

	in_callback(
		*pool, [&] { static_cast<void>(pool->submit(counted())); }, &inbox);
	worker.reset();
	pool->wait_idle();
	worker.emplace(*pool);

	rp::future<token> live = pool->submit(counted());
	const pid_t child = fork();

	if (child == 0) {
		live = {};
		pool.reset();
		_exit(token::alive);
	}
	require(waitpid(child, &status, 0) == child && WIFEXITED(status));
	require_eq(WEXITSTATUS(status), 2);
	worker.reset();
}

/* ---- Pools ---- */

TEST(the_options_that_made_a_pool_can_reconfigure_it)
{
	rp::options options = one_worker(1);
	const rp::pool pool(options);

	options.tasks.max_workers = 2;
	require_eq(ringpool_reconfigure(pool.get(), &options), 0);
}

TEST(bad_options_throw_with_their_reason)
{
	rp::options options;
	std::string reason;

	options.io.core_workers = 0;
	require_error(rp::pool(options), EINVAL);
	try {
		const rp::pool pool(options);
	} catch (const std::system_error &error) {
		reason = error.what();
	}
	require_text(reason.c_str(), "core_workers");
}

TEST(work_may_submit_while_its_pool_is_destroyed)
{
	{
		rp::pool first;
		rp::pool pool = std::move(first);

		pool.execute(action([&] {
			AWAIT(ringpool_is_shutdown(pool.get()));
			pool.execute(counted());
		}));
	}
	require_eq(counted::runs, 1);
}

static long count_threads()
{
	DIR *const threads = opendir("/proc/self/task");
	long count = 0;

	while (threads && readdir(threads))
		count++;
	require(threads && closedir(threads) == 0);
	return count;
}

TEST_EACH(a_pool_is_destroyed_from_its_own_thread, in_fiber, 2)
{
	std::thread(action([] {})).join(); /* ThreadSanitizer starts a thread with the first one */

	const long before = count_threads();
	std::optional<rp::pool> pool(std::in_place);
	std::atomic<bool> submitted{false}, dropped{false};
	const action last_owner = [&] {
		AWAIT(submitted);
		pool->execute(counted());
		pool.reset();
		dropped = true;
	};

	if (in_fiber)
		pool->spawn(last_owner);
	else
		pool->execute(last_owner);
	submitted = true;
	AWAIT(dropped && count_threads() <= before);
	require_eq(counted::runs, 1);
}

TEST_EACH(an_exception_without_a_future_terminates, way, 3)
{
	rp::pool pool(one_worker(0, RINGPOOL_CALLER_RUNS));
	const blocker worker(pool);

	pass_on_terminate();
	if (way == 0)
		require_error(pool.execute(throw_edom), 0);
	else if (way == 1)
		require_error(pool.execute(rp::job_options(), throw_edom), 0);
	else
		pool.spawn(throw_edom);
	AWAIT(false);
}

/* ---- Fibers and handles ---- */

TEST(fibers_talk_with_chrono_timeouts)
{
	rp::pool pool;
	const socket_pair pair;
	char byte = 0;
	const action client = [&] {
		require(ringpool_in_fiber());
		require_eq(rp::recv(pair.fds[0], &byte, 1, 1ms), -ETIMEDOUT);
		require_eq(rp::recv_idle(pair.fds[0], &byte, 1, -1s), -ETIMEDOUT);
		require_eq(rp::accept(-1, 1h), -EBADF);
		require_eq(rp::connect(-1, nullptr, 0, 1h), -EBADF);
		pool.spawn(ringpool_home(), [&, capture = token()] {
			require_eq(rp::sleep(1ms), 0);
			require_eq(rp::send(pair.fds[1], "x", 1, 1h), 1);
		});
		require_eq(rp::recv(pair.fds[0], &byte, 1), 1);
	};

	pool.submit_fiber(client).get();
	pool.wait_idle();
	require_eq(byte, 'x');
	require_eq(token::alive, 0);
}

TEST(call_returns_throws_and_passes_a_cancel_on)
{
	rp::pool pool;
	std::atomic<bool> sleeping{false};
	rp::future<void> fiber = pool.submit_fiber(action([&] {
		const auto nap = [&] {
			sleeping = true;
			return rp::sleep(rp::forever);
		};

		require_error(rp::call(throw_edom), EDOM);
		require_eq(rp::call(nap), -ECANCELED);
		require_error(rp::call(counted()), ECANCELED);
	}));

	AWAIT(sleeping);
	require(fiber.cancel());
	fiber.get();
	require_error(rp::call(counted()), EINVAL);
	require(!token::alive && !counted::runs);
}

TEST(permits_go_back_with_their_owner)
{
	rp::pool pool;
	rp::semaphore semaphore(2);
	rp::permit both = semaphore.acquire(pool, 1h, 2);

	require_error(semaphore.acquire(pool, 1ms), ETIMEDOUT);

	rp::future<void> fiber = pool.submit_fiber(
		action([&] { require(semaphore.acquire(ringpool_current(), 1h, 3)); }));

	both.reset();
	semaphore.release();
	fiber.get();
	require_error(semaphore.release(UINT_MAX), EOVERFLOW);
}

TEST(an_inbox_in_use_terminates_its_destroyer)
{
	const rp::pool pool;
	ringpool_job job{};
	{
		const rp::inbox inbox;
		pollfd readable = {inbox.fd(), POLLIN, 0};

		job.inbox = inbox.get();
		ringpool_prep_nop(&job);
		require_eq(ringpool_submit(pool.get(), &job, [](ringpool_job *, int64_t) {}), 0);
		require_eq(poll(&readable, 1, -1), 1);
		pass_on_terminate();
	}
	require(false);
}
