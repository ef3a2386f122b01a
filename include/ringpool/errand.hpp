/* A function without a result, which the pool owns. Not for use outside these headers. */
#ifndef RINGPOOL_ERRAND_HPP
#define RINGPOOL_ERRAND_HPP

#include <ringpool/job.h>

#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

namespace rp::detail
{

/* For ringpool_execute() and ringpool_spawn(). All types share one C function, by which the
 * `on_abandon` hook tells them from the program's own C tasks. */
struct errand {
	virtual ~errand() = default;
	virtual void call() = 0;

	// NOLINTNEXTLINE(bugprone-exception-escape): it is to end in std::terminate()
	static void run(void *arg) noexcept
	{
		std::unique_ptr<errand>(static_cast<errand *>(arg))->call();
	}

	static void abandon(void (*fn)(void *), void *arg) noexcept
	{
		if (fn == run)
			delete static_cast<errand *>(arg);
	}
};

template <class F> struct errand_for final : errand {
	template <class G> errand_for(std::in_place_t, G &&from) : fn(std::forward<G>(from))
	{
	}

	void call() override
	{
		static_cast<void>(std::move(fn)());
	}

	F fn;
};

/* One that needs a job. Its callback frees it, whatever the outcome. */
struct errand_job {
	static std::int64_t run(void *arg) noexcept
	{
		errand::run(static_cast<errand_job *>(arg)->work.release());
		return 0;
	}

	static void done(ringpool_job *ended, std::int64_t) noexcept
	{
		delete static_cast<errand_job *>(ended->data);
	}

	ringpool_job job{};
	std::unique_ptr<errand> work;
};

template <class F> std::unique_ptr<errand> make_errand(F &&fn)
{
	return std::make_unique<errand_for<std::decay_t<F>>>(std::in_place, std::forward<F>(fn));
}

} // namespace rp::detail

#endif
