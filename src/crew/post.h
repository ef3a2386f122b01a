/* Sending a job to a home. `io` is the IO crew. The caller must keep the pool from being freed. */
#pragma once

#include "crew/crew.h"

/* Home 1 is always attended. */
static inline struct seat *first_home(const struct crew *io)
{
	return crew_seat(io, 1);
}

/* Mail for a vacant home starts its worker. */
static inline void home_post(struct seat *home, struct job *job)
{
	if (unlikely(!mailbox_post(&home->mailbox, job)))
		roster_ask(home->crew, ASK_SEATS);
}

/* Hands the job's pin to the home. */
static inline void home_nudge(struct seat *home, struct job *job)
{
	if (unlikely(!mailbox_nudge(&home->mailbox, job)))
		roster_ask(home->crew, ASK_SEATS);
}

/* Posts a job without a home to one that is attended. `spread` chooses among them. */
static inline void home_post_anywhere(const struct crew *io, struct job *job, uint32_t spread)
{
	struct seat *const home = crew_seat(io, spread % load_acquire(&io->seats) + 1);

	if (home->number == 1 || !mailbox_offer(&home->mailbox, job))
		home_post(first_home(io), job);
}
