/* What the spill's thread keeps from one round to the next. */
#pragma once

#include "spill/spill.h"

/* A call to the store ends with the job that reaches this. */
#define BATCH_BYTES (8U << 20)

/* The jobs that it has claimed and not yet settled. */
struct claims {
	unsigned count;
	struct list ready; /* those that are not in the pool yet */
	unsigned ready_count;
	unsigned queued;    /* those that wait in the pool, as far as this round knows */
	unsigned withdrawn; /* those on their way back to the store */
	bool isolates;      /* one runs alone, or waits to */

	bool has_answer, has_peers;   /* from the store, since the start */
	uint64_t mean_run_ns;         /* of late */
	uint64_t last_end, last_shed; /* 0 until that has happened to one */
};

struct store_thread {
	struct ringpool_spill *spill;
	struct list submitted, rescued; /* taken from the spill */
	struct list to_settle;          /* marks, and claimed jobs that have their fates */
	struct claims claims;
	bool more;      /* jobs in the store are due, or may be */
	bool overdrawn; /* the store fails, and rescued jobs have used up max_pending_bytes */
	uint64_t backlog;
	uint64_t next_round, next_census, give_up;
	int wake_fd; /* the store's, until the next round */
	bool started, closing, drained, awaits_room, halted, wants_census; /* as in the spill */
	int error;                                                         /* this round's */
	int told; /* the last that on_error heard */
};

/* Takes note of a store's result. */
static inline bool store_failed(struct store_thread *thread, int result)
{
	const struct ringpool_spill_options *const options = &thread->spill->options;

	if (result >= 0)
		return false;
	thread->error = result;
	if (result != thread->told && options->on_error)
		options->on_error(result, ringpool_spill_last_error(), options->arg);
	thread->told = result;
	return true;
}

static inline void next_round_within(struct store_thread *thread, uint64_t ns)
{
	thread->next_round = min_u64(thread->next_round, deadline_after(ns));
}

/* Whether no job that it knows of should start before a new one. */
static inline bool is_caught_up(const struct store_thread *thread)
{
	const struct claims *const claims = &thread->claims;

	return !thread->more && !claims->isolates && !claims->ready_count && !claims->withdrawn;
}

/* Stores the rescued jobs, and answers the submitted ones. */
void intake_run(struct store_thread *thread) SYMBOL(intake_run);

/* With the lock held. */
void intake_update_bypass(const struct store_thread *thread) SYMBOL(intake_update_bypass);

/* Claims what is due and wanted, feeds the pool, and gives back what others could start sooner. */
void claims_run(struct store_thread *thread) SYMBOL(claims_run);

/* Takes note that the store has settled a claimed job. */
void claims_release(struct store_thread *thread, const struct entry *entry, uint64_t now)
	SYMBOL(claims_release);
