/* The requests that wait for readiness, by descriptor.
 *
 * A registration in an epoll set follows the open file, not the number. Once a descriptor has no
 * job, its user may close it, and if the file stays open elsewhere, the registration can never be
 * removed. So none is left armed without a request: each is one-shot, and one that has not fired is
 * removed when its last request leaves. Each also carries a generation, for the user who closes a
 * descriptor too early.
 *
 * An event wakes the first reader and the first writer, and the descriptor is armed again for the
 * rest. So a thousand receives on one socket cost no more each than one does.
 *
 * Arming is a system call, which a server would make for each request. So a request that `stays`,
 * and has its descriptor to itself, keeps a level-triggered registration. Edges would be cheaper,
 * but a short receive does not prove that nothing is left: the end may have come too, which gVisor
 * does not report.
 *
 * A notice in a socket's error queue, such as a time stamp, is reported at each arming until its
 * user reads it. A request that is woken by nothing else keeps its registration while it makes its
 * call, and if it must wait again, that is edge-triggered. */
#pragma once

#include "driver/epoll/poller.h"
#include "driver/request.h"

struct watches {
	struct poller poller;
	struct watch **by_fd; /* grows to the highest that has waited, like the kernel's table */
	uint32_t size;
	uint32_t count; /* of requests, woken or not */
	uint32_t generation;
	struct list woken;
	struct watch *kept; /* see watches_keep() */
};

int watches_open(struct watches *watches, struct bell *bell) SYMBOL(watches_open);
void watches_close(struct watches *watches) SYMBOL(watches_close);

/* Has it wait as request_awaited_fd() says. Returns 0, or why epoll cannot do that. */
int watches_add(struct watches *watches, struct request *request) SYMBOL(watches_add);

/* Takes a request out, woken or not. False if its descriptor was closed meanwhile. */
bool watches_remove(struct watches *watches, struct request *request) SYMBOL(watches_remove);

/* Whether a request can go on waiting after a call. */
static inline bool request_stays(const struct request *request)
{
	return request->op.name == OP_RECV_STREAM && !request_knows(request, LEARNED_ONE_AT_A_TIME);
}

/* For one that was woken: whether its descriptor's number is still its own, as far as is known. */
bool watch_is_intact(const struct request *request) SYMBOL(watch_is_intact);

/* For one that was woken: keeps its registration if a notice alone can have done that, and says so.
 * Then watches_remove() and watches_add() leave it in place, until watches_let_go(). */
bool watches_keep(struct watches *watches, const struct request *request) SYMBOL(watches_keep);
void watches_let_go(struct watches *watches) SYMBOL(watches_let_go);

/* Has one that was woken, and has made such a call, go on waiting. */
void watches_stay(struct watches *watches, struct request *request) SYMBOL(watches_stay);

/* Waits as poller_wait() does, and moves the requests that may be ready to `woken`, which must be
 * empty. A poll has its events as its `result` then. */
void watches_collect(struct watches *watches, uint64_t deadline) SYMBOL(watches_collect);
