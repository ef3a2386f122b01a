#include "held_calls.h"

#include "harness.h"

#include <sys/uio.h>

static _Atomic(struct gate *) gates[1024];

void hold_calls(int fd, struct gate *gate)
{
	require(fd >= 0 && fd < LENGTH(gates));
	gates[fd] = gate;
}

/* Other descriptors get a relaxed load only, so that ThreadSanitizer sees no order in them. */
static void hold(int fd, bool for_the_last_time)
{
	if (fd < 0 || fd >= LENGTH(gates) ||
	    !atomic_load_explicit(&gates[fd], memory_order_relaxed))
		return;

	struct gate *gate = for_the_last_time ? atomic_exchange(&gates[fd], NULL) : gates[fd];

	if (gate)
		gate_pass(gate);
}

/* The names must agree with `held_calls_dep` in meson.build. */
#define WRAP(type, name, parameters, arguments, may_wait, closes) \
	type real_##name parameters __asm__("__real_" #name);     \
	type wrap_##name parameters __asm__("__wrap_" #name);     \
	type wrap_##name parameters                               \
	{                                                         \
		if (may_wait)                                     \
			hold(fd, closes);                         \
		return real_##name arguments;                     \
	}

/* clang-format off */
#define WRAP_FALLOCATE(name) \
	WRAP(int, name, (int fd, int mode, off_t offset, off_t len), (fd, mode, offset, len), \
	     true, false)
#define WRAP_TRANSFER(name) \
	WRAP(ssize_t, name, (int fd, const struct iovec *iov, int count, off_t offset, int flags), \
	     (fd, iov, count, offset, flags), !(flags & RWF_NOWAIT), false)

WRAP(int, fsync, (int fd), (fd), true, false)
WRAP(int, fdatasync, (int fd), (fd), true, false)
WRAP(int, close, (int fd), (fd), true, true)
#if defined(__GLIBC__)
WRAP_FALLOCATE(fallocate64)
WRAP_TRANSFER(preadv64v2)
WRAP_TRANSFER(pwritev64v2)
#elif HAVE_PREADV2
WRAP_FALLOCATE(fallocate)
WRAP_TRANSFER(preadv2)
WRAP_TRANSFER(pwritev2)
#else
WRAP_FALLOCATE(fallocate)
/* os/libc.h makes those two calls through syscall(), which always passes six arguments on. */
WRAP(long, syscall, (long number, long fd, long iov, long count, long low, long high, long flags),
     (number, fd, iov, count, low, high, flags),
     (number == SYS_preadv2 || number == SYS_pwritev2) && !(flags & RWF_NOWAIT), false)
#endif
/* clang-format on */
