/* Fibers' stacks: their size, their guards, and what happens when there is none to be had. */
#include "callers.h"
#include "faults.h"

#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

#define KIB ((size_t)1024)
#define GUARD (64 * KIB)

/* What the frames around a test's buffer may take. A sanitizer's own calls take much more. */
#define SLACK (SANITIZED ? 12 * KIB : KIB)

static struct ringpool *pool;
static struct gate gate;

static void start(uint64_t stack_size)
{
	struct ringpool_options options = homes_options(1);

	options.fiber_stack_size = stack_size;
	pool = pool_from(options);
	gate_init(&gate);
}

/* ---- Size ---- */

static int64_t use_stack(void *size)
{
	return with_stack_used((size_t)size - SLACK, empty_task, NULL) + ringpool_sleep(0);
}

static const uint64_t sizes[] = {0, 16 * KIB, 16 * KIB + 1, 100000, 8192 * KIB};

TEST_EACH(a_fiber_can_use_all_of_its_stack, i, LENGTH(sizes))
{
	struct ringpool_job fiber = {0};

	start(sizes[i]);
	ringpool_prep_fiber(&fiber, use_stack, (void *)(sizes[i] ? sizes[i] : 256 * KIB));
	require_eq(ringpool_run(pool, &fiber), 0);
	pool_finish(pool);
}

static void make_each_kind_of_call(struct ringpool *own)
{
	struct ringpool_job job = {0};
	const struct pair pair = socket_pair();
	char byte;

	require_eq(ringpool_send(pair.far, "x", 1, AN_HOUR), 1);
	require_eq(ringpool_recv(pair.near, &byte, 1, AN_HOUR), 1);
	require_eq(ringpool_call(empty_task, NULL), 0);
	ringpool_prep_fiber(&job, empty_task, NULL);
	require_eq(submit_and_wait(own, &job, IN_GROUP_WAIT), 0);
	require_eq(ringpool_close(pair.near), 0);
}

TEST_EACH(the_smallest_stack_is_enough_for_the_librarys_calls, only_run UNUSED, !SANITIZED)
{
	start(16 * KIB);
	in_caller(pool, FIBER_CALLER, make_each_kind_of_call);
	pool_finish(pool);
}

TEST(each_pool_has_stacks_of_its_own_size)
{
	struct ringpool_job fiber = {0};

	start(64 * KIB);
	ringpool_prep_fiber(&fiber, use_stack, (void *)(64 * KIB));
	require_eq(ringpool_run(pool, &fiber), 0);

	struct ringpool *const small = pool;

	start(1024 * KIB);
	ringpool_prep_fiber(&fiber, use_stack, (void *)(1024 * KIB));
	require_eq(ringpool_run(pool, &fiber), 0);
	pool_finish(pool);
	pool_finish(small);
}

TEST(a_size_outside_the_limits_is_refused)
{
	const uint64_t wrong[] = {1, 16 * KIB - 1, RINGPOOL_MAX_STACK + 1, UINT64_MAX};
	struct ringpool_options options = default_options();

	for (int i = 0; i < LENGTH(wrong); i++) {
		options.fiber_stack_size = wrong[i];
		require_eq(ringpool_create(&pool, &options), -EINVAL);
		require_text(ringpool_last_error(), "fiber_stack_size");
	}
}

TEST_EACH(the_size_is_fixed_at_creation, is_default, 2)
{
	struct ringpool_options options;

	start(is_default ? 0 : 100000);
	require_eq(ringpool_get_options(pool, &options), 0);
	require(is_default || options.fiber_stack_size == 100000);
	require_eq(ringpool_reconfigure(pool, &options), 0);
	options.fiber_stack_size = 512 * KIB;
	require_eq(ringpool_reconfigure(pool, &options), -EINVAL);
	require(*ringpool_last_error());
	pool_finish(pool);
}

TEST_EACH(only_the_pages_that_are_touched_take_memory, only_run UNUSED, !SANITIZED)
{
	struct ringpool_job fibers[32] = {0};

	start(8192 * KIB);

	const long before = resident_kib();

	for (int i = 0; i < LENGTH(fibers); i++)
		fiber_submit(pool, 1, &fibers[i], gate_fiber, &gate);
	AWAIT(gate.arrived == LENGTH(fibers));
	require(resident_kib() - before < 256 * LENGTH(fibers));
	gate_open(&gate);
	pool_finish(pool);
}

/* Each new stack needs a new guard. */
TEST_EACH(fibers_in_turn_use_the_same_few_stacks, old_guards, 2)
{
	const uint64_t rounds = 40;
	struct ringpool_job fiber = {0};

	if (old_guards)
		pretend_old_guards();
	start(0);
	ringpool_prep_fiber(&fiber, empty_task, NULL);
	require_eq(ringpool_run(pool, &fiber), 0);

	const uint64_t guards = fault_calls(FAULT_GUARD);

	require(guards > 0);
	for (uint64_t i = 0; i < rounds; i++)
		require_eq(ringpool_run(pool, &fiber), 0);
	require(fault_calls(FAULT_GUARD) - guards < rounds / 4);
	pool_finish(pool);
}

TEST_EACH(destroy_gives_back_every_stack, only_run UNUSED, !SANITIZED)
{
	const size_t size = KIB * KIB * KIB;
	struct ringpool_job fibers[2] = {0};
	const long before = mapped_kib();

	start(size / 2);
	for (int i = 0; i < LENGTH(fibers); i++)
		fiber_submit(pool, 1, &fibers[i], gate_fiber, &gate);
	require(mapped_kib() - before >= (long)(size / KIB));
	gate_open(&gate);
	pool_finish(pool);
	require(mapped_kib() - before < (long)(size / KIB / 2));
}

/* ---- Overflow ---- */

#define SIZE (128 * KIB)

static sigjmp_buf before_overflow;
static volatile uintptr_t fault_address;

static void leave_overflow(int signal UNUSED, siginfo_t *info, void *context UNUSED)
{
	fault_address = (uintptr_t)info->si_addr;
	siglongjmp(before_overflow, 1);
}

/* It touches only the far end of each frame, as a function with a large buffer may. */
static __attribute__((noinline)) int recurse(size_t frame, size_t left)
{
	volatile char *buffer = alloca(frame);

	buffer[0] = 0;
	return left < frame ? 0 : recurse(frame, left - frame) + buffer[0];
}

/* Returns how far below its own frame the fault came. */
static int64_t overflow(void *frame)
{
	static char handler_stack[64 * KIB];
	const stack_t alternate = {.ss_sp = handler_stack, .ss_size = sizeof(handler_stack)};
	const struct sigaction action = {.sa_sigaction = leave_overflow,
					 .sa_flags = SA_SIGINFO | SA_ONSTACK};
	sigset_t faults;

	require_eq(gate_fiber(&gate), GATE_PASSED);
	sigemptyset(&faults);
	sigaddset(&faults, SIGSEGV);
	require_eq(sigaltstack(&alternate, NULL), 0);
	require_eq(sigaction(SIGSEGV, &action, NULL), 0);
	require_eq(pthread_sigmask(SIG_UNBLOCK, &faults, NULL), 0);
	if (sigsetjmp(before_overflow, 1) == 0)
		return recurse((size_t)frame, 4 * SIZE);
	require(signal(SIGSEGV, SIG_DFL) != SIG_ERR);
	return (int64_t)((uintptr_t)__builtin_frame_address(0) - fault_address);
}

/* Returns how many bytes of its stack changed while it waited for the latch. */
static int64_t watch_own_stack(void *latch)
{
	volatile char buffer[SIZE - 12 * KIB];
	int64_t changed = 0;

	for (size_t i = 0; i < sizeof(buffer); i++)
		buffer[i] = 1;
	require_eq(ringpool_group_wait(latch, RINGPOOL_FOREVER), 0);
	for (size_t i = 0; i < sizeof(buffer); i++)
		changed += buffer[i] != 1;
	return changed;
}

static const size_t frames[] = {256, 32 * KIB, 60 * KIB};

enum guard {
	USUAL_GUARD,
	OLD_GUARD,
	GUARD_THAT_FAILED_ONCE,
	GUARDS
};

/* A sanitizer has its own handler, and moves buffers off the stack. */
TEST_EACH(an_overflow_faults_in_the_guard_and_touches_no_neighbour, i,
	  SANITIZED ? 0 : GUARDS *LENGTH(frames))
{
	struct ringpool_job neighbours[4] = {0}, fiber = {0};
	struct ringpool_group *latch = latch_new();

	if (i % GUARDS == OLD_GUARD)
		pretend_old_guards();
	start(SIZE);
	ringpool_prep_fiber(&fiber, overflow, (void *)frames[i / GUARDS]);
	for (int n = 0; n < LENGTH(neighbours); n++) {
		if (n == LENGTH(neighbours) / 2) {
			fault_after(FAULT_GUARD, 0, i % GUARDS == GUARD_THAT_FAILED_ONCE, ENOMEM);
			AWAIT(ringpool_submit_to(pool, 1, &fiber, NULL) == 0);
			faults_stop();
		}
		fiber_submit(pool, 1, &neighbours[n], watch_own_stack, latch);
	}
	home_barrier(pool, 1);
	gate_open(&gate);
	require_eq(ringpool_wait(&fiber, hang_ns()), 0);
	require(fiber.result >= (int64_t)(SIZE - SLACK));
	require(fiber.result <= (int64_t)(SIZE + GUARD) + getpagesize());

	require_eq(ringpool_group_release(latch), 0);
	for (int n = 0; n < LENGTH(neighbours); n++)
		require_end(&neighbours[n], RINGPOOL_RAN, 0);
	pool_finish(pool);
	require_eq(ringpool_group_destroy(latch), 0);
}

/* ---- No stack to be had ---- */

static struct ringpool_job fibers[200];

static void never_runs(void *arg UNUSED)
{
	require(false);
}

static int64_t spawn_in_vain(void *go)
{
	require_eq(gate_fiber(go), GATE_PASSED);
	require_eq(ringpool_spawn(pool, 1, never_runs, NULL), -ENOMEM);
	require(*ringpool_last_error());
	return ringpool_sleep(1000);
}

/* Submits fibers until the shortage stops one, and checks that nothing else suffers. */
static void run_short(void (*begin)(void), void (*end)(void), const char *cause)
{
	static struct ringpool_job running;
	struct ringpool_group *group = group_new();
	struct gate go;
	int count = 0, error = 0;

	start(0);
	gate_init(&go);
	fiber_submit(pool, 1, &running, spawn_in_vain, &go);
	home_barrier(pool, 1);
	require(!*ringpool_last_error());

	begin();
	for (; !error; count += !error) {
		require(count < LENGTH(fibers));
		fibers[count].group = group;
		ringpool_prep_fiber(&fibers[count], gate_fiber, &gate);
		error = ringpool_submit(pool, &fibers[count], NULL);
	}
	require_eq(error, -ENOMEM);
	require(*ringpool_last_error());
	require_text(ringpool_last_error(), cause);
	require_eq(fibers[count].outcome, 0);
	require_eq(ringpool_cancel(&fibers[count]), -ENOENT);
	require_eq(ringpool_spawn(pool, RINGPOOL_ANY_HOME, never_runs, NULL), -ENOMEM);
	gate_open(&go);
	require_end(&running, RINGPOOL_RAN, 0);
	end();

	for (int i = count; i < count + 3 && i < LENGTH(fibers); i++)
		fiber_submit(pool, RINGPOOL_ANY_HOME, &fibers[i], gate_fiber, &gate);
	gate_open(&gate);
	pool_finish(pool);
	for (int i = 0; i <= count; i++)
		require_end(&fibers[i], RINGPOOL_RAN, GATE_PASSED);
	require_eq(ringpool_group_destroy(group), 0);
}

static void fail_allocations(void)
{
	fault_after(FAULT_ALLOCATION, 0, FOR_GOOD, ENOMEM);
}

static void fail_guards(void)
{
	fault_after(FAULT_GUARD, 0, FOR_GOOD, ENOMEM);
}

TEST_EACH(without_memory_or_a_guard_a_submit_fails_and_says_why, i, 4)
{
	if (i / 2)
		pretend_old_guards();
	run_short(i % 2 ? fail_guards : fail_allocations, faults_stop, "stack");
}

static rlim_t usual_limit;

static void limit_address_space(void)
{
	usual_limit = set_limit(RLIMIT_AS, ((rlim_t)mapped_kib() + 4096) * KIB);
}

static void free_address_space(void)
{
	set_limit(RLIMIT_AS, usual_limit);
}

/* A sanitizer dies of this shortage, and of the next. */
TEST_EACH(without_address_space_a_submit_fails_and_says_why, old_guards, SANITIZED ? 0 : 2)
{
	if (old_guards)
		pretend_old_guards();
	run_short(limit_address_space, free_address_space, "RLIMIT_AS");
}

/* The sysctl's default. Where it is higher, reaching it takes too long. */
#define USUAL_MAPPINGS 65530

static bool mappings_are_few(void)
{
	FILE *sysctl = fopen("/proc/sys/vm/max_map_count", "re");
	char text[32];
	const bool few = sysctl && fgets(text, sizeof(text), sysctl) &&
			 strtol(text, NULL, 10) <= USUAL_MAPPINGS;

	if (sysctl)
		(void)fclose(sysctl);
	return few;
}

static char *patchwork;

/* Each page that differs from its neighbours makes two more mappings. A few are left. */
static void use_up_mappings(void)
{
	const size_t page = (size_t)getpagesize();
	size_t patches = 0;

	patchwork = mmap(NULL, (USUAL_MAPPINGS + 4) * page, PROT_NONE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	require(patchwork != MAP_FAILED);
	while (mprotect(patchwork + (2 * patches + 1) * page, page, PROT_READ) == 0)
		require(++patches <= USUAL_MAPPINGS / 2);
	require_eq(munmap(patchwork, 10 * page), 0);
}

static void free_mappings(void)
{
	const size_t page = (size_t)getpagesize();

	require_eq(munmap(patchwork + 10 * page, (USUAL_MAPPINGS - 6) * page), 0);
}

TEST_EACH(without_mappings_a_submit_fails_and_names_the_sysctl, only_run UNUSED,
	  !SANITIZED && mappings_are_few())
{
	pretend_old_guards();
	run_short(use_up_mappings, free_mappings, "vm.max_map_count");
}

TEST(a_submit_that_gets_no_stack_keeps_no_place)
{
	struct ringpool_job fiber = {0};

	pool = pool_from(sized_options(RINGPOOL_IO_CREW, 1, 0));
	ringpool_prep_fiber(&fiber, empty_task, NULL);
	fail_guards();
	for (int i = 0; i < 3; i++) {
		require_eq(ringpool_submit(pool, &fiber, NULL), -ENOMEM);
		require_eq(ringpool_submit_to(pool, 1, &fiber, NULL), -ENOMEM);
	}
	faults_stop();
	require_eq(io_stats(pool).accepted, 0);
	require_eq(ringpool_run(pool, &fiber), 0);
	pool_finish(pool);
}
