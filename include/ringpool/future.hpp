/** Futures: the value or the exception of a task or a fiber. */
#ifndef RINGPOOL_FUTURE_HPP
#define RINGPOOL_FUTURE_HPP

#include <ringpool/dispose.hpp>
#include <ringpool/error.hpp>
#include <ringpool/job.h>
#include <ringpool/task.hpp>
#include <ringpool/time.hpp>

#include <atomic>
#include <future>
#include <memory>

namespace rp
{

class pool;

namespace detail
{

/* The job has no callback, so a result passes through no home, and a waiting task can run it. */
template <class T> struct future_state {
	virtual ~future_state() = default;
	virtual void drop_function() noexcept = 0;
	virtual T take() = 0;

	static int wait(future_state *self, std::uint64_t timeout_ns) noexcept
	{
		return ringpool_wait(&self->job, timeout_ns);
	}

	static void destroy(future_state *self) noexcept
	{
		delete self;
	}

	ringpool_job job{};
};

template <class F> struct future_state_for final : future_state<result_of<F>> {
	template <class G>
	future_state_for(std::in_place_t tag, G &&fn) : work(tag, std::forward<G>(fn))
	{
	}

	/* A waiter and a canceller may both come here. */
	void drop_function() noexcept override
	{
		if (!dropped.exchange(true))
			work.fn.reset();
	}

	result_of<F> take() override
	{
		return work.outcome.take();
	}

	task<F> work;
	std::atomic<bool> dropped{false};
};

} // namespace detail

/**
 * Like std::future, but its waits are those of ringpool_wait(): they suspend a fiber, a task runs
 * what it waits for, and one that could never end, as in a plain callback, throws EDEADLK and
 * leaves the future valid. It may outlive its pool. Threads may share its const calls.
 *
 * A future that is dropped lets its task run. It waits for it where waiting is allowed; elsewhere
 * the state is freed after the job has completed.
 *
 * If the function never runs, its captures go when any call here finds that out.
 */
template <class T> class future
{
public:
	future() = default;

	/** False once it has been moved from, or get() has given its outcome. */
	bool valid() const noexcept
	{
		return state_ != nullptr;
	}

	/**
	 * Waits, and returns the function's result or throws its exception. If it never ran, throws
	 * std::system_error: ECANCELED, ETIMEDOUT if it expired, or ENOBUFS if it was discarded.
	 */
	T get()
	{
		wait();

		const std::unique_ptr<state> ended(state_.release());

		detail::check(ended->job.result, "ringpool: the function never ran");
		return ended->take();
	}

	void wait() const
	{
		detail::check(settle(RINGPOOL_FOREVER), "ringpool_wait");
	}

	std::future_status wait_for(timeout limit) const
	{
		return detail::in_time(settle(limit.ns()), "ringpool_wait")
			       ? std::future_status::ready
			       : std::future_status::timeout;
	}

	template <class Clock, class Duration>
	std::future_status wait_until(std::chrono::time_point<Clock, Duration> end) const
	{
		return wait_for(end);
	}

	/** Whether get() would return at once. A callback may ask. */
	bool ready() const
	{
		return settle(0) == 0;
	}

	/** As ringpool_cancel(). Returns false if the job had completed. */
	bool cancel() const
	{
		const bool was_live = ringpool_cancel(job()) == 0;

		settle(0);
		return was_live;
	}

	/** The C job, such as for ringpool_wait_any(). Do not submit it. */
	ringpool_job *job() const
	{
		if (!state_)
			throw std::future_error(std::future_errc::no_state);
		return &state_->job;
	}

private:
	friend class pool;
	using state = detail::future_state<T>;

	explicit future(state *accepted) noexcept : state_(accepted)
	{
	}

	int settle(std::uint64_t timeout_ns) const
	{
		const int err = ringpool_wait(job(), timeout_ns);

		if (!err && state_->job.outcome != RINGPOOL_RAN)
			state_->drop_function();
		return err;
	}

	std::unique_ptr<state, detail::disposer<state, state::wait, state::destroy>> state_;
};

} // namespace rp

#endif
