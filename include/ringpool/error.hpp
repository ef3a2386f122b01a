/* The C API's errors as exceptions. Not for use outside these headers. */
#ifndef RINGPOOL_ERROR_HPP
#define RINGPOOL_ERROR_HPP

#include <cerrno>
#include <cstdint>
#include <system_error>

namespace rp::detail
{

inline void check(std::int64_t result, const char *what)
{
	if (result < 0)
		throw std::system_error(static_cast<int>(-result), std::generic_category(), what);
}

/* For a wait, whose timeout is no error. */
inline bool in_time(int result, const char *what)
{
	if (result == -ETIMEDOUT)
		return false;
	check(result, what);
	return true;
}

} // namespace rp::detail

#endif
