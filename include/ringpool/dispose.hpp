/*
 * Freeing what live jobs still use, from a destructor. Not for use outside these headers.
 *
 * The destructor waits if it can. Where that gives -EDEADLK, as in a callback, a fiber waits in its
 * place. Where there can be no fiber either, as in an inbox's drain or after a shutdown_now, the
 * thing becomes an orphan, which a later orphan or the end of any pool frees. A forked child leaves
 * the parent's alone: their destructors would run twice, and the lock may be held for good.
 */
#ifndef RINGPOOL_DISPOSE_HPP
#define RINGPOOL_DISPOSE_HPP

#include <ringpool/calls.h>
#include <ringpool/fiber.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <list>
#include <mutex>

namespace rp::detail
{

struct orphan {
	void *thing;
	int (*wait)(void *thing, std::uint64_t timeout_ns);
	void (*destroy)(void *thing);
};

class orphanage
{
public:
	/* It is never destroyed, since a static pool may need it. */
	static orphanage &instance()
	{
		static auto *const only = new orphanage;

		return *only;
	}

	/* Looking at two for each that comes keeps the list in proportion to the live ones. A fiber
	 * does not look: even a poll of a group may suspend it, and it would have the lock. */
	void adopt(const orphan &newcomer)
	{
		if (!ringpool_in_fiber())
			sweep(2);

		const std::lock_guard<std::mutex> held(lock_);

		orphans_.push_back(newcomer);
	}

	void sweep(std::size_t most = SIZE_MAX)
	{
		for (const orphan &each : take_finished(most))
			each.destroy(each.thing);
	}

private:
	std::list<orphan> take_finished(std::size_t most)
	{
		const std::lock_guard<std::mutex> held(lock_);
		std::list<orphan> finished;

		for (std::size_t left = std::min(most, orphans_.size()); left; left--) {
			const auto first = orphans_.begin();
			std::list<orphan> &to = first->wait(first->thing, 0) ? orphans_ : finished;

			to.splice(to.end(), orphans_, first);
		}
		return finished;
	}

	std::mutex lock_;
	std::list<orphan> orphans_;
};

/* A deleter for std::unique_ptr. `Wait` returns 0 once no job uses the thing. */
template <class T, auto Wait, auto Destroy> class disposer
{
public:
	void operator()(T *thing) const noexcept
	{
		const int err = wait(thing, RINGPOOL_FOREVER);

		if (!err)
			destroy(thing);
		else if (err == -EDEADLK)
			leave_for_later(thing);
	}

private:
	static void leave_for_later(T *thing) noexcept
	{
		const std::uint32_t home = std::max(ringpool_home(), 1U);

		if (ringpool_spawn(ringpool_current(), home, wait_in_fiber, thing) < 0)
			orphanage::instance().adopt({thing, wait, destroy});
	}

	static int wait(void *thing, std::uint64_t timeout_ns) noexcept
	{
		return Wait(static_cast<T *>(thing), timeout_ns);
	}

	static void destroy(void *thing) noexcept
	{
		Destroy(static_cast<T *>(thing));
	}

	static void wait_in_fiber(void *thing) noexcept
	{
		if (wait(thing, RINGPOOL_FOREVER) == 0)
			destroy(thing);
	}
};

} // namespace rp::detail

#endif
