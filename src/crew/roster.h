/* Who works in a crew. Nothing here takes a lock: workers count themselves in and out, anyone may
 * ask for another, and only the supervisor hires (pool/staffing.h). */
#pragma once

#include "crew/growth.h"
#include "os/intake.h"

struct crew;
struct seat;

enum roster_need {
	ASK_HIRE = 1 << 0,  /* the demand calls for another worker */
	ASK_WATCH = 1 << 1, /* it may, depending on what the workers are doing */
	ASK_SEATS = 1 << 2, /* a vacant home has mail, or the options have changed */
};

struct roster {
	alignas(CACHE_LINE) _Atomic uint32_t staffed; /* starting or working */
	_Atomic uint32_t working;
	_Atomic uint64_t extra;    /* new-thread's grants, below those under way */
	_Atomic uint32_t asked;    /* enum roster_need */
	_Atomic bool watched;      /* the supervisor samples the workers */
	_Atomic uint64_t retry_at; /* if not 0, a start has failed, and none is tried before then */
	struct intake gone;        /* seats for the supervisor to vacate */

	_Atomic int start_error; /* the last one */
	_Atomic uint32_t largest;
	_Atomic uint64_t started, start_failures;
};

static inline uint32_t roster_extra(const struct roster *roster)
{
	return (uint32_t)atomic_load(&roster->extra);
}

/* How many workers the crew may have now. */
uint32_t roster_limit(const struct crew *crew) SYMBOL(roster_limit);

/* How many stay although they are idle. */
uint32_t roster_core(const struct crew *crew) SYMBOL(roster_core);

struct headcount roster_headcount(const struct crew *crew) SYMBOL(roster_headcount);

struct demand roster_demand(const struct crew *crew) SYMBOL(roster_demand);

void roster_ask(struct crew *crew, enum roster_need need) SYMBOL(roster_ask);

/* A job is queued and no worker is idle: asks for another, if the growth mode wants one. */
void roster_grow(struct crew *crew) SYMBOL(roster_grow);

/* Raises the limits by one worker, unless `most` are granted already. The caller then queues its
 * job, and calls roster_end_grant(). */
bool roster_begin_grant(struct crew *crew, uint32_t most) SYMBOL(roster_begin_grant);
void roster_end_grant(struct crew *crew) SYMBOL(roster_end_grant);

/* If the queue is empty, takes back the grants that no worker fills. */
void roster_settle_extra(struct crew *crew) SYMBOL(roster_settle_extra);

/* Takes back those above `most`, whatever they are doing. */
void roster_cap_extra(struct crew *crew, uint32_t most) SYMBOL(roster_cap_extra);

/* A worker's steps, once it is hired: it works or fails to start, it leaves, and it is gone. */
void roster_begin_work(struct seat *seat) SYMBOL(roster_begin_work);
void roster_fail(struct seat *seat, int err) SYMBOL(roster_fail);

/* False, and the worker stays, unless the crew has more than `keep`. */
bool roster_leave(struct seat *seat, uint32_t keep) SYMBOL(roster_leave);
void roster_gone(struct seat *seat) SYMBOL(roster_gone);
