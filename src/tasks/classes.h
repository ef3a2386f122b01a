/* Urgent and background tasks. Each class has one list, beside the lanes of the ordinary tasks.
 *
 * A class is marked while a task of it may be ready to start, which for the background also takes a
 * worker to spare under the cap. So while neither is, they cost a worker one load. Whoever makes a
 * task ready marks its class afterwards; a worker that finds none unmarks it and looks again. */
#pragma once

#include "crew/work.h"
#include "job/queue.h"

struct run_queue;
struct taker;

struct classes {
	alignas(CACHE_LINE) _Atomic uint32_t marked; /* a bit for each class */
	struct job_queue urgent, background;
};

/* One worker's record of the starts that have passed over a class. */
struct class_turns {
	uint8_t passed[CLASSES];
	bool urgent_had_one; /* since urgent tasks began to wait */
};

static inline bool classes_are_marked(const struct classes *classes)
{
	return unlikely(atomic_load(&classes->marked));
}

static inline struct job_queue *classes_list(struct classes *classes, enum job_class rank)
{
	return rank == CLASS_URGENT ? &classes->urgent : &classes->background;
}

bool classes_have_tasks(const struct run_queue *queue) SYMBOL(classes_have_tasks);

/* Marks the classes that have a task ready, and returns whether there are any. */
bool classes_mark(struct run_queue *queue) SYMBOL(classes_mark);

/* As taker_search(), in the class whose turn it is. A background task comes `capped`. */
bool classes_search(struct taker *taker, struct class_turns *turns, struct work *work)
	SYMBOL(classes_search);

/* For the worker whose task was `capped`, which searches next. */
void classes_uncap(struct run_queue *queue, struct job *job) SYMBOL(classes_uncap);

/* The background tasks that could not start even if workers were free. */
uint64_t classes_held_back(const struct run_queue *queue) SYMBOL(classes_held_back);
