/* A fiber gets back what a function call keeps, and shares the rest with its thread.
 *
 * This is also built with SWAPS_PLAIN and SWAPS_SHADOW, for the two ways of os/context/swap.c. */
#include "harness.h"

#include "os/context.h"

#include <fenv.h>
#include <signal.h>
#include <stdarg.h>

#if HAVE_BACKTRACE
#include <execinfo.h>
#endif
#if HAVE_SWAPCONTEXT
#include <ucontext.h>
#endif

#define FIBERS 4

static struct ringpool_job jobs[FIBERS];

UNUSED static bool swaps(void)
{
#if HAVE_SWAPCONTEXT
	return swap_is_needed();
#else
	return false;
#endif
}

static void give_way(void)
{
	require_eq(ringpool_sleep(0), 0);
}

static void submit_all(struct ringpool *pool)
{
	for (int i = 0; i < FIBERS; i++)
		require_eq(ringpool_submit(pool, &jobs[i], NULL), 0);
}

/* Runs fibers in turns at one home. Each gets its number, from 0, and must return 0. */
static void take_turns(ringpool_task_fn *fn, size_t stack_size)
{
	struct ringpool_options options = homes_options(1);

	options.fiber_stack_size = stack_size;

	struct ringpool *const pool = pool_from(options);

	for (intptr_t i = 0; i < FIBERS; i++)
		ringpool_prep_fiber(&jobs[i], fn, (void *)i);
	in_callback(pool, 1, submit_all);
	for (int i = 0; i < FIBERS; i++)
		require_end(&jobs[i], RINGPOOL_RAN, 0);
	pool_finish(pool);
}

/* More of each type than a call keeps in registers. */
#define TWELVE(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11)
#define LOAD(n)                              \
	const uint64_t whole##n = wholes[n]; \
	const double real##n = reals[n];
#define COMPARE(n) wrong += (whole##n != wholes[n]) + (real##n != reals[n]);

static int64_t hold_values(void *number)
{
	uint32_t random = (uint32_t)(uintptr_t)number + 1;
	volatile uint64_t wholes[12];
	volatile double reals[12];
	int wrong = 0;

	for (int i = 0; i < LENGTH(wholes); i++) {
		wholes[i] = next_random(&random) * UINT64_C(0x100000001);
		reals[i] = next_random(&random) / 3.0;
	}
	TWELVE(LOAD)
	ringpool_sleep(0);
	ringpool_sleep(0);
	TWELVE(COMPARE)
	return wrong;
}

TEST(registers_outlast_other_fibers_turns)
{
	take_turns(hold_values, 0);
}

/* The compiler counts on the stack's alignment for this, and does not make it. */
NOINLINE static int64_t misalignment(void)
{
	alignas(16) char variable[16];

	return (int64_t)((uintptr_t)opaque(variable) % 16);
}

static int64_t check_alignment(void *number UNUSED)
{
	const int64_t at_first = misalignment();

	give_way();
	return at_first + misalignment();
}

TEST_EACH(the_stack_is_aligned_whatever_its_size, odd, 2)
{
	take_turns(check_alignment, 64 * 1024 + odd * 1001);
}

NOINLINE static void descend(uintptr_t number, int depth)
{
	volatile uintptr_t marks[8];

	for (int i = 0; i < LENGTH(marks); i++)
		marks[i] = number + (uintptr_t)depth * FIBERS;
	if (depth % 100 == 0)
		give_way();
	if (depth)
		descend(number, depth - 1);
	if (depth % 100 == 50)
		give_way();
	for (int i = 0; i < LENGTH(marks); i++)
		require_eq(marks[i], number + (uintptr_t)depth * FIBERS);
}

static int64_t recurse(void *number)
{
	descend((uintptr_t)number, 10000);
	return 0;
}

TEST(a_fiber_suspends_at_any_depth)
{
	take_turns(recurse, 8 << 20);
}

static bool is_blocked(int signal)
{
	sigset_t set;

	pthread_sigmask(SIG_BLOCK, NULL, &set);
	return sigismember(&set, signal);
}

static void set_blocked(int signal, bool blocked)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	pthread_sigmask(blocked ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL);
}

/* Each turn finds what the turn before it left, and changes that. */
static int64_t change_the_thread(void *number UNUSED)
{
	static const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
	static int turn;

	for (int i = 0; i < 3; i++) {
		if (turn) {
			require_eq(fegetround(), modes[turn % 3]);
			require_eq(is_blocked(SIGUSR2), turn % 3 == 0);
		}
		turn++;
		fesetround(modes[turn % 3]);
		set_blocked(SIGUSR2, turn % 3 == 0);
		give_way();
	}
	return 0;
}

TEST(the_signal_mask_and_the_rounding_mode_are_the_threads)
{
	take_turns(change_the_thread, 0);
}

#if HAVE_BACKTRACE
#define MAX_FRAMES 64

static void *outermost_frame(void)
{
	void *frames[MAX_FRAMES];
	const int depth = backtrace(frames, MAX_FRAMES);

	require(depth > 0 && depth < MAX_FRAMES);
	return frames[depth - 1];
}

#if CAN_JUMP
UNUSED static bool is_in(const void *address, uintptr_t short_function)
{
	return (uintptr_t)address - short_function < 32;
}
#endif

static int64_t trace_back(void *number UNUSED)
{
	const void *const at_first = outermost_frame();

	give_way();
	require(outermost_frame() == at_first);
#if CAN_JUMP && !defined(SWAPS_PLAIN)
	require(is_in(at_first, swaps() ? (uintptr_t)context_call + 8 : (uintptr_t)context_entry));
#endif
	return 0;
}

TEST(a_backtrace_ends_in_the_entry_frame)
{
	take_turns(trace_back, 0);
}

#if CAN_JUMP && defined(__x86_64__) && !SANITIZED
#define TRAP_FLAG 0x100 /* the processor raises SIGTRAP after each instruction */

static const void *start_of_thread;
static volatile sig_atomic_t stepping, steps_in_fibers, steps_in_thread;

/* SIGUSR1 begins the stepping. */
static void on_step(int signal, siginfo_t *info UNUSED, void *interrupted)
{
	greg_t *const flags = &((ucontext_t *)interrupted)->uc_mcontext.gregs[REG_EFL];
	const void *const frame = outermost_frame();

	*flags = stepping ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
	if (signal != SIGTRAP)
		return;
	if (frame == start_of_thread)
		steps_in_thread++;
	else if (is_in(frame, (uintptr_t)context_entry))
		steps_in_fibers++;
	else /* a fiber that has returned has no caller left */
		require(is_in(frame, (uintptr_t)jump_exchange));
}

static void note_start_of_thread(struct ringpool *pool UNUSED)
{
	start_of_thread = outermost_frame();
}

/* The others begin, suspend themselves and end while the first has the thread stepping. */
static int64_t step_through_turns(void *number)
{
	if (number) {
		give_way();
		return 0;
	}
	set_blocked(SIGUSR1, false);
	set_blocked(SIGTRAP, false);
	stepping = true;
	raise(SIGUSR1);
	give_way();
	give_way();
	stepping = false;
	return 0;
}

/* As a profiler takes it. The C library's swapcontext() is not fit for that. */
TEST_EACH(a_backtrace_is_whole_at_every_instruction_of_a_switch, run UNUSED, !swaps())
{
	const struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};
	struct ringpool *const pool = pool_default();

	in_callback(pool, 1, note_start_of_thread);
	pool_finish(pool);
	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGTRAP, &action, NULL);
	take_turns(step_through_turns, 0);
	require(steps_in_fibers > 0 && steps_in_thread > 0);
}
#endif
#endif

#if HAVE_SWAPCONTEXT
static atomic_int contexts_made;

void real_makecontext(ucontext_t *context, void (*fn)(void), int count,
		      ...) __asm__("__real_makecontext");
void counted_makecontext(ucontext_t *context, void (*fn)(void), int count,
			 ...) __asm__("__wrap_makecontext");

void counted_makecontext(ucontext_t *context, void (*fn)(void), int count, ...)
{
	va_list args;

	require_eq(count, 2);
	va_start(args, count);

	const unsigned first = va_arg(args, unsigned);
	const unsigned second = va_arg(args, unsigned);

	va_end(args);
	contexts_made++;
	real_makecontext(context, fn, count, first, second);
}

/* Under shadow stacks, each call of makecontext() maps one for good. */
TEST(shadow_stacks_are_used_again_by_later_fibers_and_pools)
{
	for (int i = 0; i < 3; i++)
		take_turns(check_alignment, 0);
#if defined(SWAPS_PLAIN) || !CAN_JUMP
	require_eq(contexts_made, 3 * FIBERS);
#elif defined(SWAPS_SHADOW)
	require_eq(contexts_made, FIBERS);
#else
	require_eq(contexts_made, swaps() ? FIBERS : 0);
#endif
}
#endif
