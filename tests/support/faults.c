#include "faults.h"

#include "harness.h"

#include <liburing.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

/* Relaxed throughout, so that ThreadSanitizer sees no order that the library did not make. */
#define get(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define set(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)
#define bump(field) atomic_fetch_add_explicit(&(field), 1, memory_order_relaxed)

static struct plan {
	_Atomic uint64_t calls, hits, armed_at, skip, count;
	_Atomic uint32_t odds;
	atomic_int error;
} plans[FAULTS];

static _Thread_local uint64_t own_calls[FAULTS];

static void arm(struct plan *plan, uint64_t skip, uint64_t count, uint32_t odds, int error)
{
	set(plan->count, 0);
	set(plan->armed_at, get(plan->calls));
	set(plan->skip, skip);
	set(plan->odds, odds);
	set(plan->error, error);
	atomic_store(&plan->count, count);
}

void fault_after(enum fault fault, uint64_t skip, uint64_t count, int error)
{
	arm(&plans[fault], skip, count, 1, error);
}

void fault_sometimes(enum fault fault, uint32_t odds, int error)
{
	arm(&plans[fault], 0, FOR_GOOD, odds, error);
}

void faults_stop(void)
{
	for (int fault = 0; fault < FAULTS; fault++)
		set(plans[fault].count, 0);
}

uint64_t fault_calls(enum fault fault)
{
	return get(plans[fault].calls);
}

uint64_t fault_hits(enum fault fault)
{
	return get(plans[fault].hits);
}

uint64_t fault_own_calls(enum fault fault)
{
	return own_calls[fault];
}

/* Whether this call fails. If so, errno says how. */
static bool strikes(enum fault fault)
{
	struct plan *plan = &plans[fault];
	const uint64_t calls = bump(plan->calls);

	own_calls[fault]++;
	if (!get(plan->count))
		return false;

	const uint64_t count = atomic_load(&plan->count), call = calls - get(plan->armed_at);
	const uint32_t scattered = (uint32_t)((call + 1) * UINT64_C(0x9e3779b97f4a7c15) >> 32);

	if (call < get(plan->skip) || call - get(plan->skip) >= count ||
	    scattered % get(plan->odds))
		return false;
	bump(plan->hits);
	errno = get(plan->error);
	return true;
}

/* The names must agree with `faults_dep` in meson.build. */
#define WRAP(type, name, parameters, arguments, fault, failure)            \
	type real_##name parameters __asm__("__real_" #name);              \
	type wrap_##name parameters __asm__("__wrap_" #name);              \
	type wrap_##name parameters                                        \
	{                                                                  \
		return strikes(fault) ? (failure) : real_##name arguments; \
	}

/* clang-format off */
WRAP(void *, malloc, (size_t size), (size), FAULT_ALLOCATION, NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), FAULT_ALLOCATION, NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), FAULT_ALLOCATION, NULL)
WRAP(void *, aligned_alloc, (size_t align, size_t size), (align, size), FAULT_ALLOCATION, NULL)
#ifdef __GLIBC__
WRAP(void *, mmap64, (void *at, size_t size, int prot, int flags, int fd, off_t offset),
     (at, size, prot, flags, fd, offset), FAULT_ALLOCATION, MAP_FAILED)
#else
WRAP(void *, mmap, (void *at, size_t size, int prot, int flags, int fd, off_t offset),
     (at, size, prot, flags, fd, offset), FAULT_ALLOCATION, MAP_FAILED)
#endif
WRAP(int, pthread_create,
     (pthread_t *thread, const pthread_attr_t *attr, void *(*fn)(void *), void *arg),
     (thread, attr, fn, arg), FAULT_THREAD, errno)
WRAP(int, eventfd, (unsigned value, int flags), (value, flags), FAULT_EVENTFD, -1)
WRAP(int, io_uring_queue_init_params,
     (unsigned size, struct io_uring *ring, struct io_uring_params *params),
     (size, ring, params), FAULT_RING, -errno)
WRAP(int, io_uring_ring_dontfork, (struct io_uring *ring), (ring), FAULT_RING, -errno)
WRAP(int, io_uring_register_iowq_max_workers, (struct io_uring *ring, unsigned *limits),
     (ring, limits), FAULT_RING, -errno)
WRAP(int, io_uring_register_ring_fd, (struct io_uring *ring), (ring), FAULT_RING, -errno)
WRAP(int, io_uring_register_buf_ring,
     (struct io_uring *ring, struct io_uring_buf_reg *reg, unsigned flags),
     (ring, reg, flags), FAULT_RING, -errno)
WRAP(int, epoll_create1, (int flags), (flags), FAULT_RING, -1)
WRAP(int, timerfd_create, (int clock, int flags), (clock, flags), FAULT_RING, -1)
WRAP(int, mprotect, (void *at, size_t size, int prot), (at, size, prot), FAULT_GUARD, -1)
/* clang-format on */

typedef int advise_fn(void *at, size_t size, int advice);
advise_fn real_advise __asm__("__real_madvise");
advise_fn wrap_advise __asm__("__wrap_madvise");

int wrap_advise(void *at, size_t size, int advice)
{
	if (advice == GUARD_ADVICE && strikes(FAULT_GUARD))
		return -1;
	return real_advise(at, size, advice);
}

typedef int control_fn(int set, int operation, int fd, struct epoll_event *event);
control_fn real_control __asm__("__real_epoll_ctl");
control_fn wrap_control __asm__("__wrap_epoll_ctl");

/* The other operations allocate nothing. */
int wrap_control(int set, int operation, int fd, struct epoll_event *event)
{
	if (operation == EPOLL_CTL_ADD && strikes(FAULT_RING))
		return -1;
	return real_control(set, operation, fd, event);
}

typedef int await_fn(int set, struct epoll_event *events, int most, int timeout_ms);
await_fn real_await __asm__("__real_epoll_wait");
await_fn wrap_await __asm__("__wrap_epoll_wait");

/* EINTR is the only way for it to fail. */
int wrap_await(int set, struct epoll_event *events, int most, int timeout_ms)
{
	if (!strikes(FAULT_ENTER))
		return real_await(set, events, most, timeout_ms);
	if (errno == SHORT_SUBMIT)
		return real_await(set, events, 1, timeout_ms);
	errno = EINTR;
	return -1;
}

typedef int enter_fn(unsigned fd, unsigned submit, unsigned wait, unsigned flags, void *arg,
		     size_t size);
enter_fn real_enter __asm__("__real_io_uring_enter2");
enter_fn wrap_enter __asm__("__wrap_io_uring_enter2");

int wrap_enter(unsigned fd, unsigned submit, unsigned wait, unsigned flags, void *arg, size_t size)
{
	if (!strikes(FAULT_ENTER))
		return real_enter(fd, submit, wait, flags, arg, size);
	return errno == SHORT_SUBMIT ? real_enter(fd, submit / 2, wait, flags, arg, size) : -errno;
}

typedef int collect_fn(struct io_uring *ring);
collect_fn real_collect __asm__("__real_io_uring_submit_and_get_events");
collect_fn wrap_collect __asm__("__wrap_io_uring_submit_and_get_events");

/* A kernel that stops short does not collect. */
int wrap_collect(struct io_uring *ring)
{
	const unsigned queued = io_uring_sq_ready(ring);

	if (!strikes(FAULT_ENTER) || (errno == SHORT_SUBMIT && !queued))
		return real_collect(ring);
	if (errno != SHORT_SUBMIT)
		return -errno;
	ring->sq.sqe_head = ring->sq.sqe_tail;
	io_uring_smp_store_release(ring->sq.ktail, ring->sq.sqe_tail);
	return real_enter((unsigned)ring->ring_fd, queued / 2, 0, 0, NULL, 0);
}

static atomic_bool swap_pretended;

void pretend_swap(bool has_swap)
{
	set(swap_pretended, has_swap);
}

int real_sysinfo(struct sysinfo *info) __asm__("__real_sysinfo");
int wrap_sysinfo(struct sysinfo *info) __asm__("__wrap_sysinfo");

int wrap_sysinfo(struct sysinfo *info)
{
	const int result = real_sysinfo(info);

	info->totalswap = get(swap_pretended);
	return result;
}
