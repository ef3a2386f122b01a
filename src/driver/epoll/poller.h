/* One thread's epoll set, with its bell and a timer in it.
 *
 * The timer is a timerfd. epoll_wait(2) counts in milliseconds, sandboxes may lack epoll_pwait2(2),
 * and both let a timeout come 50 µs late. */
#pragma once

#include "os/bell.h"
#include "os/clock.h"

#include <sys/epoll.h>

/* The `data` of any other registration must be less than these. */
#define DATA_OF_TIMER (UINT64_MAX - 1)
#define DATA_OF_BELL UINT64_MAX

struct poller {
	int fd, timer;
	uint64_t timer_due; /* NEVER while it is not set */
	struct bell *bell;
};

/* Opens the bell too. */
int poller_open(struct poller *poller, struct bell *bell) SYMBOL(poller_open);
void poller_close(struct poller *poller) SYMBOL(poller_close);

/* Starts a new set, with only the bell and the timer. The caller closes the old one. */
int poller_renew(struct poller *poller) SYMBOL(poller_renew);

/* epoll_ctl(2). Returns 0 or -errno. */
int poller_control(const struct poller *poller, int operation, int fd, uint32_t events,
		   uint64_t data) SYMBOL(poller_control);

/* Waits until `deadline` at the latest; with 0, not at all. Returns how many events it has put in
 * `events`, which leaves out the bell's and the timer's. */
unsigned poller_wait(struct poller *poller, uint64_t deadline, struct epoll_event *events,
		     unsigned most) SYMBOL(poller_wait);
