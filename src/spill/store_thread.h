/* What the spill's thread keeps from one round to the next. */
#pragma once

#include "spill/spill.h"

/* A call to the store ends with the job that reaches this. */
#define BATCH_BYTES (8U << 20)

struct store_thread {
	struct ringpool_spill *spill;
	struct list submitted, rescued, finished; /* taken from the spill */
	struct list ready;                        /* claimed, and waiting for room */
	unsigned claimed;                         /* and not yet settled */
	size_t claimed_bytes;
	bool suspect;   /* is among them */
	bool more;      /* jobs in the store are due, or may be */
	bool overdrawn; /* the store fails, and rescued jobs have used up max_pending_bytes */
	uint64_t backlog;
	uint64_t next_round, give_up;
	bool started, closing, drained, awaits_room, halted; /* as in the spill */
	int error;                                           /* this round's */
	int told;                                            /* the last that on_error heard */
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

/* Whether no job that it knows of should start before a new one. */
static inline bool is_caught_up(const struct store_thread *thread)
{
	return !thread->more && !thread->suspect && list_is_empty(&thread->ready);
}

/* Stores the rescued jobs, and answers the submitted ones. */
void intake_run(struct store_thread *thread) SYMBOL(intake_run);

/* The lock. */
void intake_update_bypass(const struct store_thread *thread) SYMBOL(intake_update_bypass);
