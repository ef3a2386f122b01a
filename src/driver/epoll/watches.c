#include "driver/epoll/watches.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FIRST_TABLE_SIZE 64
#define EVENTS_AT_ONCE 256

#define STAYING EPOLLIN /* level-triggered, and not one-shot */

#define POLL_EVENTS UINT16_MAX /* epoll's have the same values, and its flags lie above them */
#define ALWAYS_REPORTED (EPOLLERR | EPOLLHUP)

/* One descriptor's requests. It lasts for as long as it has any. */
struct watch {
	struct list readers, writers, polls;
	int fd;
	uint32_t generation;
	uint32_t requests;    /* woken or not */
	uint32_t poll_events; /* at least those that `polls` wait for */
	uint32_t armed;       /* as it was given to the kernel; 0 once a one-shot has fired */
	uint32_t events;      /* the last that were reported */
	bool has_notice;      /* its one request has found nothing behind an EPOLLERR */
	bool lost;            /* its descriptor was closed, and it has left the table */
};

int watches_open(struct watches *watches, struct bell *bell)
{
	list_init(&watches->woken);
	return poller_open(&watches->poller, bell);
}

void watches_close(struct watches *watches)
{
	check(!watches->count);
	poller_close(&watches->poller);
	free(watches->by_fd);
}

static struct watch *find_watch(const struct watches *watches, int fd)
{
	return (uint32_t)fd < watches->size ? watches->by_fd[fd] : NULL;
}

static bool make_room_for(struct watches *watches, int fd)
{
	size_t size = max_u64(watches->size, FIRST_TABLE_SIZE);

	while (size <= (size_t)fd)
		size *= 2;
	if (size == watches->size)
		return true;

	struct watch **const grown = calloc(size, sizeof(struct watch *));

	if (!grown)
		return false;
	if (watches->size)
		memcpy(grown, watches->by_fd, watches->size * sizeof(struct watch *));
	free(watches->by_fd);
	watches->by_fd = grown;
	watches->size = (uint32_t)size;
	return true;
}

static struct watch *new_watch(struct watches *watches, int fd)
{
	struct watch *const watch = make_room_for(watches, fd) ? malloc(sizeof(*watch)) : NULL;

	if (!watch)
		return NULL;
	*watch = (struct watch){.fd = fd, .generation = ++watches->generation};
	list_init(&watch->readers);
	list_init(&watch->writers);
	list_init(&watch->polls);
	watches->by_fd[fd] = watch;
	return watch;
}

/* 0 if no request waits. */
static uint32_t wanted_events(const struct watch *watch)
{
	const bool reads = !list_is_empty(&watch->readers),
		   writes = !list_is_empty(&watch->writers);

	if (reads && watch->requests == 1 && !watch->has_notice &&
	    request_stays(request_first(&watch->readers)))
		return STAYING;
	if (!reads && !writes && list_is_empty(&watch->polls))
		return 0;
	return (reads ? EPOLLIN : 0) | (writes ? EPOLLOUT : 0) | watch->poll_events |
	       (watch->has_notice && watch->requests == 1 ? EPOLLET : EPOLLONESHOT);
}

/* The kernel looks at the descriptor then, so nothing that came before is missed. */
static int arm(const struct watches *watches, struct watch *watch, int operation)
{
	const uint32_t wanted = wanted_events(watch);
	const uint32_t events = wanted ? wanted : EPOLLONESHOT;
	const uint64_t data = (uint64_t)watch->fd << 32 | watch->generation;
	const int err = poller_control(&watches->poller, operation, watch->fd, events, data);

	if (!err)
		watch->armed = events;
	return err;
}

/* A registration is gone only if its descriptor was closed. Its requests must not touch whatever
 * has that number now. */
static void lose_watch(struct watches *watches, struct watch *watch)
{
	list_splice(&watches->woken, &watch->readers);
	list_splice(&watches->woken, &watch->writers);
	list_splice(&watches->woken, &watch->polls);
	watches->by_fd[watch->fd] = NULL;
	watch->lost = true;
}

static void arm_again(struct watches *watches, struct watch *watch)
{
	if (unlikely(arm(watches, watch, EPOLL_CTL_MOD)))
		lose_watch(watches, watch);
}

static void join_watch(struct watches *watches, struct watch *watch, struct request *request)
{
	const uint32_t events = request_awaited_events(request);
	struct list *list = events == POLLIN ? &watch->readers : &watch->writers;

	if (request->op.name == OP_POLL) {
		list = &watch->polls;
		watch->poll_events |= events & POLL_EVENTS;
	}
	list_append(list, &request->link);
	request->attempts.way = WAY_EPOLL;
	request->watch = watch;
	watch->requests++;
	watches->count++;
}

int watches_add(struct watches *watches, struct request *request)
{
	const int fd = request_awaited_fd(request);
	struct watch *watch = find_watch(watches, fd);

	if (watch) {
		watch->has_notice = watch == watches->kept;
		join_watch(watches, watch, request);
		if (!watch->has_notice || watch->armed != wanted_events(watch))
			arm_again(watches, watch);
		if (likely(!watch->lost))
			return 0;
		watches_remove(watches, request);
	}
	watch = new_watch(watches, fd);
	if (!watch)
		return -ENOMEM;
	join_watch(watches, watch, request);

	/* An earlier request's one-shot registration is usually still there. */
	const int err = arm(watches, watch, EPOLL_CTL_MOD) ? arm(watches, watch, EPOLL_CTL_ADD) : 0;

	if (err)
		watches_remove(watches, request);
	return err;
}

/* False if its descriptor was closed. */
static bool end_if_unused(struct watches *watches, struct watch *watch)
{
	bool is_intact = !watch->lost;

	if (watch->requests || watch == watches->kept)
		return is_intact;
	if (is_intact) {
		watches->by_fd[watch->fd] = NULL;
		is_intact = !watch->armed ||
			    !poller_control(&watches->poller, EPOLL_CTL_DEL, watch->fd, 0, 0);
	}
	free(watch);
	return is_intact;
}

bool watches_remove(struct watches *watches, struct request *request)
{
	struct watch *const watch = request->watch;

	list_remove(&request->link);
	request->watch = NULL;
	watches->count--;
	watch->requests--;
	return end_if_unused(watches, watch);
}

ALWAYS_INLINE bool watches_keep(struct watches *watches, const struct request *request)
{
	struct watch *const watch = request->watch;

	if (likely(watch->events != EPOLLERR) || watch->requests > 1)
		return false;
	watches->kept = watch;
	return true;
}

void watches_let_go(struct watches *watches)
{
	struct watch *const watch = watches->kept;

	watches->kept = NULL;
	end_if_unused(watches, watch);
}

bool watch_is_intact(const struct request *request)
{
	return !request->watch->lost;
}

ALWAYS_INLINE void watches_stay(struct watches *watches, struct request *request)
{
	struct watch *const watch = request->watch;

	list_remove(&request->link);
	list_append(&watch->readers, &request->link);
	watch->has_notice = false;
	if (unlikely(watch->armed != STAYING || watch->requests > 1))
		arm_again(watches, watch);
}

static void wake_first(struct watches *watches, struct list *list)
{
	struct list *const link = list_pop(list);

	if (link)
		list_append(&watches->woken, link);
}

static void wake_polls(struct watches *watches, struct watch *watch, uint32_t events)
{
	watch->poll_events = 0;
	list_for_each (link, &watch->polls) {
		struct request *const request = container_of(link, struct request, link);
		const uint32_t wanted = request->op.flags & POLL_EVENTS;

		request->result = (int32_t)(events & (wanted | ALWAYS_REPORTED));
		if (request->result) {
			list_remove(link);
			list_append(&watches->woken, link);
		} else {
			watch->poll_events |= wanted;
		}
	}
}

/* False if it comes from a registration that has outlived its descriptor. */
static ALWAYS_INLINE bool wake_for_event(struct watches *watches, uint32_t events, uint64_t data)
{
	struct watch *const watch = find_watch(watches, (int)(data >> 32));

	if (unlikely(!watch || watch->generation != (uint32_t)data))
		return false;
	watch->events = events;
	if (watch->armed & EPOLLONESHOT)
		watch->armed = 0;
	if (events & (EPOLLIN | ALWAYS_REPORTED))
		wake_first(watches, &watch->readers);
	if (events & (EPOLLOUT | ALWAYS_REPORTED))
		wake_first(watches, &watch->writers);
	wake_polls(watches, watch, events);
	if (unlikely(wanted_events(watch)))
		arm_again(watches, watch);
	return true;
}

/* Such a registration could be reported for ever, and nothing can name it to remove it. So the
 * others move to a new set. If there is none to be had, the next report tries again. */
NOINLINE static void leave_stale_set(struct watches *watches)
{
	const struct poller old = watches->poller;

	if (poller_renew(&watches->poller))
		return;
	for (uint32_t fd = 0; fd < watches->size; fd++) {
		struct watch *const watch = watches->by_fd[fd];

		if (watch && (poller_control(&old, EPOLL_CTL_DEL, watch->fd, 0, 0) ||
			      arm(watches, watch, EPOLL_CTL_ADD)))
			lose_watch(watches, watch);
	}
	close(old.fd);
}

/* The woken make their calls before the next collection, and the kernel looks at a descriptor again
 * before it reports it. So the next in line is not woken for what the first has taken. */
ALWAYS_INLINE void watches_collect(struct watches *watches, uint64_t deadline)
{
	struct epoll_event events[EVENTS_AT_ONCE];
	const unsigned count = poller_wait(&watches->poller, deadline, events, EVENTS_AT_ONCE);
	bool is_sound = true;

	check(list_is_empty(&watches->woken));
	for (unsigned i = 0; i < count; i++)
		is_sound &= wake_for_event(watches, events[i].events, events[i].data.u64);
	if (unlikely(!is_sound))
		leave_stale_set(watches);
}
