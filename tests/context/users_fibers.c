/* A user's program with fibers, to run under a tool. Its argument names a scene. Some scenes are
 * right, and some have a bug: judge.py knows what the tool must say of each. */
#include <ringpool.h>

#include <alloca.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define FIBERS 20
#define NOINLINE __attribute__((noinline))
#define require(condition) require_at(condition, __LINE__)

static struct ringpool *pool;
static sem_t arrived;

static void require_at(bool holds, int line)
{
	if (!holds) {
		fprintf(stderr, "failed at line %d\n", line);
		_exit(2);
	}
}

static void *identity(void *pointer)
{
	return pointer;
}

/* The compiler must take it that the memory is used. An asm statement would keep clang from moving
 * the function's variables to AddressSanitizer's fake stack. */
static void *(*const volatile escape)(void *) = identity;

static void start_pool(void)
{
	struct ringpool_options options;

	ringpool_options_init(&options);
	options.io.core_workers = options.io.max_workers = 2;
	require(ringpool_create(&pool, &options) == 0);
}

static void end_pool(void)
{
	require(ringpool_destroy(pool, RINGPOOL_FOREVER) == 0);
}

/* Runs `count` fibers at once, on both homes by turns. */
static void run_fibers(ringpool_task_fn *fn, int count, int first_home)
{
	struct ringpool_job jobs[FIBERS] = {0};

	for (int i = 0; i < count; i++) {
		ringpool_prep_fiber(&jobs[i], fn, NULL);
		require(ringpool_submit_to(pool, (first_home + i) % 2 + 1, &jobs[i], NULL) == 0);
	}
	for (int i = 0; i < count; i++)
		require(ringpool_wait(&jobs[i], RINGPOOL_FOREVER) == 0);
}

/* ---- Scenes that are right ---- */

static _Atomic(char *) a_stack;

void poison(const void *low, size_t size) __asm__("__asan_poison_memory_region")
	__attribute__((weak));

static int64_t fill(void *buffer)
{
	memset(buffer, 'x', 100);
	return 0;
}

/* Leaves frames without returning from them, as an exception does. */
NOINLINE static void leap(jmp_buf *back, int depth)
{
	char buffer[100];

	fill(escape(buffer));
	ringpool_sleep(0);
	if (depth)
		leap(back, depth - 1);
	if (escape(back))
		longjmp(*back, 1);
	escape(buffer);
}

/* On the real stack, even where AddressSanitizer moves variables off it. */
NOINLINE static void sweep_stack(void)
{
	const size_t size = 16 * 1024 + (size_t)escape(NULL);

	escape(memset(alloca(size), 1, size));
}

static int64_t work(void *arg)
{
	char sent[100], received[100];
	jmp_buf back;
	int pair[2];

	atomic_store_explicit(&a_stack, __builtin_frame_address(0), memory_order_relaxed);
	sweep_stack();
	require(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
	require(ringpool_call(fill, sent) == 0);
	require(ringpool_send(pair[0], sent, sizeof(sent), RINGPOOL_FOREVER) == sizeof(sent));
	require(ringpool_recv(pair[1], received, sizeof(received), RINGPOOL_FOREVER) ==
		sizeof(sent));
	require(memcmp(sent, received, sizeof(sent)) == 0);
	require(ringpool_close(pair[0]) == 0 && ringpool_close(pair[1]) == 0);
	if (!setjmp(back))
		leap(&back, 3);
	sweep_stack();
	if (poison) /* as a frame leaves it when code that is not instrumented jumps past */
		poison((char *)__builtin_frame_address(0) - 4096, 1024);
	return (intptr_t)arg;
}

static char *page_of_a_stack(void)
{
	return a_stack - (uintptr_t)a_stack % (uintptr_t)getpagesize();
}

/* Stacks go to other fibers and homes, and then their addresses to the program. */
static void reuse(void)
{
	const size_t size = (size_t)getpagesize() * 2;

	for (int pools = 0; pools < 2; pools++) {
		for (int round = 0; round < 3; round++)
			run_fibers(work, FIBERS, round);
		end_pool();

		char *const memory =
			mmap(page_of_a_stack() - size / 2, size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		require(memory != MAP_FAILED);
		memset(memory, 1, size);
		munmap(escape(memory), size);
		start_pool();
	}
	end_pool();
}

static void linger(void *arg)
{
	char buffer[1];

	sem_post(&arrived);
	ringpool_recv_idle(*(int *)arg, buffer, sizeof(buffer), RINGPOOL_FOREVER);
}

/* Idle stacks lose their pages and are used again. One fiber keeps them from being unmapped. */
static void idle(void)
{
	static int pair[2];
	unsigned char resident = 1;

	require(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
	require(ringpool_spawn(pool, 1, linger, pair) == 0);
	sem_wait(&arrived);
	run_fibers(work, 1, 0);
	while (mincore(page_of_a_stack(), 1, &resident) == 0 && resident & 1)
		usleep(10000);
	run_fibers(work, FIBERS, 1);
	end_pool();
}

static int64_t short_fiber(void *arg)
{
	char buffer[100];

	fill(escape(buffer));
	return ringpool_sleep(0) + (intptr_t)arg;
}

static int64_t start_many(void *arg)
{
	for (int i = 0; i < 70000; i++) {
		struct ringpool_job job = {0};

		ringpool_prep_fiber(&job, short_fiber, NULL);
		require(ringpool_run(pool, &job) == 0);
	}
	return (intptr_t)arg;
}

/* More than ThreadSanitizer can have threads, or frames in one. */
static void many(void)
{
	run_fibers(start_many, 1, 0);
	end_pool();
}

/* Only a register or the stack points to one block, and only an array to the other. */
static void hold_memory(void *arg)
{
	void *const plain = escape(malloc(1001));
	void *array[4] = {arg, malloc(1002)};

	escape(array);
	sweep_stack(); /* of stray copies */
	sem_post(&arrived);
	ringpool_sleep(RINGPOOL_MS(3600 * 1000));
	free(plain);
	free(array[1]);
}

static int64_t exit_now(void *arg)
{
	exit((int)(intptr_t)arg);
}

static void exit_in_main(void)
{
	for (int i = 0; i < FIBERS; i++)
		require(ringpool_spawn(pool, i % 2 + 1, hold_memory, NULL) == 0);
	for (int i = 0; i < FIBERS; i++)
		sem_wait(&arrived);
	run_fibers(short_fiber, 2, 0); /* by then, those at both homes are suspended */
}

static void exit_in_fiber(void)
{
	exit_in_main();
	run_fibers(exit_now, 1, 0);
}

/* ---- Scenes with a bug ---- */

static int64_t overflowing_fiber(void *arg)
{
	char buffer[100];
	char *const pointer = escape(buffer);

	ringpool_sleep(0);
	pointer[sizeof(buffer)] = 1;
	escape(buffer);
	return (intptr_t)arg;
}

static void overflow(void)
{
	run_fibers(overflowing_fiber, 2, 0);
}

static char *volatile dangling;

static int64_t dangling_fiber(void *arg)
{
	char buffer[100];

	dangling = escape(buffer);
	return ringpool_sleep(0) + (intptr_t)arg;
}

static void dangle(void)
{
	run_fibers(dangling_fiber, 1, 0);
	*dangling = 1;
}

static int64_t leaking_fiber(void *arg)
{
	escape(malloc(1003));
	return ringpool_sleep(0) + (intptr_t)arg; /* NOLINT(clang-analyzer-unix.Malloc) */
}

static void leak(void)
{
	run_fibers(leaking_fiber, FIBERS, 0);
	end_pool();
}

/* They write in turn, since ThreadSanitizer may miss writes at the same instant. Relaxed atomics
 * order nothing. */
static int64_t racing_fiber(void *arg)
{
	static atomic_int tickets, turn;
	static volatile int64_t shared;

	ringpool_sleep(0);

	const int ticket = atomic_fetch_add_explicit(&tickets, 1, memory_order_relaxed);

	while (atomic_load_explicit(&turn, memory_order_relaxed) != ticket)
		usleep(1000);
	shared++;
	atomic_fetch_add_explicit(&turn, 1, memory_order_relaxed);
	while (atomic_load_explicit(&turn, memory_order_relaxed) != 2)
		usleep(1000);
	return (intptr_t)arg;
}

static void race(void)
{
	run_fibers(racing_fiber, 2, 0);
	end_pool();
}

static int64_t careless_fiber(void *arg)
{
	char buffer[100];
	const char *const pointer = escape(buffer);

	ringpool_sleep(0);
	if (pointer[50] == 'x') /* NOLINT(clang-analyzer-core.UndefinedBinaryOperatorResult) */
		puts("x");
	return (intptr_t)arg;
}

static void uninitialised(void)
{
	run_fibers(short_fiber, 1, 0);
	run_fibers(careless_fiber, 1, 0);
	end_pool();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{"reuse", reuse},
		{"idle", idle},
		{"many", many},
		{"exit-in-main", exit_in_main},
		{"exit-in-fiber", exit_in_fiber},
		{"overflow", overflow},
		{"dangle", dangle},
		{"leak", leak},
		{"race", race},
		{"uninitialised", uninitialised},
	};

	require(argc == 2 && sem_init(&arrived, 0, 0) == 0);
	for (size_t i = 0; i < sizeof(scenes) / sizeof(scenes[0]); i++) {
		if (strcmp(argv[1], scenes[i].name) == 0) {
			start_pool();
			scenes[i].play();
			return 0;
		}
	}
	require(false);
}
