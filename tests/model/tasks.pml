/* How task workers sleep and wake: src/tasks/run_queue.c, idle.h, take.c and loop.c.
 *
 * There are two seats, and growth is eager. A task may never end.
 *
 * - No task stays queued unless both seats have a worker that is inside a task.
 * - Each task is taken once, and the counts of idle workers agree with the workers.
 *
 *   SUBMITTERS=N, EACH=N  threads, and the tasks that each may submit
 *   LANES=N               1 or 2; a submitter changes lanes, as if another thread came after it
 *   CELLS                 the tasks are cells; otherwise they are jobs
 *   FOREIGN               another thread locks lane 0, and may take a job out of it
 *   RETIRE                a worker may reach its idle timeout, and the supervisor hires
 *   WORKERS=N, CORE=N     with RETIRE: how many there are at first, and how many stay
 *
 * Left out: shutdown, reconfiguration, stamps, slabs, the sampler, and starts that fail. Also the
 * write lock, which could only rule out interleavings. */

#define SEATS 2
#define SUPERVISOR SEATS /* its bell */
#define BELLS 3
#include "common.inc"
#include "queue.inc"

#ifndef SUBMITTERS
#define SUBMITTERS 1
#endif
#ifndef EACH
#define EACH (2 / SUBMITTERS)
#endif
#ifndef LANES
#define LANES 1
#endif
#ifndef WORKERS
#define WORKERS SEATS
#endif
#ifndef CORE
#define CORE 0
#endif

#define seat _pid /* a worker's */

/* struct lane */
job_queue jobs[LANES];
#ifdef CELLS
byte head[LANES], tail[LANES], known_tail[LANES];
#endif

/* struct run_queue */
byte marked;            /* a bit for each lane */
byte searching, asleep; /* the halves of `idle` */
byte sleepers;          /* a bit for each seat */

#ifdef RETIRE
#define ASK_HIRE 1

byte staffed = WORKERS;
byte vacant = bit_of(SEATS) - bit_of(WORKERS), gone; /* a bit for each seat */
byte asked;
byte places; /* in use */
bool timeout_left = true;
#endif

byte queued, stuck; /* ghosts: tasks that wait, and that never end */

/* `yes` is each thread's scratch variable for a function's result. It is false between uses. */
#define is_yes atomic { yes -> yes = false }

inline lane_has_tasks(number)
{
#ifdef CELLS
	seen = head[number];
	atomic { yes = seen < tail[number]; seen = 0 }
#else
	job_queue_has_jobs(jobs[number], yes)
#endif
}

/* Sets `yes`. */
inline any_has_tasks(lanes)
{
	if
	:: lanes & 1 -> lane_has_tasks(0)
	:: else
	fi;
#if LANES > 1
	if
	:: !yes && (lanes & 2) -> lane_has_tasks(1)
	:: else
	fi
#endif
}

/* With growth_advice() and roster_ask(). */
inline roster_grow()
{
#ifdef RETIRE
	seen = staffed;
	if
	:: atomic { seen < SEATS && places > seen -> seen = 0 }
		asked = ASK_HIRE;
		bell_ring(SUPERVISOR)
	:: else -> seen = 0
	fi
#else
	skip
#endif
}

inline idle_find_worker()
{
	if
	:: asleep ->
		if
		:: sleepers & 1 -> bell_ring(0)
		:: sleepers == 2 -> bell_ring(1)
		:: else
		fi
	:: else -> roster_grow()
	fi
}

/* Sets `yes`. */
inline idle_worker_is_wanted()
{
#ifdef RETIRE
	if
	:: atomic { asleep || searching -> yes = !searching }
	:: else -> yes = staffed < SEATS
	fi
#else
	yes = asleep && !searching
#endif
}

inline run_queue_summon()
{
	idle_worker_is_wanted();
	if
	:: is_yes ->
		any_has_tasks(marked);
		if
		:: is_yes -> idle_find_worker()
		:: else
		fi
	:: else
	fi
}

inline stripe_set_add(number)
{
	if
	:: marked & bit_of(number)
	:: else -> marked = marked | bit_of(number)
	fi
}

inline take_cell()
{
#ifdef CELLS
	if /* cursor_take() */
	:: atomic { head[lane] < cursor -> head[lane]++; queued--; found = true }
	:: else -> cursor = 0
	fi
#else
	skip
#endif
}

/* The part of claim_front() that is under the lock. It sets `found` or `cursor`, or neither. */
inline claim_front(refreshes)
{
#ifdef CELLS
	if /* lane_front() */
	:: atomic { head[lane] < known_tail[lane] -> cursor = known_tail[lane] }
	:: else ->
		if
		:: refreshes ->
			known_tail[lane] = tail[lane]; /* lane_refresh() */
			cursor = (head[lane] < known_tail[lane] -> known_tail[lane] : 0)
		:: else
		fi
	fi
#else
	if
	:: refreshes && !jobs[lane].linked -> job_queue_gather(jobs[lane])
	:: else
	fi;
	if
	:: atomic { jobs[lane].linked -> job_queue_unlink(jobs[lane]); queued--; found = true }
	:: else
	fi
#endif
}

/* Sets `found` for TOOK, and `was_empty` for LANE_EMPTY. */
inline attempt(refreshes)
{
	do
	:: lock_taken(jobs[lane].lock) ->
		claim_front(refreshes);
		atomic { lock_release(jobs[lane].lock); was_empty = refreshes && !found && !cursor }
#ifdef CELLS
		if
		:: cursor -> take_cell()
		:: else -> break
		fi;
		if
		:: found -> break
		:: else
		fi
#else
		break
#endif
	:: jobs[lane].lock != FREE -> break
	od;
#ifndef NO_SUMMON_AFTER_TAKE
	if
	:: found -> run_queue_summon()
	:: else
	fi
#endif
}

inline give_turn()
{
	do
	:: attempt(true);
		if /* unmark() */
		:: atomic { was_empty -> was_empty = false; marked = marked & ~bit_of(lane) }
		:: else -> break
		fi;
#ifndef NO_LOOK_AFTER_UNMARK
		lane_has_tasks(lane);
#endif
		if
		:: is_yes -> stripe_set_add(lane)
		:: else -> break
		fi
	od
}

/* It may begin with either lane. */
inline taker_search()
{
#if LANES == 1
	if
	:: marked -> give_turn()
	:: else
	fi
#else
	if
	:: lane = 0
	:: lane = 1
	fi;
	do
	:: if
		:: marked & bit_of(lane) -> give_turn()
		:: else
		fi;
		if
		:: atomic { !found && !wrapped -> wrapped = true; lane = 1 - lane }
		:: atomic { found || wrapped -> wrapped = false; lane = (found -> lane : 0) } break
		fi
	od
#endif
}

inline idle_end_search()
{
	searching--;
#ifndef NO_SUMMON_AFTER_SEARCH
	run_queue_summon()
#endif
}

/* All but its last search. */
inline sleep_once()
{
	sleepers = sleepers | bit_of(seat); /* idle_begin_sleep() */
	atomic { searching--; asleep++ }
#ifndef NO_SEARCH_BEFORE_SLEEP
	taker_search();
#endif
	do /* flight_sleep() */
	:: found || rung[seat] -> break
#ifdef RETIRE
	:: atomic { !found && timeout_left -> timeout_left = false; expired = true } break
	:: atomic { !found && timeout_left -> timeout_left = false }
#endif
	od;
	atomic { asleep--; searching++ } /* idle_end_sleep() */
	sleepers = sleepers & ~bit_of(seat);
	bell_take(seat)
}

/* take_and_run() */
active [SEATS] proctype worker()
{
	byte lane, cursor, seen;
	bool found, was_empty, wrapped, yes, expired;

#ifdef RETIRE
hired:
	!((vacant | gone) & bit_of(seat));
#endif
search:
	taker_search();
	if
	:: found -> goto run_turn
	:: else
	fi;

	/* wait_for_task(). One search stands for all of spin(), and for stand_by(): that always
	 * ends in a search, and until then others count the worker as searching. */
	if /* idle_begin_search() */
	:: searching++; goto search_again
	:: searching++
	fi;
	do
	::
#ifdef RETIRE
		if /* time_to_retire() */
		:: expired && staffed > CORE -> break
		:: else
		fi;
#endif
		sleep_once();
		if
		:: found -> break
		:: else
		fi;
search_again:
		taker_search();
		if
		:: found -> break
		:: else
		fi
	od;
	idle_end_search();
#ifdef RETIRE
	if /* roster_leave() */
	:: atomic { !found && staffed > CORE -> staffed--; expired = false }
#ifndef NO_SUMMON_AFTER_LEAVE
		run_queue_summon();
#endif
		gone = gone | bit_of(seat); /* roster_gone() */
		bell_ring(SUPERVISOR);
		goto hired
	:: !found && staffed <= CORE -> goto search
	:: found -> expired = false
	fi;
#endif

run_turn:
	if
	:: atomic { found = false; cursor = 0; lane = 0; stuck++ } false
	:: found = false
	fi;
#ifdef RETIRE
	places--;
#endif
	if
	:: cursor = 0; lane = 0; goto search /* the turn is over */
	:: true
	fi;
	take_cell(); /* taker_continue() */
	if
	:: found
	:: else -> attempt(false)
	fi;
	if
	:: found -> goto run_turn
	:: else -> lane = 0; goto search
	fi
}

/* run_queue_push() and run_queue_push_cell() */
active [SUBMITTERS] proctype submitter()
{
	byte lane = _pid % LANES, left = EACH, seen;
	bool yes;

	do
	:: left ->
#ifdef RETIRE
		places++;
#endif
#ifdef CELLS
		atomic { tail[lane]++; queued++; left-- } /* lane_push_cell() */
#else
		atomic { job_queue_push(jobs[lane]); queued++; left-- }
#endif
		stripe_set_add(lane); /* after_push() */
		idle_worker_is_wanted();
		if
		:: is_yes -> idle_find_worker()
		:: else
		fi;
		lane = (lane + 1) % LANES
	:: left = 0; lane = 0; break
	od
}

#ifdef FOREIGN
/* unqueue() in src/pool/cancel.c, or expire_some() in src/pool/sweep.c */
active proctype foreigner()
{
	byte seen;
	bool yes;

	lock_take(jobs[0].lock, HOSTS);
#ifndef CELLS
	job_queue_gather(jobs[0]);
	if
	:: atomic { jobs[0].linked -> job_queue_unlink(jobs[0]); queued-- }
	:: true
	fi;
#endif
	lock_release(jobs[0].lock); /* crew_unlock_queue() */
#ifndef NO_SUMMON_AFTER_UNLOCK
	run_queue_summon()
#endif
}
#endif

#ifdef RETIRE
/* hire_into() is the last two steps. */
inline staffing_hire()
{
	staffed++;
	vacant = vacant & (vacant - 1)
}

/* staffing_run() in src/pool/staffing.c */
active proctype supervisor()
{
	byte seen, demand;
	bool yes, hires;

	do
	:: atomic { rung[SUPERVISOR] -> bell_take(SUPERVISOR) }
		atomic { hires = asked; asked = 0 }
		if /* vacate_seats() */
		:: atomic { gone -> vacant = vacant | gone; gone = 0 }
#ifndef NO_SUMMON_AFTER_LEAVE
			run_queue_summon()
#endif
		:: else
		fi;
		if /* hire_for_demand() */
		:: atomic { hires -> hires = false; demand = places }
			do
			:: any_has_tasks(bit_of(LANES) - 1);
				if
				:: atomic { yes && staffed < demand && vacant -> yes = false }
					staffing_hire()
				:: else -> break
				fi
			od;
			atomic { yes = false; demand = 0 }
		:: else
		fi
	od
}
#endif

active proctype judge()
{
	timeout;
	assert(!queued || stuck == SEATS);
	assert(!searching && asleep == (sleepers & 1) + (sleepers >> 1))
}
