#include "io/fiber.h"

#include <ringpool/fiber.h>

#include "crew/callback.h"
#include "crew/complete.h"
#include "io/progress.h"
#include "io/stacks.h"
#include "io/steps.h"

#include <stdlib.h>

#define DEFAULT_FIBER_STACK ((size_t)256 << 10)
#define FIBER_HEADER ((sizeof(struct fiber) + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE)

/* The frames between a stack's top and the user's function, with a sanitizer too. */
#define ENTRY_FRAMES 1024

#define MAX_LISTED_FIBERS 100

size_t fiber_stack_size(const struct ringpool_options *options)
{
	const size_t usable =
		options->fiber_stack_size ? options->fiber_stack_size : DEFAULT_FIBER_STACK;

	return usable + FIBER_HEADER + ENTRY_FRAMES;
}

static struct fiber *fiber_create(struct ringpool *pool)
{
	struct stack *const stack = stack_take(pool);

	if (unlikely(!stack))
		return NULL;

	struct fiber *const fiber =
		(struct fiber *)(stack->bounds.low + stack->bounds.size - FIBER_HEADER);

	fiber->stack = stack;
	return fiber;
}

int fiber_equip(struct job *job)
{
	if (job->pub.key)
		return -EINVAL;
	job->fiber = fiber_create(job_crew(job)->pool);
	return job->fiber ? 0 : -ENOMEM;
}

void fiber_release(struct job *job)
{
	stack_return(job_crew(job)->pool, job->fiber->stack);
}

struct job *fiber_prepare_spawned(struct ringpool *pool, struct cell cell)
{
	struct fiber *const fiber = fiber_create(pool);

	if (unlikely(!fiber))
		return NULL;
	fiber->spawned = cell;
	job_clear(&fiber->job);
	fiber->job.prepared = JOB_PREPARED;
	fiber->job.kind = KIND_SPAWNED;
	fiber->job.task.name = OP_FIBER;
	return &fiber->job;
}

/* It has its stack already, but a submit clears the pointer to that. */
int spawned_equip(struct job *job)
{
	job->fiber = container_of(job, struct fiber, job);
	return 0;
}

void fiber_end_spawned(struct ringpool *pool, struct job *job)
{
	stack_return(pool, container_of(job, struct fiber, job)->stack);
}

static void fiber_main(void *arg)
{
	struct job *const job = arg;

	job->pub.result = job->task.fn(job->task.arg);
}

static void fiber_begin(struct job *job)
{
	struct fiber *const fiber = job->fiber;
	const uintptr_t low = fiber->stack->bounds.low;
	const struct cell cell =
		job->kind == KIND_SPAWNED ? fiber->spawned : (struct cell){fiber_main, job};

	if (unlikely(!job->is.started))
		job_start(job);
	store_relaxed(&job->task.awaited, NULL);
	context_init(&fiber->context, &fiber->stack->registration,
		     (struct stack_bounds){low, (uintptr_t)fiber - low}, cell.fn, cell.arg);
	io_move(job, IO_WAITING);
}

NOINLINE static void fiber_land(struct flight *flight, struct job *job,
				enum ringpool_outcome outcome)
{
	if (kind_of(job)->release)
		kind_of(job)->release(job);
	io_land(flight, job, outcome, job->pub.result);
}

/* A stop comes to the fiber's own thread, so unlike a task's it needs no pin to be passed on. */
NOINLINE static void pass_stop_on(struct job *job)
{
	struct job *const awaited = load_relaxed(&job->task.awaited);

	if (awaited)
		ringpool_cancel(&awaited->pub);
}

ALWAYS_INLINE void fiber_resume(struct flight *flight, struct job *job)
{
	check(io_is(job, IO_WAITING));
	if (unlikely(job->is.outcome))
		pass_stop_on(job);
	callback_begin(flight->seat, job->pub.label);
	self.fiber = job;

	const bool has_returned = context_resume(&job->fiber->context);

	self.fiber = NULL;
	callback_end(flight->seat);
	if (has_returned)
		fiber_land(flight, job, RINGPOOL_RAN);
}

bool fiber_step(struct flight *flight, struct job *job)
{
	if (io_is(job, IO_IDLE)) {
		if (unlikely(job->is.outcome) && !kind_of(job)->must_start) {
			fiber_land(flight, job, job->is.outcome);
			return true;
		}
		fiber_begin(job);
	}
	fiber_resume(flight, job);
	return true;
}

/* The job's one timer serves both the wait and, until it has been stopped, its own timeout. */
ALWAYS_INLINE void fiber_suspend(uint64_t until)
{
	struct job *const job = self.fiber;

	wheel_set(self.flight->timers, &job->timer,
		  job->is.outcome ? until : min_u64(until, job->deadline));
	context_suspend(&job->fiber->context);
}

ALWAYS_INLINE void fiber_yield(void)
{
	make_ready_in(&self.flight->yielded, self.fiber);
	fiber_suspend(NEVER);
}

bool ringpool_in_fiber(void)
{
	return self.fiber;
}

static struct fiber_summary summarize_fiber(const struct job *job)
{
	const bool waits = io_is(job, IO_WAITING) && !job->io.ready;

	return (struct fiber_summary){
		.job = io_summarize(job),
		.function = job->kind == KIND_SPAWNED ? (void *)job->fiber->spawned.fn
						      : (void *)job->task.fn,
		.waits = waits ? job->fiber->waits : (struct fiber_wait){"its turn", -1},
	};
}

struct fiber_listing *fibers_list(const struct flight *flight)
{
	const uint32_t total = flight_fibers(flight);
	const uint32_t count = (uint32_t)min_u64(total, MAX_LISTED_FIBERS);
	struct fiber_listing *const listing =
		count ? malloc(sizeof(*listing) + count * sizeof(struct fiber_summary)) : NULL;

	if (!listing)
		return NULL;
	*listing = (struct fiber_listing){.others = total - count};
	for (const struct list *link = flight->jobs.next; listing->count < count;
	     link = link->next) {
		const struct job *const job = container_of(link, struct job, in_flight);

		if (job_is_fiber(job))
			listing->fibers[listing->count++] = summarize_fiber(job);
	}
	return listing;
}
