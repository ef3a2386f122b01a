/**
 * co_await, under C++20, in a coroutine of any type.
 *
 * A coroutine resumes in its job's callback: at the job's home, or in its inbox's drain. So it must
 * not block from then on, and its next job is a follow-up. After a refusal it goes on where it was.
 * It must not be destroyed while it waits: cancel the job.
 */
#ifndef RINGPOOL_COROUTINE_HPP
#define RINGPOOL_COROUTINE_HPP

#ifdef __cpp_impl_coroutine

#include <ringpool/job.hpp>
#include <ringpool/pool.hpp>
#include <ringpool/task.hpp>

#include <coroutine>
#include <exception>

namespace rp
{

namespace detail
{

/*
 * Once a job is accepted, its home may resume the coroutine and free the frame, awaiter and all,
 * before await_suspend() has returned. So that touches nothing after a submit that succeeds. Nor is
 * it inlined, since clang before 17 may then keep its locals in the frame.
 */
class job_awaiter : public std::suspend_always
{
public:
	job_awaiter(ringpool *in, std::uint32_t home, ringpool_job &job) noexcept
	    : pool_(in), home_(home), job_(job)
	{
	}

	[[gnu::noinline]] bool await_suspend(std::coroutine_handle<> waiter) noexcept
	{
		waiter_ = waiter;
		data_ = std::exchange(job_.data, this);

		const int err = home_ ? ringpool_submit_to(pool_, home_, &job_, done)
				      : ringpool_submit(pool_, &job_, done);

		if (!err)
			return true;
		result_ = err;
		return false;
	}

	std::int64_t await_resume() const noexcept
	{
		job_.data = data_;
		return result_;
	}

private:
	static void done(ringpool_job *job, std::int64_t result) noexcept
	{
		auto *const self = static_cast<job_awaiter *>(job->data);

		self->result_ = result;
		self->waiter_.resume();
	}

	ringpool *pool_;
	std::uint32_t home_;
	ringpool_job &job_;
	void *data_ = nullptr;
	std::int64_t result_ = 0;
	std::coroutine_handle<> waiter_;
};

template <class F> class task_awaiter : public std::suspend_always
{
public:
	template <class G>
	task_awaiter(ringpool *in, const job_options &with, G &&fn)
	    : pool_(in), with_(with), work_(std::in_place, std::forward<G>(fn))
	{
	}

	[[gnu::noinline]] bool await_suspend(std::coroutine_handle<> waiter) noexcept
	{
		job_.data = waiter.address();
		ringpool_prep_task(&job_, task<F>::run, &work_);

		const int err = with_.submit(pool_, job_, done);

		if (!err)
			return true;
		job_.result = err;
		return false;
	}

	result_of<F> await_resume()
	{
		check(job_.result, "ringpool: the function never ran");
		return work_.outcome.take();
	}

private:
	static void done(ringpool_job *job, std::int64_t) noexcept
	{
		std::coroutine_handle<>::from_address(job->data).resume();
	}

	ringpool *pool_;
	job_options with_;
	task<F> work_;
	ringpool_job job_{};
};

} // namespace detail

/**
 * co_await submits a prepared job, which must not be live, and gives its result. A refusal gives
 * -errno with an `outcome` of 0, as from ringpool_run(). The job's `data` is borrowed meanwhile.
 */
[[nodiscard]] inline detail::job_awaiter run(pool_ref in, ringpool_job &job) noexcept
{
	return {in.get(), 0, job};
}

/** The same, as by ringpool_submit_to(). */
[[nodiscard]] inline detail::job_awaiter run(pool_ref in, std::uint32_t home,
					     ringpool_job &job) noexcept
{
	return {in.get(), home, job};
}

/** co_await runs `fn()` as a task, where it may block, and returns or throws as a future's get().
 */
template <class F, class = detail::result_of<F>>
[[nodiscard]] detail::task_awaiter<std::decay_t<F>> run(pool_ref in, const job_options &with,
							F &&fn)
{
#if !defined(__clang__) && __GNUC__ < 13
	static_assert(std::is_reference_v<F> || std::is_trivially_destructible_v<F>,
		      "this gcc destroys the captures of a lambda inside co_await twice: "
		      "put the lambda in a variable, and pass that or std::ref() of it");
#endif
	return {in.get(), with, std::forward<F>(fn)};
}

template <class F, class = detail::result_of<F>>
[[nodiscard]] detail::task_awaiter<std::decay_t<F>> run(pool_ref in, F &&fn)
{
	return rp::run(in, job_options(), std::forward<F>(fn));
}

/**
 * The return type of a coroutine that nobody waits for. It starts at once, and frees itself. An
 * exception that leaves it ends in std::terminate().
 */
struct detached {
	struct promise_type {
		detached get_return_object() const noexcept
		{
			return {};
		}

		std::suspend_never initial_suspend() const noexcept
		{
			return {};
		}

		std::suspend_never final_suspend() const noexcept
		{
			return {};
		}

		void return_void() const noexcept
		{
		}

		void unhandled_exception() const noexcept
		{
			std::terminate();
		}
	};
};

} // namespace rp

#endif
#endif
