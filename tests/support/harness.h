/*
 * What the suites share. A source file is a suite, named after the file, and each test runs in a
 * process of its own. Helpers fail the test rather than return errors.
 */
#ifndef HARNESS_H
#define HARNESS_H

#include <ringpool.h>

#include "os/libc.h"

#include <check.h>
#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define UNUSED __attribute__((unused))

/* For listen(). It is the kernel's SOMAXCONN; musl's is 128. */
#define LONG_BACKLOG 4096

/* gcc and clang each have their own way to say so. */
#ifdef __has_feature
#define HAS_FEATURE(name) __has_feature(name)
#else
#define HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_THREAD__) || HAS_FEATURE(thread_sanitizer)
#define THREAD_SANITIZED 1
#else
#define THREAD_SANITIZED 0
#endif

#if defined(__SANITIZE_ADDRESS__) || HAS_FEATURE(address_sanitizer) || THREAD_SANITIZED
#define SANITIZED 1
#else
#define SANITIZED 0
#endif

/* GNU's basename(), which musl does not have. */
static inline const char *last_part(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* ---- Tests: main.c and fail.c ---- */

void register_test(const TTest *test, int runs);

/* Defines a test that runs once for each value of `index` from 0 to `runs` - 1. */
#define TEST_EACH(name, index, runs)                                         \
	static void name(int);                                               \
	__attribute__((constructor)) static void register_##name(void)       \
	{                                                                    \
		static const TTest test = {#name, name, __FILE__, __LINE__}; \
		register_test(&test, runs);                                  \
	}                                                                    \
	static void name(int index) /* NOLINT(bugprone-macro-parentheses) */

#define TEST(name) TEST_EACH(name, only_run UNUSED, 1)
#define TEST_CREWS(name, crew) TEST_EACH(name, crew, 2)

/* Defines a test whose ringpool_run() calls use an IO worker's ring, and then a task's own. */
#define TEST_RINGS(name, pool)                            \
	static void name##_body(struct ringpool *);       \
	TEST_EACH(name, own_ring, 2)                      \
	{                                                 \
		with_default_pool(name##_body, own_ring); \
	}                                                 \
	static void name##_body(struct ringpool *pool) /* NOLINT(bugprone-macro-parentheses) */

/* Check's assertions write to a file even when they hold. These suit hot loops and pool threads. */
#define require(condition) require_at(condition, #condition, __FILE__, __LINE__)
#define require_eq(actual, expected) \
	require_eq_at((int64_t)(actual), (int64_t)(expected), #actual, __FILE__, __LINE__)
#define require_text(text, part) require_text_at(text, part, __FILE__, __LINE__)

_Noreturn void fail_at(const char *file, int line, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void require_eq_at(int64_t actual, int64_t expected, const char *what, const char *file, int line);
void require_text_at(const char *text, const char *part, const char *file, int line);

static inline void require_at(bool holds, const char *what, const char *file, int line)
{
	if (!holds)
		fail_at(file, line, "not true: %s", what);
}

/* ---- Waiting: wait.c ---- */

/* Longer than any test lasts. */
#define AN_HOUR RINGPOOL_MS(3600 * 1000)

uint64_t now_ns(void);
void pause_ns(uint64_t ns);
void spin_ns(uint64_t ns);

/* How long a wait may take before it counts as a hang. Scaled by CK_TIMEOUT_MULTIPLIER. */
uint64_t hang_ns(void);

/* Polls until `condition` holds. */
#define AWAIT(condition)                                                          \
	do {                                                                      \
		const uint64_t await_start = now_ns();                            \
		while (!(condition))                                              \
			await_again(await_start, #condition, __FILE__, __LINE__); \
	} while (0)

void await_again(uint64_t start, const char *what, const char *file, int line);

/* Holds threads and IO jobs until it is opened, for good. */
struct gate {
	int fd; /* readable once open */
	atomic_bool open;
	atomic_int arrived; /* threads that have reached it */
};

/* The result of a job that a gate has let through. */
#define GATE_PASSED POLLIN

void gate_init(struct gate *gate);
void gate_open(struct gate *gate);
void gate_pass(struct gate *gate);
int64_t gate_task(void *gate);

pthread_t thread_start(void *(*fn)(void *), void *arg);
void thread_join(pthread_t thread);

/* ---- Pools: pools.c ---- */

/* Whether this run is of the io_uring driver: see with_driver.c. As a factor of a test's runs, it
 * leaves out what is about io_uring itself. */
bool on_uring(void);

struct ringpool_options default_options(void);
struct ringpool_crew_options *crew_options(struct ringpool_options *options,
					   enum ringpool_crew crew);

/* The defaults, but `crew` grows eagerly to `workers` that carry one job each. */
struct ringpool_options sized_options(enum ringpool_crew crew, uint32_t workers, uint32_t queue);

/* The defaults, with exactly `homes` IO workers. */
struct ringpool_options homes_options(uint32_t homes);

struct ringpool *pool_from(struct ringpool_options options);
struct ringpool *pool_default(void);
struct ringpool_crew_stats crew_stats(struct ringpool *pool, enum ringpool_crew crew);
void pool_settle(struct ringpool *pool);

/* Waits for the work, checks that every accepted job has one outcome, and destroys the pool. */
void pool_finish(struct ringpool *pool);

void with_default_pool(void (*fn)(struct ringpool *), bool as_task);
uint32_t usable_cpus(void);
struct ringpool_group *group_new(void);

/* A pool with one worker in `crew`. It and the queue are full of futures that wait at `gate`. */
struct full_pool {
	struct ringpool *pool;
	struct gate gate;
	struct ringpool_job running, queued[8];
};

/* Takes the queue's length from `options`, which come from sized_options(crew, 1, ...). */
void full_pool_start(struct full_pool *full, enum ringpool_crew crew,
		     struct ringpool_options options);
void full_pool_finish(struct full_pool *full);

/* ---- Jobs: jobs.c ---- */

int64_t empty_task(void *arg);
int64_t count_task(void *atomic_int_counter);
void count_call(void *atomic_int_counter);
int64_t thread_id_task(void *arg);

/* A job for `crew` that ends at once, with result 0. */
void prep_quick(struct ringpool_job *job, enum ringpool_crew crew);

/* A job for `crew` that holds its place until the gate opens. */
void prep_gated(struct ringpool_job *job, enum ringpool_crew crew, struct gate *gate);

/* Submits `count` gated futures. */
void submit_gated(struct ringpool *pool, enum ringpool_crew crew, struct gate *gate,
		  struct ringpool_job *jobs, int count);

/* Waits for a future, and checks how it ended. */
#define require_end(job, outcome, result) require_end_at(job, outcome, result, __FILE__, __LINE__)
void require_end_at(struct ringpool_job *job, enum ringpool_outcome outcome, int64_t result,
		    const char *file, int line);

/* A job that records its callback: submit it with probe_done. */
struct probe {
	struct ringpool_job job;
	uint32_t home;
	pid_t thread;
	atomic_int calls;
};

void probe_done(struct ringpool_job *job, int64_t result);

/* Waits for the callback, and checks that it came once and how the job ended. */
#define require_probe(probe, outcome, result) \
	require_probe_at(probe, outcome, result, __FILE__, __LINE__)
void require_probe_at(struct probe *probe, enum ringpool_outcome outcome, int64_t result,
		      const char *file, int line);

/* Runs `fn(pool)` as a task, or in a callback at `home`, and waits for it. */
void in_task(struct ringpool *pool, void (*fn)(struct ringpool *));
void in_callback(struct ringpool *pool, uint32_t home, void (*fn)(struct ringpool *));

/* Returns once `home` has dealt with every job and completion that it had before the call. */
void home_barrier(struct ringpool *pool, uint32_t home);

/* Returns once home 1 has seen `ns` pass, and so has fired every timer that was due by then. */
void home_sleep(struct ringpool *pool, uint64_t ns);

/* A thread that submits `job` as a future, for submits that may wait. */
struct submitter {
	struct ringpool_job job;
	struct ringpool *pool;
	pthread_t thread;
	int error;
	atomic_bool returned;
};

void submitter_start(struct submitter *submitter, struct ringpool *pool);

/* Returns what the submit did. */
int submitter_join(struct submitter *submitter);

/* ---- Descriptors and data: files.c ---- */

/* Two connected descriptors. Of a pipe, `near` is the end that reads. */
struct pair {
	int near, far;
};

struct pair pipe_pair(void);
struct pair socket_pair(void);
struct pair unix_pair(int type);

/* A terminal in raw mode, and at `far` its master. Both are -1 on a system that has none. */
struct pair terminal_pair(void);

/* Listens on loopback, and says where. */
int tcp_listener(struct sockaddr_in *address);
int tcp_client(const struct sockaddr_in *address);
struct pair tcp_pair(void);

/* Binds on loopback, and says where. */
int udp_socket(struct sockaddr_in *address);
struct pair udp_pair(void);

/* Closes a connection so that its peer gets a reset. */
void tcp_reset(int fd);

/* An empty file without a name. */
int scratch_file(void);

/* The same on tmpfs, wherever the others are. */
int memory_file(void);

/* An empty directory, which is removed with its contents when the process exits. */
int scratch_dir(void);

void write_all(int fd, const void *data, size_t size);
void read_all(int fd, void *data, size_t size);

/* Writes zeros until the next write would wait, and returns how many. */
size_t fill_up(int fd);
void skip_bytes(int fd, size_t size);
int unread_bytes(int fd);

/* Returns a file's first 64 KiB as a string, which lasts until the next call. */
const char *file_text(int fd);
int count_text(const char *text, const char *part);

/* Steps a seeded generator; `state` must not be 0. */
uint32_t next_random(uint32_t *state);

/* Returns `size` bytes, the same on every call, for the caller to free. */
char *random_bytes(size_t size);

/* ---- A steady load of IO and tasks: load.c ---- */

struct load {
	struct ringpool *pool;
	atomic_bool stopping;
	struct relay {
		struct ringpool_job job;
		struct load *load;
		struct pair pair;
		int leg;
		uint64_t sent, received;
		_Atomic uint64_t laps;
	} relays[4];
};

void load_start(struct load *load, struct ringpool *pool);
void load_await_progress(struct load *load);

/* Checks that it still moves, stops it, and finishes its pool. */
void load_finish(struct load *load);

/* ---- The test's own process: process.c ---- */

int open_descriptors(void);

/* Lowers the limit so that no descriptor can be made, and raises it again. */
void forbid_descriptors(void);
void allow_descriptors(void);

/* Sets a soft limit, and returns the one that it replaces. */
rlim_t set_limit(int resource, rlim_t value);

/* Raises the descriptors' limit as far as it goes, and returns it. */
int raise_descriptor_limit(void);

/* Becomes a user whom limits bind, for good. */
void drop_privileges(void);

/* Counts the threads whose names start with `prefix`, or sums a field of their /proc status. */
int threads_named(const char *prefix);
long threads_status_sum(const char *prefix, const char *field);

/* The helpers of a pool with the default name, and the kernel's threads for all rings. */
int helper_threads(void);
int kernel_threads(void);

/* Whether one of those threads is asleep. */
bool thread_sleeps(const char *prefix);

/* Waits for `ns`, and returns whether the threads of pools with the default name slept throughout.
 */
bool sleeps_through(uint64_t ns);

long resident_kib(void);
long mapped_kib(void);

/* Grows with each leak. Compare it only between moments when the same threads exist. */
size_t heap_bytes(void);

/* ---- CPUs and stacks: threads.c ---- */

cpu_set_t allowed_cpus(void);

/* Up to `count` of the allowed CPUs, starting with the one that the caller is on. */
cpu_set_t some_cpus(int count);

/* Sets the affinity of every thread of the process, as `taskset -a` does. */
void pin_process(cpu_set_t cpus);

/* The calling thread's stack: its size, and how much of it lies below the calling function. */
size_t stack_size(void);
#define stack_left() stack_below(__builtin_frame_address(0))
size_t stack_below(const void *frame);

/* Calls `fn(arg)` below a buffer of `size` bytes on the stack, having written to all of it. */
int64_t with_stack_used(size_t size, ringpool_task_fn *fn, void *arg);

/* ---- Calls from a chosen thread: agents.c ---- */

/* A thread that makes calls on request, so that a test decides which thread submits when. */
struct agent {
	struct ringpool_job job;
	struct ringpool *pool; /* if it is a task */
	pthread_t thread;
	sem_t asked, answered;
	void (*fn)(void *);
	void *arg;
};

/* Starts it as a task that holds a worker of `pool`, or with NULL as a thread of the host's. */
void agent_start(struct agent *agent, struct ringpool *pool);

/* Has it call `fn(arg)`, and waits for that. */
void agent_call(struct agent *agent, void (*fn)(void *), void *arg);
void agent_stop(struct agent *agent);

/* Takes one from a semaphore, within the hang limit. */
void semaphore_take(sem_t *semaphore);

#endif
