/** What a function's job is given beside the function. */
#ifndef RINGPOOL_JOB_HPP
#define RINGPOOL_JOB_HPP

#include <ringpool/job.h>
#include <ringpool/time.hpp>

#include <cstdint>

namespace rp
{

/**
 * The inputs of struct ringpool_job, as in `rp::job_options().timeout(50ms).key(id).urgent()`.
 * Each call returns a changed copy, so jobs and threads can share the options that they start from.
 */
class job_options
{
public:
	/** From acceptance. One that is 0 or less has passed already. */
	[[nodiscard]] job_options timeout(rp::timeout limit) const noexcept
	{
		return with(&job_options::timeout_ns_, limit.field_ns());
	}

	[[nodiscard]] job_options key(std::uint64_t value) const noexcept
	{
		return with(&job_options::key_, value);
	}

	/** Adds any of enum ringpool_job_flags. */
	[[nodiscard]] job_options flags(std::uint32_t more) const noexcept
	{
		return with(&job_options::flags_, flags_ | more);
	}

	[[nodiscard]] job_options urgent() const noexcept
	{
		return flags(RINGPOOL_URGENT);
	}

	[[nodiscard]] job_options background() const noexcept
	{
		return flags(RINGPOOL_BACKGROUND);
	}

	[[nodiscard]] job_options interruptible() const noexcept
	{
		return flags(RINGPOOL_INTERRUPTIBLE);
	}

	[[nodiscard]] job_options group(ringpool_group *joined) const noexcept
	{
		return with(&job_options::group_, joined);
	}

	/** The same, for an rp::group. */
	template <class Group>
	[[nodiscard]] auto group(const Group &joined) const -> decltype(group(joined.get()))
	{
		return group(joined.get());
	}

	/** The text is not copied. */
	[[nodiscard]] job_options label(const char *text) const noexcept
	{
		return with(&job_options::label_, text);
	}

	/** As for ringpool_submit_to(). */
	[[nodiscard]] job_options home(std::uint32_t number) const noexcept
	{
		return with(&job_options::home_, number);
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
	template <class T> job_options with(T job_options::*field, T value) const noexcept
	{
		job_options changed = *this;

		changed.*field = value;
		return changed;
	}

	const char *label_ = nullptr;
	ringpool_group *group_ = nullptr;
	std::uint64_t timeout_ns_ = 0, key_ = 0;
	std::uint32_t flags_ = 0, home_ = 0;
};

} // namespace rp

#endif
