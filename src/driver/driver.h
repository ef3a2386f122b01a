/* The seam between the pool and the kernel's IO interface. A driver starts, cancels and reaps
 * requests, and sleeps until there is news. Whatever the kernel does oddly is put right below this
 * line, so above it an operation behaves as its system call is documented to, and:
 *
 * - No call here waits for a peer, a terminal or a disk, unless the driver is a DRIVER_FOR_TASKS.
 * - A request that waits for readiness takes no thread.
 * - One attempt at a stream takes a bounded amount from the kernel: RINGPOOL_MAX_HELD_CONNECTIONS,
 *   RINGPOOL_MAX_HELD_BYTES, or one message.
 *
 * Only the thread that opened a driver may use or close it. */
#pragma once

#include <ringpool/driver.h>

#include "driver/request.h"
#include "os/bell.h"

struct driver;
struct helpers;

enum driver_use {
	DRIVER_FOR_TASKS, /* for a thread that may block: to sleep, or for one request at a time */
	DRIVER_FOR_HOMES,
};

struct sleep_condition {
	bool (*holds)(const void *arg);
	const void *arg;
};

/* Opens the bell too. `kind` is not RINGPOOL_DRIVER_AUTO. One that only sleeps needs no helpers. */
int driver_open(struct driver **out, enum ringpool_driver kind, enum driver_use use,
		struct bell *bell, struct helpers *helpers) SYMBOL(driver_open);

/* It must have no attempt under way. */
void driver_close(struct driver *driver) SYMBOL(driver_close);

/* The kernel's RINGPOOL_FEATURE_ bits. */
uint64_t driver_features(struct driver *driver) SYMBOL(driver_features);

/* Queues a request's next attempt, or makes it. The driver has the request until a completion says
 * that the attempt is over. It fails only while the kernel takes nothing: try again after a reap.
 */
bool driver_start(struct driver *driver, struct request *request) SYMBOL(driver_start);

/* Ends the present attempt soon: with its result if it has one by then, or else REQUEST_AGAIN. */
void driver_cancel(struct driver *driver, struct request *request) SYMBOL(driver_cancel);

/* How much waits for a submit or a reap. While that is not 0, the thread must not sleep. */
unsigned driver_backlog(const struct driver *driver) SYMBOL(driver_backlog);

/* Starts what is queued, and collects what has completed. False if that can only be what completed
 * at once. */
bool driver_submit(struct driver *driver) SYMBOL(driver_submit);

/* Starts what is queued, and collects only what completes at once. */
void driver_flush(struct driver *driver) SYMBOL(driver_flush);

/* Sleeps until there is a completion, the bell rings, the deadline passes or `unless` holds. It may
 * return early. Whoever makes `unless` hold must then ring a bell that is asleep. */
void driver_sleep(struct driver *driver, uint64_t deadline, const struct sleep_condition *unless)
	SYMBOL(driver_sleep);

/* A short sleep that is deaf to the bell, which costs its ringers no system call meanwhile. */
void driver_pause(struct driver *driver, uint64_t deadline) SYMBOL(driver_pause);

/* Takes the next completion. False if none has been collected. */
bool driver_reap(struct driver *driver, struct completion *completion) SYMBOL(driver_reap);

/* Takes back an item that came from any driver. With `driver` NULL it is freed. */
void driver_recycle(struct driver *driver, struct item *item) SYMBOL(driver_recycle);
