/** std::chrono's times as the C API's nanoseconds. */
#ifndef RINGPOOL_TIME_HPP
#define RINGPOOL_TIME_HPP

#include <ringpool/time.h>

#include <chrono>
#include <cstdint>

namespace rp
{

/**
 * Any duration, or the time from now to any time point, rounded up to nanoseconds. What is negative
 * or not a number becomes 0, and what does not fit becomes RINGPOOL_FOREVER.
 */
class timeout
{
public:
	template <class Rep, class Period>
	constexpr timeout(std::chrono::duration<Rep, Period> length) : ns_(saturate(length))
	{
	}

	template <class Clock, class Duration>
	timeout(std::chrono::time_point<Clock, Duration> end)
	    : ns_(saturate(wide(end.time_since_epoch()) - Clock::now().time_since_epoch()))
	{
	}

	/** For a C call's argument, where 0 polls. */
	constexpr std::uint64_t ns() const noexcept
	{
		return ns_;
	}

	/** For a struct's `timeout_ns`, where 0 would mean no limit. */
	constexpr std::uint64_t field_ns() const noexcept
	{
		return ns_ ? ns_ : 1;
	}

private:
	/* Holds any 64-bit count exactly, and cannot overflow. */
	using wide = std::chrono::duration<long double, std::nano>;

	static constexpr std::uint64_t saturate(wide length) noexcept
	{
		if (!(length.count() > 0))
			return 0;
		if (length.count() >= static_cast<long double>(RINGPOOL_FOREVER))
			return RINGPOOL_FOREVER;

		const auto whole = static_cast<std::uint64_t>(length.count());

		return static_cast<long double>(whole) < length.count() ? whole + 1 : whole;
	}

	std::uint64_t ns_;
};

inline constexpr timeout forever = std::chrono::hours::max();

/** ringpool_time_left(), to pass on as another timeout. */
inline timeout time_left() noexcept
{
	return std::chrono::duration<std::uint64_t, std::nano>(ringpool_time_left());
}

} // namespace rp

#endif
