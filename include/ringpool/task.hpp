/* A C++ function behind a C one, and what came of it. Not for use outside these headers. */
#ifndef RINGPOOL_TASK_HPP
#define RINGPOOL_TASK_HPP

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

namespace rp::detail
{

template <class T>
using kept_as = std::conditional_t<std::is_lvalue_reference_v<T>, T,
				   std::remove_cv_t<std::remove_reference_t<T>>>;

/* What calling an F gives. An rvalue reference becomes a value, since it may be to a capture. */
template <class F> using result_of = kept_as<std::invoke_result_t<std::decay_t<F>>>;

/* A value, a reference or nothing; or else an exception. */
template <class T> class result
{
public:
	template <class F> void set_from(F &&fn) noexcept
	{
		try {
			if constexpr (std::is_void_v<T>)
				std::forward<F>(fn)();
			else
				value_.emplace(std::forward<F>(fn)());
		} catch (...) {
			exception_ = std::current_exception();
		}
	}

	T take()
	{
		if (exception_)
			std::rethrow_exception(exception_);
		if constexpr (std::is_reference_v<T>)
			return value_->get();
		else if constexpr (!std::is_void_v<T>)
			return std::move(*value_);
	}

private:
	using object = std::conditional_t<std::is_void_v<T>, char, std::remove_reference_t<T>>;

	std::optional<
		std::conditional_t<std::is_reference_v<T>, std::reference_wrapper<object>, object>>
		value_;
	std::exception_ptr exception_;
};

/* A function and its result. The captures go as soon as it has run, on the thread that ran it. */
template <class F> struct task {
	template <class G>
	task(std::in_place_t, G &&from) : fn(std::in_place, std::forward<G>(from))
	{
	}

	static std::int64_t run(void *arg) noexcept
	{
		task &self = *static_cast<task *>(arg);

		self.outcome.set_from(std::move(*self.fn));
		self.fn.reset();
		return 0;
	}

	std::optional<F> fn;
	result<result_of<F>> outcome;
};

} // namespace rp::detail

#endif
