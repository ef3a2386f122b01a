/** Futures: the value or the exception of a task or a fiber. */
#ifndef RINGPOOL_FUTURE_HPP
#define RINGPOOL_FUTURE_HPP

#include <ringpool/dispose.hpp>
#include <ringpool/error.hpp>
#include <ringpool/job.h>
#include <ringpool/task.hpp>
#include <ringpool/time.hpp>

#include <algorithm>
#include <atomic>
#include <future>
#include <memory>
#include <new>

namespace rp
{

class pool;

namespace detail
{

/*
 * Memory for the states of futures. Each thread keeps some that it has freed, since malloc() caches
 * only a few of this size, and gives the pages of the rest back to the kernel after each batch.
 * Under AddressSanitizer it keeps none, so that a use after free is seen.
 *
 * These are not inlined, since a coroutine could then go on with another thread's variables.
 */
class recycled
{
public:
	// NOLINTNEXTLINE(cert-dcl54-cpp,misc-new-delete-overloads): its partner is the sized one
	[[gnu::noinline]] static void *operator new(std::size_t size)
	{
		if (size > block_size || !spares.first)
			return ::operator new(std::max(size, block_size));
		spares.count--;
		return std::exchange(spares.first, spares.first->next);
	}

	[[gnu::noinline]] static void operator delete(void *memory, std::size_t size) noexcept
	{
		if (size > block_size || spares.count == most_spares || sanitized)
			return ::operator delete(memory);

		static thread_local const at_thread_exit frees_them;

		spares.first = ::new (memory) block{spares.first};
		spares.count++;
	}

	static void *operator new(std::size_t size, std::align_val_t alignment)
	{
		return ::operator new(size, alignment);
	}

	static void operator delete(void *memory, std::align_val_t alignment) noexcept
	{
		::operator delete(memory, alignment);
	}

private:
	struct block {
		block *next;
	};

	struct shelf {
		block *first;
		unsigned count;
	};

	/* A later destructor may still drop a future, and finds the shelf full. */
	struct at_thread_exit {
		~at_thread_exit()
		{
			while (spares.first)
				::operator delete(std::exchange(spares.first, spares.first->next));
			spares.count = most_spares;
		}
	};

#if defined(__SANITIZE_ADDRESS__)
	static constexpr bool sanitized = true;
#elif defined(__clang__)
	static constexpr bool sanitized = __has_feature(address_sanitizer);
#else
	static constexpr bool sanitized = false;
#endif
	/* It leaves 80 bytes or so for the captures and the result. */
	static constexpr std::size_t block_size = sizeof(ringpool_job) + 120;
	static constexpr unsigned most_spares = 1024;
	static inline thread_local shelf spares;
};

/* The job has no callback, so a result passes through no home, and a waiting task can run it. */
template <class T> struct future_state : recycled {
	virtual ~future_state() = default;
	virtual void destroy_function() noexcept = 0;
	virtual T take() = 0;

	static int wait(future_state *self, std::uint64_t timeout_ns) noexcept
	{
		return ringpool_wait(&self->job, timeout_ns);
	}

	static void destroy(future_state *self) noexcept
	{
		if (!self->dropped || --self->owners == 0)
			delete self;
	}

	/* For a job that never ran. A waiter and a canceller may both come here. The captures may
	 * own the future, so the state lasts until both they and the future have gone. */
	void drop_function() noexcept
	{
		if (dropped.exchange(true))
			return;
		destroy_function();
		destroy(this);
	}

	ringpool_job job{};
	std::atomic<bool> dropped{false};
	std::atomic<int> owners{2};
};

template <class F> struct future_state_for final : future_state<result_of<F>> {
	template <class G>
	future_state_for(std::in_place_t tag, G &&fn) : work(tag, std::forward<G>(fn))
	{
	}

	void destroy_function() noexcept override
	{
		work.fn.reset();
	}

	result_of<F> take() override
	{
		return work.outcome.take();
	}

	task<F> work;
};

} // namespace detail

/**
 * Like std::future, but its waits are those of ringpool_wait(): they suspend a fiber, a task runs
 * what it waits for, and one that could never end, as in a plain callback, throws EDEADLK and
 * leaves the future valid. It may outlive its pool. Threads may share its const calls.
 *
 * A future that is dropped lets its task run. It waits for it where waiting is allowed; elsewhere
 * a fiber frees the state after the job has completed, and holds a place in the IO crew until then.
 * So in a callback, use execute() if no result is wanted.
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
		detail::check(ringpool_wait(job(), RINGPOOL_FOREVER), "ringpool_wait");

		const std::unique_ptr<state, void (*)(state *)> ended(state_.release(),
								      state::destroy);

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
