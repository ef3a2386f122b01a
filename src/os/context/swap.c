/* A context's function is called by a runner, which is what makecontext() makes. Usually that is
 * new each time, and lies on the context's stack.
 *
 * But under shadow stacks, each makecontext() maps one, which glibc never unmaps and gives no call
 * to free. So there a runner is kept, and serves one context after another. It has a small stack of
 * its own, from which it calls each function on that context's stack. A process thus has as many
 * shadow stacks as it ever had contexts at once.
 *
 * For tests, -DRINGPOOL_SWAP=SWAP_PLAIN or SWAP_SHADOW chooses one of the two on any machine. */
#include "os/context/swap.h"

#include "os/context/jump.h"

#if HAVE_SWAPCONTEXT
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#define SWAP_PLAIN 1
#define SWAP_SHADOW 2
#ifndef RINGPOOL_SWAP
#define RINGPOOL_SWAP 0
#endif

/* These are libm's. A program that does not link it cannot call fesetround() either. */
#pragma weak fegetenv
#pragma weak fesetenv

/* Where one side will go on. */
struct swap_point {
	ucontext_t registers;
	fenv_t fenv;
};

struct runner {
	struct swap_point idle;
	struct swap_state *state; /* of the context that it serves */
	struct runner *next;
	bool kept;
};

/* Both instructions do nothing on a processor, or in a thread, without a shadow stack. */
static bool has_shadow_stack(void)
{
	if (RINGPOOL_SWAP)
		return RINGPOOL_SWAP == SWAP_SHADOW;
#if CAN_JUMP && defined(__x86_64__)
	uint64_t pointer = 0;

	__asm__ volatile("rdsspq %0" : "+r"(pointer));
	return pointer != 0;
#elif CAN_JUMP
	register uint64_t missing __asm__("x16") = 1;

	__asm__ volatile("hint 40" : "+r"(missing)); /* chkfeat */
	return !missing;
#else
	return false;
#endif
}

bool swap_is_needed(void)
{
	return RINGPOOL_SWAP || !CAN_JUMP || has_shadow_stack();
}

static void take_over_fenv(const struct swap_point *point)
{
	if (fegetenv && fesetenv)
		fesetenv(&point->fenv);
}

/* swapcontext() would give each side a signal mask and a floating-point mode of its own. They are
 * the thread's, so they are handed over. */
static void go(struct swap_point *from, struct swap_point *to)
{
	pthread_sigmask(SIG_BLOCK, NULL, &to->registers.uc_sigmask);
	if (fegetenv && fesetenv)
		fegetenv(&to->fenv);

	/* AddressSanitizer would forget the bounds of all variables on the stack that this names.
	 */
	to->registers.uc_stack = (stack_t){0};
	swapcontext(&from->registers, &to->registers);
	take_over_fenv(from);
}

static void call_function(const struct runner *runner)
{
	const struct swap_state *const state = runner->state;

#if CAN_JUMP
	if (runner->kept) {
		context_call(state->arg, state->fn, stack_start(state->stack));
		return;
	}
#endif
	call_without_exceptions(state->fn, state->arg);
}

/* makecontext() passes only ints. */
static void runner_main(unsigned high, unsigned low)
{
	struct runner *const runner = (struct runner *)(uintptr_t)((uint64_t)high << 32 | low);

	take_over_fenv(&runner->idle);
	for (;;) {
		call_function(runner);

		struct swap_point *const resumer = runner->state->other;

		runner->state->fn = NULL;
		runner->state->other = &runner->idle;
		go(&runner->idle, resumer);
	}
}

/* Puts a runner at the top of `stack`, to run on the rest. */
static struct runner *runner_make(struct stack_bounds stack, bool kept)
{
	const uint64_t address = (stack.low + stack.size - sizeof(struct runner)) & -(uint64_t)64;
	struct runner *const runner = (struct runner *)(uintptr_t)address;
	ucontext_t *const registers = &runner->idle.registers;

	runner->kept = kept;
	getcontext(registers);
	registers->uc_link = NULL;
	registers->uc_stack = (stack_t){.ss_sp = (void *)stack.low, .ss_size = address - stack.low};
	makecontext(registers, (void (*)(void))runner_main, 2, (unsigned)(address >> 32),
		    (unsigned)address);
	return runner;
}

/* ---- The runners that are kept ---- */

#define OWN_STACK (128 * 1024) /* nearly all of it for a signal's handler */

/* A shadow stack may need half as much as its stack. glibc gives it that on ARM64, but only a 32nd
 * on x86-64. */
#ifdef __x86_64__
#define OVERSTATEMENT 16
#else
#define OVERSTATEMENT 1
#endif

static pthread_mutex_t spare_lock = PTHREAD_MUTEX_INITIALIZER;
static struct runner *spare_runners[64]; /* by size_order() */

/* The power of two that a stack's size rounds up to. */
static int size_order(struct stack_bounds stack)
{
	return 64 - __builtin_clzll(stack.size - 1);
}

/* Another thread may have held the lock at the fork. */
static void forget_spares(void)
{
	pthread_mutex_init(&spare_lock, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(spare_runners); i++)
		spare_runners[i] = NULL;
}

static void watch_for_forks(void)
{
	pthread_atfork(NULL, NULL, forget_spares);
}

/* Returns NULL if there is no memory. */
static struct runner *runner_take(int order)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_for_forks);
	pthread_mutex_lock(&spare_lock);

	struct runner *const spare = spare_runners[order];

	if (spare)
		spare_runners[order] = spare->next;
	pthread_mutex_unlock(&spare_lock);
	if (spare)
		return spare;

	void *const own = mmap(NULL, OWN_STACK, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);

	if (own == MAP_FAILED)
		return NULL;

	/* makecontext() uses only the top of a stack, and its size only for the shadow stack's. */
	const size_t size = ((size_t)OVERSTATEMENT << order) + sizeof(struct runner);

	return runner_make((struct stack_bounds){(uintptr_t)own + OWN_STACK - size, size}, true);
}

static void runner_keep(struct runner *runner, int order)
{
	pthread_mutex_lock(&spare_lock);
	runner->next = spare_runners[order];
	spare_runners[order] = runner;
	pthread_mutex_unlock(&spare_lock);
}

/* ---- Contexts ---- */

static void begin(struct swap_state *state)
{
	struct runner *runner = has_shadow_stack() ? runner_take(size_order(state->stack)) : NULL;

	if (!runner)
		runner = runner_make(state->stack, false);
	runner->state = state;
	state->other = &runner->idle;
}

static void change_sides(struct swap_state *state)
{
	struct swap_point here, *const there = state->other;

	state->other = &here;
	go(&here, there);
	/* NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): the other side has replaced it */
}

bool swap_resume(struct swap_state *state)
{
	if (!state->other)
		begin(state);
	change_sides(state);
	if (state->fn)
		return false;

	struct runner *const runner = container_of(state->other, struct runner, idle);

	if (runner->kept)
		runner_keep(runner, size_order(state->stack));
	return true;
}

void swap_suspend(struct swap_state *state)
{
	change_sides(state);
}
#elif !CAN_JUMP
#error "On this machine, fibers need swapcontext(). With musl, put -lucontext in LDFLAGS."
#endif
