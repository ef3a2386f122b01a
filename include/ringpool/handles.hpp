/** Owners of a group, a semaphore and an inbox. Each can be moved, and get() is its C handle. */
#ifndef RINGPOOL_HANDLES_HPP
#define RINGPOOL_HANDLES_HPP

#include <ringpool/dispose.hpp>
#include <ringpool/error.hpp>
#include <ringpool/group.h>
#include <ringpool/inbox.h>
#include <ringpool/pool.hpp>
#include <ringpool/semaphore.h>

#include <climits>
#include <exception>
#include <memory>

namespace rp
{

namespace detail
{

template <class T, class... Args> T *create(int (*make)(T **, Args...), Args... args)
{
	T *made = nullptr;

	check(make(&made, args...), "ringpool: cannot create a handle");
	return made;
}

/* For what cannot be waited for. Like a std::thread, it must not be in use when its owner goes. */
template <auto Destroy> struct unused_or_terminate {
	template <class T> void operator()(T *handle) const noexcept
	{
		if (Destroy(handle) < 0)
			std::terminate();
	}
};

struct give_back {
	void operator()(ringpool_semaphore *to) const noexcept
	{
		ringpool_semaphore_release(to, count);
	}

	unsigned count;
};

} // namespace detail

/** Like a future, a group that is dropped waits for its jobs, and its holds, where it may. */
class group
{
public:
	ringpool_group *get() const noexcept
	{
		return handle_.get();
	}

	/** Returns false if the time ran out. */
	bool wait(timeout limit = forever) const
	{
		return detail::in_time(ringpool_group_wait(get(), limit.ns()),
				       "ringpool_group_wait");
	}

	void cancel() noexcept
	{
		ringpool_group_cancel(get());
	}

private:
	std::unique_ptr<ringpool_group, detail::disposer<ringpool_group, ringpool_group_wait,
							 ringpool_group_destroy>>
		handle_{detail::create(ringpool_group_create)};
};

/** Permits, which go back with their owner or at its reset(). Its release() keeps them taken. */
using permit = std::unique_ptr<ringpool_semaphore, detail::give_back>;

/** It must outlive its permits. To destroy one that a job waits for ends in std::terminate(). */
class semaphore
{
public:
	explicit semaphore(unsigned count)
	    : handle_(detail::create(ringpool_semaphore_create, count))
	{
	}

	ringpool_semaphore *get() const noexcept
	{
		return handle_.get();
	}

	/**
	 * Waits as ringpool_run() does, and throws ETIMEDOUT if the time runs out. That is a job's
	 * timeout, which covers its way to a home: one of 0 does not poll, but has passed already.
	 */
	[[nodiscard]] permit acquire(pool_ref in, timeout limit = forever, unsigned count = 1)
	{
		ringpool_job job{};

		job.timeout_ns = limit.field_ns();
		ringpool_prep_acquire(&job, get(), count);
		detail::check(ringpool_run(in.get(), &job), "ringpool: no permit");
		return permit(get(), {count});
	}

	void release(unsigned count = 1)
	{
		detail::check(ringpool_semaphore_release(get(), count),
			      "ringpool_semaphore_release");
	}

private:
	std::unique_ptr<ringpool_semaphore, detail::unused_or_terminate<ringpool_semaphore_destroy>>
		handle_;
};

/** To destroy one that a job still names ends in std::terminate(). */
class inbox
{
public:
	ringpool_inbox *get() const noexcept
	{
		return handle_.get();
	}

	int fd() const noexcept
	{
		return ringpool_inbox_fd(get());
	}

	/** Returns how many callbacks ran. */
	int drain(unsigned most = UINT_MAX)
	{
		const int ran = ringpool_inbox_drain(get(), most);

		detail::check(ran, "ringpool_inbox_drain");
		return ran;
	}

private:
	std::unique_ptr<ringpool_inbox, detail::unused_or_terminate<ringpool_inbox_destroy>>
		handle_{detail::create(ringpool_inbox_create)};
};

} // namespace rp

#endif
