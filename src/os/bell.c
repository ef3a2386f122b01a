#include "os/bell.h"

#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A ring's poll and an epoll set report every write, so a driver never reads the eventfd. */
int bell_open(struct bell *bell)
{
	if (bell->fd < 0)
		bell->fd = eventfd(0, EFD_CLOEXEC);
	return bell->fd < 0 ? -errno : 0;
}

void bell_close(struct bell *bell)
{
	const uint64_t writers = atomic_load(&bell->state) % BELL_SLEEP / BELL_WRITER;

	if (bell->fd >= 0 && !writers) {
		close(bell->fd);
		bell->fd = -1;
	}
}

void eventfd_signal(int fd)
{
	const eventfd_t one = 1;
	const int saved = errno;

	race_point();
	syscall(SYS_write, fd, &one, sizeof(one));
	errno = saved;
}

/* A write that was for an earlier sleep says nothing about the present one. */
static void finish_writing(struct bell *bell, uint64_t sleep)
{
	uint64_t state = load_relaxed(&bell->state);

	race_point();
	while (!atomic_compare_exchange_weak(
		&bell->state, &state,
		(state - BELL_WRITER) | (state / BELL_SLEEP == sleep ? BELL_WRITTEN : 0)))
		;
}

void bell_ring_anew(struct bell *bell)
{
	uint64_t state = atomic_load(&bell->state);

	do {
		if (bell_has_reached_owner(state))
			return;
	} while (!atomic_compare_exchange_weak(&bell->state, &state,
					       (state | BELL_RUNG) +
						       (state & BELL_ASLEEP ? BELL_WRITER : 0)));
	if (state & BELL_ASLEEP) {
		eventfd_signal(bell->fd);
		finish_writing(bell, state / BELL_SLEEP);
	}
}
