/* A numbered position in a crew, which outlives the threads that fill it. The IO crew's seats are
 * the homes. */
#pragma once

#include "crew/tally.h"
#include "job/mailbox.h"

#include <pthread.h>
#include <string.h>

#define LABEL_SIZE 64
#define TRACE_DEPTH 32

enum seat_state {
	SEAT_VACANT,
	SEAT_HIRED, /* for the supervisor to start */
	SEAT_STARTING,
	SEAT_WORKING,
	SEAT_LEAVING,
	SEAT_GONE, /* for the supervisor to join */
};

enum doing {
	DOING_NOTHING,
	DOING_JOB, /* a task or a callback */
	DOING_LABELLED_JOB,
	DOING_UNSTAMPED_JOB, /* `since` is that of a task before it */
};

/* A job, as a report shows it. The label is a copy, since the job may be freed at any time. */
struct sighting {
	uint8_t kind;
	uint64_t since; /* 0 if there is no job */
	char label[LABEL_SIZE];
};

/* What a worker shows to reports and to the supervisor. The worker writes it. */
struct activity {
	_Atomic uint32_t doing;
	_Atomic uint64_t since;       /* by the coarse clock */
	_Atomic uint64_t callback_at; /* of one that is patrolled and not yet reported, or 0 */
	_Atomic uint32_t in_flight[OP_KINDS];
	_Atomic uint64_t wait_ns, compute_ns;

	struct lock lock;       /* never held for longer than a copy */
	char label[LABEL_SIZE]; /* lock */
	struct sighting oldest; /* lock: of the jobs in flight, when it was last asked for */
	_Atomic uint32_t asked; /* set by a report, cleared with the answer */

	_Atomic(void *) trace[TRACE_DEPTH];
	_Atomic uint32_t traced; /* how many frames; cleared by a report */
};

struct seat {
	/* fixed */
	struct crew *crew;
	uint32_t number;
	bool patrolled; /* for slow callbacks */

	alignas(CACHE_LINE) struct tally tally;
	_Atomic uint32_t owed; /* tasks whose callbacks will come to this home */
	alignas(CACHE_LINE) struct activity activity;
	alignas(CACHE_LINE) struct mailbox mailbox;

	/* the crew's lock */
	alignas(CACHE_LINE) enum seat_state state;
	_Atomic bool looking; /* counted as on its way to the queue; the worker reads it freely */
	bool parked;          /* among the crew's sleepers */
	struct list sleeper;
	pid_t tid;

	/* the supervisor */
	pthread_t thread;
	uint64_t cpu_ns;     /* at the last sample */
	uint32_t suspicions; /* samples in a row that spoke for another worker */

	alignas(CACHE_LINE) struct histogram histograms[]; /* the tally's */
};

static inline bool seat_is_staffed(const struct seat *seat)
{
	return seat->state >= SEAT_HIRED && seat->state <= SEAT_WORKING;
}

static inline void label_copy(char *to, const char *label)
{
	const size_t len = strnlen(label, LABEL_SIZE - 1);

	memcpy(to, label, len);
	to[len] = '\0';
}

static inline void activity_begin(struct activity *activity, const char *label)
{
	if (label) {
		lock_take(&activity->lock);
		label_copy(activity->label, label);
		lock_release(&activity->lock);
	}
	store_release(&activity->doing, label ? DOING_LABELLED_JOB : DOING_JOB);
}

static inline void activity_read_label(struct activity *activity, char label[LABEL_SIZE])
{
	lock_take(&activity->lock);
	label_copy(label,
		   load_acquire(&activity->doing) == DOING_LABELLED_JOB ? activity->label : "");
	lock_release(&activity->lock);
}

static inline void activity_end(struct activity *activity)
{
	store_relaxed(&activity->doing, DOING_NOTHING);
}
