/**
 * The short calls of <ringpool/calls.h> that take a time or a function, for a fiber or a task.
 * Those for IO return a result or -errno. The others, such as ringpool_close(), need no wrapper.
 */
#ifndef RINGPOOL_CALLS_HPP
#define RINGPOOL_CALLS_HPP

#include <ringpool/calls.h>
#include <ringpool/error.hpp>
#include <ringpool/task.hpp>
#include <ringpool/time.hpp>

namespace rp
{

inline std::int64_t recv(int fd, void *buf, std::size_t len, timeout limit = forever) noexcept
{
	return ringpool_recv(fd, buf, len, limit.ns());
}

inline std::int64_t recv_idle(int fd, void *buf, std::size_t len, timeout limit = forever) noexcept
{
	return ringpool_recv_idle(fd, buf, len, limit.ns());
}

inline std::int64_t send(int fd, const void *buf, std::size_t len, timeout limit = forever) noexcept
{
	return ringpool_send(fd, buf, len, limit.ns());
}

inline int accept(int fd, timeout limit = forever) noexcept
{
	return ringpool_accept(fd, limit.ns());
}

inline int connect(int fd, const sockaddr *addr, socklen_t len, timeout limit = forever) noexcept
{
	return ringpool_connect(fd, addr, len, limit.ns());
}

inline int sleep(timeout length) noexcept
{
	return ringpool_sleep(length.ns());
}

/**
 * Runs `fn()` as an interruptible task, where it may block. Returns or throws as a future's get(),
 * but the caller's cancel and timeout reach the task, and nothing is allocated.
 */
template <class F> detail::result_of<F> call(F &&fn)
{
	detail::task<std::decay_t<F>> work(std::in_place, std::forward<F>(fn));

	detail::check(ringpool_call(work.run, &work), "ringpool: the function never ran");
	return work.outcome.take();
}

} // namespace rp

#endif
