/* Places by credit, and the line of blocked submitters: src/crew/places.c and src/crew/line.c.
 *
 * Threads of the host's submit, and a worker ends the jobs that were admitted, or never does.
 *
 * - No more jobs than the capacity are ever admitted at once.
 * - A submit is refused only if at some instant during it the crew was full, counting the submits
 *   under way. If no job ends, a refusal also means that the crew ends up full of admitted jobs.
 * - No submitter stays blocked while there is room, and no place is lost.
 *
 *   CAPACITY=N, HELD=N    places, and how many have a job at first
 *   SUBMITTERS=N, EACH=N  threads, and the submits that each may make
 *   STRIPES=N             that the submitters share; the worker has one more
 *   ENDS=N                jobs that may end
 *   RETRIES=N             see places_take()
 *   BLOCK=N               the first N submit once each, and join the line if the crew is full
 *   GIVE_UP               and the first one may leave it again
 *
 * A draw is of one place or two, as it would be from a larger budget. Left out: resizing, room
 * jobs, deferred wakes, shutdown, and the hand-over after MOST_ROUNDS. */

#define SUPERVISOR 0
#define BELLS 1
#include "common.inc"

#ifndef CAPACITY
#define CAPACITY 2
#endif
#ifndef HELD
#define HELD 0
#endif
#ifndef SUBMITTERS
#define SUBMITTERS 2
#endif
#ifndef EACH
#define EACH 1
#endif
#ifndef STRIPES
#define STRIPES SUBMITTERS
#endif
#ifndef ENDS
#define ENDS 1
#endif
#ifndef BLOCK
#define BLOCK 0
#endif
#ifndef RETRIES
#define RETRIES 1
#endif

#define me _pid /* a submitter's number */
#define WORKERS_STRIPE STRIPES

byte taken[STRIPES], returned[STRIPES + 1]; /* without HELD, which the sums add */
byte epoch, budget_epoch, budget;

#if BLOCK
byte line_lock, length, notes;
byte line[SUBMITTERS]; /* oldest first: a submitter's number and 1 */
byte answered;         /* the latches, a bit for each submitter */

#define in_line(n) (line[0] == n + 1 || line[1] == n + 1)
#if SUBMITTERS != 2
#error "the line has room for two"
#endif
#endif

/* ghosts */
byte admitted = HELD; /* jobs that have not ended */
byte in_use = HELD;   /* the difference of the sums at this instant */
byte yet_to_see_full; /* a bit for each submit under way that has had room at every instant */
bool refused, any_ended, cut_short;

inline count_as_taken()
{
	atomic {
		taken[me % STRIPES]++;
		in_use++;
		yet_to_see_full = (in_use >= CAPACITY -> 0 : yet_to_see_full)
	}
}

inline count_as_admitted()
{
	admitted++;
	assert(admitted <= CAPACITY)
}

/* Each adds to `sum` or subtracts from it, one stripe in a step. */
inline places_taken()
{
	sum = sum + HELD + taken[0];
#if STRIPES > 1
	sum = sum + taken[1];
#endif
#if STRIPES > 2
	sum = sum + taken[2];
#endif
}

inline places_returned()
{
	sum = sum - returned[0];
	sum = sum - returned[1];
#if STRIPES > 1
	sum = sum - returned[2];
#endif
#if STRIPES > 2
	sum = sum - returned[3];
#endif
}

inline places_in_use()
{
#ifdef NO_ORDER_IN_USE
	places_taken();
	places_returned()
#else
	places_returned();
	places_taken()
#endif
}

/* `yes` is each thread's scratch variable for a function's result. It is false between uses. */
#define is_yes atomic { yes -> yes = false }

inline is_full()
{
#ifdef NO_ORDER_IS_FULL
	places_returned();
	places_taken();
#else
	places_taken();
	places_returned();
#endif
	atomic { yes = sum >= CAPACITY; sum = 0 }
}

/* With the host's half of line_serve(). */
inline places_return()
{
	atomic { returned[me % STRIPES]++; in_use-- }
#if BLOCK
	if
	:: length -> bell_ring(SUPERVISOR)
	:: else
	fi
#endif
}

/* Leaves `credit` at 0 if there is none. */
inline has_credit()
{
	if
	:: credit && credit_epoch == epoch
	:: else -> /* draw_credit() */
		atomic { credit = 0; credit_epoch = epoch }
		if
		:: atomic { budget_epoch == credit_epoch && budget -> budget--; credit = 1 }
		:: atomic {
			budget_epoch == credit_epoch && budget > 1 ->
			budget = budget - 2;
			credit = 2
		   }
		:: budget_epoch != credit_epoch || !budget -> credit_epoch = 0
		fi
	fi
}

/* Sets `yes`. */
inline spend()
{
	count_as_taken();
	atomic {
#ifdef NO_EPOCH_CHECK
		yes = true;
#else
		yes = epoch == credit_epoch;
#endif
		credit--;
		credit_epoch = (credit -> credit_epoch : 0)
	}
}

/* Sets `yes`. */
inline recount()
{
	atomic { epoch = (epoch + 1) | 1; seen = epoch }
	places_in_use();
	atomic {
		if
		:: sum < CAPACITY ->
#ifdef NO_BUDGET_EPOCH
			seen = epoch;
#endif
			budget_epoch = seen;
			budget = CAPACITY - sum
		:: else
		fi;
		yes = sum <= CAPACITY;
		sum = 0;
		seen = 0
	}
}

/* Sets `yes`. Two threads can fail each other's recounts without end, and the counts only grow. So
 * the search follows a thread through RETRIES failures, and no further. */
inline places_take()
{
	do
	:: has_credit(); /* places_take_on_credit() */
		if
		:: credit ->
			spend();
			if
			:: yes -> break
			:: else -> places_return()
			fi
		:: else
		fi;
		is_full();
		if
		:: is_yes -> break
		:: else
		fi;
		count_as_taken();
		recount();
		if
		:: yes -> break
		:: else -> places_return()
		fi;
#ifdef NO_RETRY
		break
#else
		if
		:: atomic { retries < RETRIES -> retries++ }
		:: else -> cut_short = true; false
		fi
#endif
	od
}

#if BLOCK
inline revoke_credit()
{
#ifndef NO_REVOKE
	seen = epoch;
#endif
	atomic { epoch = (seen % 2 && epoch == seen -> epoch + 1 : epoch); seen = 0 }
}

inline places_force()
{
	if
	:: epoch % 2 -> has_credit()
	:: else -> atomic { credit = 0; credit_epoch = 0 }
	fi;
	if
	:: credit -> spend()
	:: else -> count_as_taken()
	fi;
	if
	:: is_yes
	:: else -> revoke_credit()
	fi
}

/* Sets `yes`. */
inline has_room_for_first()
{
	if
	:: atomic { length -> sum = -length }
		places_in_use();
		atomic { yes = sum < CAPACITY; sum = 0 }
	:: else
	fi
}

inline unlink_blocked(number)
{
	line[0] = (line[0] == number + 1 -> line[1] : line[0]);
	line[1] = 0;
	length--
}

/* For a pool's thread. */
inline line_serve()
{
	if
	:: atomic { notes -> notes++ }
	:: atomic { !notes -> notes = 1; seen = 1 }
		do
		:: if /* next_to_enter() */
			:: length ->
				if
				:: lock_taken(line_lock) ->
					has_room_for_first();
					if
					:: atomic {
						yes -> first = line[0] - 1;
						unlink_blocked(first)
					   }
					:: else
					fi;
					lock_release(line_lock)
				:: lock_is_hosts(line_lock)
				fi
			:: else
			fi;
			if
			:: atomic { /* admit_with_place() and answer() */
				yes -> yes = false;
				count_as_admitted();
				answered = answered | bit_of(first);
				first = 0
			   }
#ifdef NO_NOTES
			:: atomic { !yes -> notes = 0; seen = 0 } break
#else
			:: atomic { !yes && notes == seen -> notes = 0; seen = 0 } break
			:: atomic { !yes && notes != seen -> seen = notes }
#endif
			fi
		od
	fi
}

inline line_join()
{
	lock_take(line_lock, HOSTS);
	places_force();
	atomic { line[length] = me + 1; length++ }
	lock_release(line_lock);
#ifndef NO_LOOK_AFTER_JOIN
	has_room_for_first();
#endif
	if
	:: is_yes -> bell_ring(SUPERVISOR)
	:: else
	fi
}

/* Sets `yes`. */
inline line_leave()
{
	lock_take(line_lock, HOSTS);
	if
	:: atomic { in_line(me) -> unlink_blocked(me); yes = true }
	:: else
	fi;
	lock_release(line_lock);
	if
	:: yes -> places_return()
#ifndef NO_SERVE_AFTER_LEAVE
	:: else -> bell_ring(SUPERVISOR)
#else
	:: else
#endif
	fi
}

inline stand_in_line()
{
	line_join();
#ifdef GIVE_UP
	if
	:: me == 0 -> line_leave()
	:: true
	fi;
#endif
	if
	:: is_yes
	:: atomic { !yes && (answered & bit_of(me)) -> answered = answered & ~bit_of(me) }
	fi
}
#endif

/* admit() in src/crew/admission.c */
active [SUBMITTERS] proctype submitter()
{
	byte left = (me < BLOCK -> 1 : EACH), credit, credit_epoch, retries, seen;
	short sum;
	bool yes;

	do
	:: atomic { left -> left--; yet_to_see_full = yet_to_see_full | (in_use < CAPACITY) << me }
		places_take();
		if
		:: atomic {
			yes -> yes = false;
			retries = 0;
			yet_to_see_full = yet_to_see_full & ~bit_of(me);
			count_as_admitted()
		   }
		:: atomic { !yes -> retries = 0; assert(!(yet_to_see_full & bit_of(me))) }
#if BLOCK
			if
			:: me < BLOCK -> stand_in_line()
			:: else
			fi
#else
			refused = true
#endif
		fi
	:: atomic { left = 0; credit = 0; credit_epoch = 0 } break
	od
}

/* places_return(), at the end of a job */
active proctype worker()
{
	byte left = ENDS, seen, first;
	short sum;
	bool yes;

	do
	:: atomic {
		left && admitted -> left--;
		admitted--;
		any_ended = true;
		returned[WORKERS_STRIPE]++;
		in_use--
	   }
#if BLOCK
		if
		:: length -> line_serve()
		:: else
		fi
#endif
	:: left = 0; break
	od
}

#if BLOCK
/* supervise_crew() in src/pool/supervisor.c */
active proctype supervisor()
{
	byte seen, first;
	short sum;
	bool yes;

	do
	:: atomic { rung[SUPERVISOR] -> bell_take(SUPERVISOR) }
		if
		:: length -> line_serve()
		:: else
		fi
	od
}
#endif

active proctype judge()
{
	timeout && !cut_short;
#if BLOCK
	assert(in_use == admitted + length);
	assert(!length || admitted == CAPACITY)
#else
	assert(in_use == admitted);
	assert(!refused || any_ended || admitted == CAPACITY)
#endif
}
