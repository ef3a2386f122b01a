/* Windows too narrow for chance: one thread stops at the core's race points while the rest go on.
 * The pauses only give a bug time to show. No test needs them to pass. */
#ifndef POINTS_H
#define POINTS_H

#include "harness.h"
#include "permits.h"

#define MOMENT RINGPOOL_MS(5)

/* Usually long enough for threads that have nothing to do to fall asleep. */
#define LULL RINGPOOL_MS(1)

/* A size for fibers' stacks. Mapping a slab comes to several points for each stack in it. */
#define FEW_TO_A_SLAB (6 << 20)

/* Plays a scene once for each point that its thread comes to, and once more. */
void at_every_point(void (*scene)(void));

/* The scene's thread is the one that has an interlude. It runs that once, at the scene's point. */
extern _Thread_local void (*interlude)(void);

/* If it is set, every thread calls it at every point, except from within it. */
extern void (*_Atomic on_every_point)(void);

/* An interlude that lasts until go_on(). If that has come first, the thread does not stop. */
void stand_still(void);
bool is_standing(void);
void go_on(void);

bool is_asleep(pid_t thread);

/* A thread of the host's that makes one call. */
struct host {
	void (*call)(void);
	bool stops;
	pthread_t thread;
	_Atomic pid_t id;
	atomic_bool returned;
};

void host_start(struct host *host, void (*call)(void));

/* Starts it as the scene's thread, and returns once it stands still or has returned. For a call
 * that waits, `unblock` ends that wait, so that the points after it are reached too. */
void host_run_to_point(struct host *host, void (*call)(void), void (*unblock)(void));

/* Returns once it has returned or sleeps. */
void host_await_rest(const struct host *host);
void host_join(struct host *host);

#endif
