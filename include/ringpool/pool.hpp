/**
 * A pool that takes lambdas, or anything else that can be moved and called without arguments.
 *
 * A refusal throws std::system_error, and the pool's copy of the function is gone by then. Once a
 * function has run, it is destroyed on that thread, before its job completes.
 */
#ifndef RINGPOOL_POOL_HPP
#define RINGPOOL_POOL_HPP

#include <ringpool/errand.hpp>
#include <ringpool/error.hpp>
#include <ringpool/fiber.h>
#include <ringpool/future.hpp>
#include <ringpool/job.hpp>
#include <ringpool/options.h>
#include <ringpool/pool.h>

#include <thread>

namespace rp
{

/** A struct ringpool_options that starts with the defaults, and the hook for pool::execute(). */
struct options : ringpool_options {
	options() noexcept : ringpool_options()
	{
		ringpool_options_init(this);
		on_abandon = detail::errand::abandon;
	}
};

class pool
{
public:
	pool() : pool(options())
	{
	}

	/** The exception's text has that of ringpool_last_error(). */
	explicit pool(ringpool_options chosen)
	{
		if (!chosen.on_abandon)
			chosen.on_abandon = detail::errand::abandon;
		if (chosen.on_abandon == detail::errand::abandon)
			run_errand_ = detail::errand::run;

		const int err = ringpool_create(&handle_, &chosen);

		detail::check(err, ringpool_last_error());
	}

	pool(pool &&other) noexcept
	    : handle_(std::exchange(other.handle_, nullptr)), run_errand_(other.run_errand_)
	{
	}

	pool &operator=(pool &&other) noexcept
	{
		if (this != &other) {
			destroy(handle_);
			handle_ = std::exchange(other.handle_, nullptr);
			run_errand_ = other.run_errand_;
		}
		return *this;
	}

	/**
	 * Shuts down, and waits for all accepted work, which may still submit more. On the pool's
	 * own threads and in any callback or fiber it cannot wait, and leaves that to a new thread.
	 */
	~pool()
	{
		destroy(handle_);
	}

	ringpool *get() const noexcept
	{
		return handle_;
	}

	/** Runs `fn()` as a task, where it may block. */
	template <class F> [[nodiscard]] future<detail::result_of<F>> submit(F &&fn)
	{
		return submit(job_options(), std::forward<F>(fn));
	}

	template <class F>
	[[nodiscard]] future<detail::result_of<F>> submit(const job_options &with, F &&fn)
	{
		return start(ringpool_prep_task, with, std::forward<F>(fn));
	}

	/** Runs `fn()` as a fiber, where it must not block. */
	template <class F> [[nodiscard]] future<detail::result_of<F>> submit_fiber(F &&fn)
	{
		return submit_fiber(job_options(), std::forward<F>(fn));
	}

	template <class F>
	[[nodiscard]] future<detail::result_of<F>> submit_fiber(const job_options &with, F &&fn)
	{
		return start(ringpool_prep_fiber, with, std::forward<F>(fn));
	}

	/**
	 * A task without a result, as from ringpool_execute(). If it is accepted and never runs, it
	 * is destroyed in a callback. That takes the `on_abandon` hook: in a pool that was given
	 * another, this is like the next call.
	 */
	template <class F> void execute(F &&fn)
	{
		if (!run_errand_)
			return execute(job_options(), std::forward<F>(fn));

		auto work = detail::make_errand(std::forward<F>(fn));

		hand_over(work, ringpool_execute(handle_, run_errand_, work.get()));
	}

	/** The same as a job, which costs a callback, and which can be shed. */
	template <class F> void execute(const job_options &with, F &&fn)
	{
		auto owner = std::make_unique<detail::errand_job>();

		owner->work = detail::make_errand(std::forward<F>(fn));
		owner->job.data = owner.get();
		ringpool_prep_task(&owner->job, detail::errand_job::run, owner.get());
		hand_over(owner, with.submit(handle_, owner->job, detail::errand_job::done));
	}

	/** A fiber without a result, as from ringpool_spawn(): if it is accepted, it runs. */
	template <class F> void spawn(F &&fn)
	{
		spawn(RINGPOOL_ANY_HOME, std::forward<F>(fn));
	}

	template <class F> void spawn(std::uint32_t home, F &&fn)
	{
		auto work = detail::make_errand(std::forward<F>(fn));

		hand_over(work, ringpool_spawn(handle_, home, detail::errand::run, work.get()));
	}

	void shutdown() noexcept
	{
		ringpool_shutdown(handle_);
	}

	void shutdown_now() noexcept
	{
		ringpool_shutdown_now(handle_);
	}

	/** These two return false if the time ran out. */
	bool wait_idle(timeout limit = forever)
	{
		return detail::in_time(ringpool_wait_idle(handle_, limit.ns()),
				       "ringpool_wait_idle");
	}

	bool await_termination(timeout limit = forever)
	{
		return detail::in_time(ringpool_await_termination(handle_, limit.ns()),
				       "ringpool_await_termination");
	}

private:
	/* What was accepted is the pool's, and may be gone already. */
	template <class T> static T *hand_over(std::unique_ptr<T> &owner, int verdict)
	{
		detail::check(verdict, "ringpool: refused");
		return owner.release();
	}

	template <class F>
	future<detail::result_of<F>> start(decltype(ringpool_prep_task) *prep,
					   const job_options &with, F &&fn)
	{
		using function = std::decay_t<F>;
		auto state = std::make_unique<detail::future_state_for<function>>(
			std::in_place, std::forward<F>(fn));

		prep(&state->job, detail::task<function>::run, &state->work);
		return future<detail::result_of<F>>(
			hand_over(state, with.submit(handle_, state->job, nullptr)));
	}

	static void destroy(ringpool *handle) noexcept
	{
		if (!handle)
			return;

		const int err = ringpool_destroy(handle, RINGPOOL_FOREVER);

		if (err == -EDEADLK)
			std::thread(destroy, handle).detach();
		else if (err != -ECHILD)
			detail::orphanage::instance().sweep();
	}

	ringpool *handle_ = nullptr;

	/* The function that the hook knows: each shared library may have its own copy of both. */
	void (*run_errand_)(void *) = nullptr;
};

/** A parameter that takes an rp::pool or a C handle, such as that of ringpool_current(). */
class pool_ref
{
public:
	pool_ref(const pool &owner) noexcept : handle_(owner.get())
	{
	}

	pool_ref(ringpool *handle) noexcept : handle_(handle)
	{
	}

	ringpool *get() const noexcept
	{
		return handle_;
	}

private:
	ringpool *handle_;
};

} // namespace rp

#endif
