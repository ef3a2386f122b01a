/* Defaults, presets and rules. */
#include "pool/options.h"

#include <ringpool/driver.h>
#include <ringpool/overload.h>

#include "os/clock.h"
#include "os/cpus.h"
#include "pool/error.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#define POOL_FLAGS ((uint32_t)(RINGPOOL_HISTOGRAMS | RINGPOOL_PROFILING))
#define MIN_STACK (UINT64_C(64) << 10)
#define MIN_FIBER_STACK (UINT64_C(16) << 10)

void ringpool_options_init(struct ringpool_options *options)
{
	if (!options)
		return;

	const uint32_t cpus = usable_cpus();
	const struct ringpool_crew_options crew = {
		.core_workers = 1,
		.idle_timeout_ns = 60 * SECOND,
		.urgent_places = 64,
		.policy = {.retries = 3, .backoff_ns = MILLISECOND, .extra_workers = 1},
	};

	*options = (struct ringpool_options){
		.name = "ringpool",
		.tasks = crew,
		.io = crew,
		.report_interval_ns = 10 * SECOND,
		.slow_callback_ns = 100 * MILLISECOND,
		.report_fd = STDERR_FILENO,
	};
	options->tasks.max_workers = (uint32_t)max_u64(64, 2 * (uint64_t)cpus);
	options->tasks.max_inflight = 1;
	options->tasks.queue_limit = 4096;
	options->io.max_workers = cpus;
	options->io.max_inflight = 16384;
}

static void preset(struct ringpool_options *options, uint32_t core, uint32_t max, uint32_t queue)
{
	options->tasks.core_workers = core;
	options->tasks.max_workers = max;
	options->tasks.queue_limit = queue;
	options->tasks.growth = RINGPOOL_GROW_EAGER;
	options->tasks.policy.kind = RINGPOOL_BLOCK;
}

void ringpool_preset_cpu(struct ringpool_options *options)
{
	const uint32_t cpus = usable_cpus();

	if (options)
		preset(options, cpus + 1, cpus + 1, 500);
}

void ringpool_preset_blocking(struct ringpool_options *options)
{
	const uint32_t cpus = usable_cpus();

	if (options)
		preset(options, 2 * cpus, 4 * cpus, 4 * cpus);
}

int ringpool_preset_ratio(struct ringpool_options *options, double ratio)
{
	const uint32_t cpus = usable_cpus();
	const double workers = cpus * (1 + ratio);

	if (!options || !(ratio >= 0 && workers <= RINGPOOL_MAX_WORKERS))
		return -EINVAL;
	preset(options, cpus, (uint32_t)(workers + 0.5), options->tasks.queue_limit);
	return 0;
}

void ringpool_preset_server(struct ringpool_options *options)
{
	struct ringpool_options defaults;

	if (!options)
		return;
	ringpool_options_init(&defaults);
	options->tasks.core_workers = defaults.tasks.core_workers;
	options->tasks.max_workers = defaults.tasks.max_workers;
	options->tasks.queue_limit = defaults.tasks.queue_limit;
	options->tasks.growth = defaults.tasks.growth;
	options->tasks.policy.kind = defaults.tasks.policy.kind;
	options->tasks.target_wait_ns = 5 * MILLISECOND;
}

static bool is_zero(const uint64_t *words, size_t count)
{
	while (count && !words[count - 1])
		count--;
	return !count;
}

#define RESERVED_IS_ZERO(owner) is_zero((owner)->reserved, ARRAY_SIZE((owner)->reserved))

static int check_range(const char *crew, const char *field, uint64_t value, uint64_t least,
		       uint64_t most)
{
	if (value >= least && value <= most)
		return 0;
	if (least == most)
		return error_say(-EINVAL, "%s%s is %ju, and must be %ju", crew, field,
				 (uintmax_t)value, (uintmax_t)least);
	return error_say(-EINVAL, "%s%s is %ju, and must be from %ju to %ju", crew, field,
			 (uintmax_t)value, (uintmax_t)least, (uintmax_t)most);
}

static int check_policy(const char *crew, const struct ringpool_policy *policy)
{
	if (check_range(crew, "policy.kind", policy->kind, 0, RINGPOOL_CUSTOM) ||
	    check_range(crew, "policy.retries", policy->retries, policy->kind == RINGPOOL_BACKOFF,
			UINT32_MAX) ||
	    check_range(crew, "policy.extra_workers", policy->extra_workers,
			policy->kind == RINGPOOL_NEW_THREAD, RINGPOOL_MAX_WORKERS))
		return -EINVAL;
	if (policy->kind == RINGPOOL_CUSTOM && !policy->choose)
		return error_say(-EINVAL, "%spolicy.choose is NULL, and the custom policy needs it",
				 crew);
	if (policy->reserved0 || !RESERVED_IS_ZERO(policy))
		return error_say(-EINVAL, "%spolicy.reserved must be zero", crew);
	return 0;
}

static int check_overload(const char *crew, const struct ringpool_crew_options *options, bool io)
{
	const uint64_t target = options->target_wait_ns;

	if (io && (target || options->background_workers))
		return error_say(-EINVAL, "io.%s must be 0: only the task crew has it",
				 target ? "target_wait_ns" : "background_workers");
	if (target && (target < RINGPOOL_MIN_TARGET_WAIT || target > RINGPOOL_MAX_TARGET_WAIT))
		return error_say(-EINVAL,
				 "%starget_wait_ns is %ju, and must be 0 or from %ju to %ju "
				 "nanoseconds",
				 crew, (uintmax_t)target, (uintmax_t)RINGPOOL_MIN_TARGET_WAIT,
				 (uintmax_t)RINGPOOL_MAX_TARGET_WAIT);
	if (check_range(crew, "urgent_places", options->urgent_places, 0, RINGPOOL_MAX_QUEUE))
		return -EINVAL;
	return check_range(crew, "background_workers", options->background_workers, 0,
			   RINGPOOL_MAX_WORKERS);
}

static int check_crew(const struct ringpool_crew_options *options, bool io)
{
	const char *const crew = io ? "io." : "tasks.";
	const uint32_t known_flags = RINGPOOL_CORE_TIMEOUT | (io ? 0 : RINGPOOL_TIMING);

	if (check_range(crew, "max_workers", options->max_workers, 1, RINGPOOL_MAX_WORKERS))
		return -EINVAL;
	if (options->core_workers > options->max_workers)
		return error_say(-EINVAL,
				 "%score_workers is %u, and must not exceed max_workers (%u)", crew,
				 options->core_workers, options->max_workers);
	if (check_range(crew, "core_workers", options->core_workers, io, options->max_workers) ||
	    check_range(crew, "max_inflight", options->max_inflight, 1,
			io ? RINGPOOL_MAX_INFLIGHT : 1) ||
	    check_range(crew, "growth", options->growth, 0, RINGPOOL_GROW_QUEUE_FIRST))
		return -EINVAL;
	if (options->queue_limit > RINGPOOL_MAX_QUEUE && options->queue_limit != RINGPOOL_UNBOUNDED)
		return error_say(
			-EINVAL,
			"%squeue_limit is %u, and must be at most %u, or RINGPOOL_UNBOUNDED", crew,
			options->queue_limit, RINGPOOL_MAX_QUEUE);
	if (options->flags & ~known_flags)
		return error_say(-EINVAL, "%sflags has bits that this crew does not know: %#x",
				 crew, options->flags & ~known_flags);
	if (!RESERVED_IS_ZERO(options))
		return error_say(-EINVAL, "%sreserved must be zero", crew);
	return check_overload(crew, options, io) ? -EINVAL : check_policy(crew, &options->policy);
}

static bool can_trace_with(int signal)
{
	return signal == SIGUSR1 || signal == SIGUSR2 || signal == SIGURG || signal == SIGPROF ||
	       signal == SIGVTALRM || (signal >= SIGRTMIN && signal <= SIGRTMAX);
}

int options_check(const struct ringpool_options *options)
{
	if (check_crew(&options->tasks, false) || check_crew(&options->io, true) ||
	    (options->stack_size &&
	     check_range("", "stack_size", options->stack_size, MIN_STACK, RINGPOOL_MAX_STACK)) ||
	    (options->fiber_stack_size &&
	     check_range("", "fiber_stack_size", options->fiber_stack_size, MIN_FIBER_STACK,
			 RINGPOOL_MAX_STACK)))
		return -EINVAL;
	if (options->name && strnlen(options->name, RINGPOOL_MAX_NAME + 1) > RINGPOOL_MAX_NAME)
		return error_say(-EINVAL, "name must have at most %d bytes", RINGPOOL_MAX_NAME);
	if (options->report_fd < 0)
		return error_say(-EINVAL, "report_fd is %d, and must not be negative",
				 options->report_fd);
	if (options->trace_signal && !can_trace_with(options->trace_signal))
		return error_say(-EINVAL,
				 "trace_signal is %d, and must be 0, SIGUSR1, SIGUSR2, SIGURG, "
				 "SIGPROF, SIGVTALRM or a real-time signal",
				 options->trace_signal);
	if (options->on_slow_callback &&
	    check_range("", "slow_callback_ns", options->slow_callback_ns, MILLISECOND, NEVER))
		return -EINVAL;
	if (options->flags & ~POOL_FLAGS)
		return error_say(-EINVAL, "flags has unknown bits: %#x",
				 options->flags & ~POOL_FLAGS);
	if (options->driver > RINGPOOL_DRIVER_EPOLL)
		return error_say(-EINVAL,
				 "driver is %u, and must be RINGPOOL_DRIVER_AUTO, _URING or _EPOLL",
				 options->driver);
	if (!RESERVED_IS_ZERO(options))
		return error_say(-EINVAL, "reserved must be zero");
	return 0;
}
