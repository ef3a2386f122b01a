/* The store's own calls, without a spill, so that a test decides when each claim happens. */
#ifndef DIRECT_H
#define DIRECT_H

#include "use.h"

#include "spill/store.h"

struct store *open_store(unsigned flags);
void close_store(struct store *handle);

/* A consumer that has made its first claim, for nothing. Its one handler is "a" or "b". */
struct store *open_consumer(char handler);

/* What add_jobs() stores: `count` jobs, or one, with ids from `id` on and payloads of zeros. */
struct jobs {
	uint64_t id;
	int count;
	const char *handler; /* default "a" */
	enum fate fate;
	uint64_t delay_ns;
	size_t size;
};

int try_add_jobs(struct store *handle, struct jobs jobs);
#define add_jobs(handle, ...) require(try_add_jobs(handle, (struct jobs){__VA_ARGS__}) > 0)

/* Fills in `claim`, which asks for up to `max` jobs and a mebibyte. Returns how many came. */
int claim_jobs(struct store *handle, unsigned max, struct claim *claim);

/* Makes a claim that wants nothing, or one that must find nothing. */
struct claim heartbeat(struct store *handle);
struct claim claim_nothing(struct store *handle);

/* Claims one job, which must have this id. */
struct record *claim_job(struct store *handle, uint64_t id);

/* These free the records, unless the fate is FATE_BEGUN. */
void settle_jobs(struct store *handle, struct list *records, enum fate fate);
void settle_job(struct store *handle, struct record *record, enum fate fate);

/* Claims and finishes jobs until no more are due, and returns how many. */
int drain(struct store *handle);

/* Ends a consumer's lease, as if it had been silent for that long. */
void expire(struct store *consumer);

struct census census_of(struct store *handle);

/* JOB_STATES if there is no such job. */
enum job_state state_of(struct store *handle, uint64_t id);

#endif
