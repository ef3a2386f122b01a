#include "driver/epoll/poller.h"

#include <sys/timerfd.h>
#include <unistd.h>

int poller_control(const struct poller *poller, int operation, int fd, uint32_t events,
		   uint64_t data)
{
	struct epoll_event event = {.events = events, .data.u64 = data};

	return epoll_ctl(poller->fd, operation, fd, &event) ? -errno : 0;
}

/* Nothing reads the bell or the timer, so they stay readable, and only their edges count. */
int poller_renew(struct poller *poller)
{
	struct poller new = *poller;

	new.fd = epoll_create1(EPOLL_CLOEXEC);
	if (new.fd < 0)
		return -errno;

	int err =
		poller_control(&new, EPOLL_CTL_ADD, new.bell->fd, EPOLLIN | EPOLLET, DATA_OF_BELL);

	if (!err)
		err = poller_control(&new, EPOLL_CTL_ADD, new.timer, EPOLLIN | EPOLLET,
				     DATA_OF_TIMER);
	if (err)
		close(new.fd);
	else
		poller->fd = new.fd;
	return err;
}

static int open_descriptors(struct poller *poller)
{
	poller->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (poller->timer < 0)
		return -errno;

	const int err = bell_open(poller->bell);

	return err ? err : poller_renew(poller);
}

int poller_open(struct poller *poller, struct bell *bell)
{
	*poller = (struct poller){.fd = -1, .timer = -1, .timer_due = NEVER, .bell = bell};

	const int err = open_descriptors(poller);

	if (err)
		poller_close(poller);
	return err;
}

void poller_close(struct poller *poller)
{
	if (poller->fd >= 0)
		close(poller->fd);
	if (poller->timer >= 0)
		close(poller->timer);
	bell_close(poller->bell);
}

/* A busy worker's deadline mostly moves away, and waking once too early is cheaper than setting the
 * timer for each sleep. One without a deadline is not woken at all. */
static void set_timer(struct poller *poller, uint64_t deadline)
{
	if (deadline == poller->timer_due || (deadline > poller->timer_due && deadline != NEVER))
		return;

	const struct itimerspec setting = {.it_value =
						   to_timespec(deadline == NEVER ? 0 : deadline)};

	timerfd_settime(poller->timer, TFD_TIMER_ABSTIME, &setting, NULL);
	poller->timer_due = deadline;
}

ALWAYS_INLINE unsigned poller_wait(struct poller *poller, uint64_t deadline,
				   struct epoll_event *events, unsigned most)
{
	const bool sleeps = deadline && !deadline_passed(deadline);

	if (sleeps)
		set_timer(poller, deadline);

	const int count = epoll_wait(poller->fd, events, (int)most, sleeps ? -1 : 0);
	unsigned kept = 0;

	for (int i = 0; i < count; i++) {
		if (likely(events[i].data.u64 < DATA_OF_TIMER))
			events[kept++] = events[i];
		else if (events[i].data.u64 == DATA_OF_TIMER)
			poller->timer_due = NEVER;
	}
	return kept;
}
