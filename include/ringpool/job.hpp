/** What a function's job is given beside the function. */
#ifndef RINGPOOL_JOB_HPP
#define RINGPOOL_JOB_HPP

#include <ringpool/job.h>
#include <ringpool/time.hpp>

#include <cstdint>

namespace rp
{

/** The inputs of struct ringpool_job, as in `rp::job_options().timeout(50ms).key(id).urgent()`. */
class job_options
{
public:
	/** From acceptance. One that is 0 or less has passed already. */
	job_options &timeout(rp::timeout limit) noexcept
	{
		timeout_ns_ = limit.field_ns();
		return *this;
	}

	job_options &key(std::uint64_t value) noexcept
	{
		key_ = value;
		return *this;
	}

	/** Adds any of enum ringpool_job_flags. */
	job_options &flags(std::uint32_t more) noexcept
	{
		flags_ |= more;
		return *this;
	}

	job_options &urgent() noexcept
	{
		return flags(RINGPOOL_URGENT);
	}

	job_options &background() noexcept
	{
		return flags(RINGPOOL_BACKGROUND);
	}

	job_options &interruptible() noexcept
	{
		return flags(RINGPOOL_INTERRUPTIBLE);
	}

	job_options &group(ringpool_group *joined) noexcept
	{
		group_ = joined;
		return *this;
	}

	/** The same, for an rp::group. */
	template <class Group> auto group(const Group &joined) -> decltype(group(joined.get()))
	{
		return group(joined.get());
	}

	/** The text is not copied. */
	job_options &label(const char *text) noexcept
	{
		label_ = text;
		return *this;
	}

	/** As for ringpool_submit_to(). */
	job_options &home(std::uint32_t number) noexcept
	{
		home_ = number;
		return *this;
	}

	/** Gives these to a prepared job, and submits it. Returns as ringpool_submit_to(). */
	int submit(ringpool *to, ringpool_job &job, ringpool_done_fn *done) const noexcept
	{
		job.label = label_;
		job.timeout_ns = timeout_ns_;
		job.group = group_;
		job.flags = flags_;
		job.key = key_;
		return home_ ? ringpool_submit_to(to, home_, &job, done)
			     : ringpool_submit(to, &job, done);
	}

private:
	const char *label_ = nullptr;
	ringpool_group *group_ = nullptr;
	std::uint64_t timeout_ns_ = 0, key_ = 0;
	std::uint32_t flags_ = 0, home_ = 0;
};

} // namespace rp

#endif
