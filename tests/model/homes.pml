/* Homes: src/homes/loop.c and queue.c, src/job/mailbox.h, and the supervisor's hiring and closing.
 *
 * There are two homes with a `max_inflight` of 1, and growth is eager. Home 1 stays, and home 2
 * starts on demand. A thread of the host's submits one job, and may submit a second.
 *
 * - No mail stays unread, and no job stays queued while a home has room or is vacant.
 * - After a shutdown the pool terminates. It closes only when every accepted job has finished, and
 *   accepts none afterwards.
 *
 *   FIRST=, SECOND=  each job: QUEUED, IO_AT_1, IO_AT_2, MESSAGE_AT_2 (it needs no place) or NONE
 *   WARM             home 2 has a worker at first
 *   RETIRE           which may reach its idle timeout
 *   FULL             home 1 has IO that never completes, from the start
 *   FOREIGN          another of the host's threads locks the queue
 *   SHUTDOWN         ringpool_shutdown(), at any time; without it, IO may never complete
 *
 * Each sum over stripes is one load here, and places.pml has the rest of places_take(). Left out:
 * shutdown_now, follow-ups, RINGPOOL_ANY_HOME, the count of completions that are being published,
 * the sampler, and starts that fail. */

#define SUPERVISOR 0 /* its bell; a home's has the home's number */
#define BELLS 3
#include "common.inc"
#include "queue.inc"

#define NONE 0
#define QUEUED 1
#define IO_AT_1 2
#define IO_AT_2 3
#define MESSAGE_AT_2 4

#ifndef FIRST
#define FIRST QUEUED
#endif
#ifndef SECOND
#define SECOND NONE
#endif

#ifndef FULL
#define FULL 0
#endif

#define PHASE_RUNNING 0
#define PHASE_DRAINING 1
#define PHASE_CLOSING 2
#define PHASE_TERMINATED 3

#define ASK_HIRE 1
#define ASK_SEATS 2

/* A list of jobs is a count of those with a place, and above it a count of messages. */
#define IO 1
#define MESSAGE 4
#define has_io(list) (list % MESSAGE)

job_queue queue;
byte places = FULL, unended = FULL;
#ifdef SHUTDOWN
byte phase = PHASE_RUNNING;
byte accepted, finished;
byte holds; /* HOLD_TERMINATION */
bool submitting = true; /* ghost */
#else
#define phase PHASE_RUNNING
#endif

/* by home */
byte mail[3];
byte load[3] = { 0, FULL, 0 };
bool attended[3]; /* the mark of `mail` */
bool asleep[3];   /* BELL_ASLEEP */

/* the roster */
#ifdef WARM
byte staffed = 2;
bool vacant = false; /* home 2 */
#else
byte staffed = 1;
bool vacant = true;
#endif
bool gone;
byte asked;
bool timeout_left = true;

byte endless = FULL; /* ghost: IO that never completes */

#define me (_pid + 1) /* a worker's home */
#define has_room(home) (load[home] == 0)

/* `yes` is each thread's scratch variable for a function's result. It is false between uses. */
#define is_yes atomic { yes -> yes = false }

inline roster_ask(request)
{
	asked = asked | request;
	bell_ring(SUPERVISOR)
}

/* Sets `yes` if it has rung that home. */
inline try_home(home)
{
	if
	:: asleep[home] ->
		if
		:: has_room(home) -> atomic { bell_ring(home); yes = true }
		:: else
		fi
	:: else
	fi
}

inline find_home()
{
	try_home(1);
	if
	:: yes
	:: else -> try_home(2)
	fi;
	if
	:: is_yes
	:: else ->
		if /* roster_grow() */
		:: staffed < 2 ->
			if
			:: places > 1 -> roster_ask(ASK_HIRE)
			:: else
			fi
		:: else
		fi
	fi
}

inline io_queue_summon()
{
	job_queue_has_jobs(queue, yes);
	if
	:: is_yes -> find_home()
	:: else
	fi
}

/* Sets `yes`. */
inline io_queue_offers_work()
{
	job_queue_has_jobs(queue, yes);
#ifndef NO_LOOK_AT_HOLDER
	yes = yes && !lock_is_hosts(queue.lock)
#endif
}

inline io_queue_take()
{
	if
	:: has_room(me) ->
		if
		:: lock_taken(queue.lock) ->
			job_queue_gather(queue); /* take_batch() */
			if
			:: atomic { queue.linked -> job_queue_unlink(queue) }
				atomic { load[me]++; ready = ready + IO }
			:: else
			fi;
			atomic { lock_release(queue.lock); yes = true }
		:: lock_is_hosts(queue.lock)
		fi
	:: else -> yes = true
	fi;
	if
	:: is_yes ->
#ifndef NO_SUMMON_FOR_REST
		io_queue_summon()
#endif
	:: else
	fi
}

inline take_new_jobs()
{
	if
	:: atomic { rung[me] -> bell_take(me); was_rung = true }
		atomic { ready = mail[me]; mail[me] = 0 }
	:: else
	fi;
	job_queue_has_jobs(queue, yes); /* take_queued_jobs() */
	if
	:: is_yes -> io_queue_take()
	:: else
	fi;
	atomic { /* flight_attend() */
		closing = closing || (was_rung && phase >= PHASE_CLOSING);
		was_rung = false
	}
}

/* job_complete_at_home() */
inline complete_one()
{
	if
	:: atomic { has_io(flying) -> flying = flying - IO; unended-- }
		load[me]--; /* give_back() */
		places--
	:: atomic { flying >= MESSAGE -> flying = flying - MESSAGE; unended-- }
	fi;
#ifdef SHUTDOWN
	finished++
#endif
}

/* self_hint_idle() */
inline hint_idle()
{
#if defined SHUTDOWN && !defined NO_IDLE_HINT
	if
	:: phase != PHASE_RUNNING -> bell_ring(SUPERVISOR)
	:: else
	fi
#else
	skip
#endif
}

/* With ring_sleep(). Sets `yes` if a completion has ended the sleep. */
inline sleep_in_ring()
{
	if
	:: atomic { has_room(me) -> looks = true }
	:: else ->
#ifndef NO_SUMMON_FOR_REST
		io_queue_summon()
#endif
	fi;
	if /* bell_begin_sleep() */
	:: atomic { !rung[me] -> asleep[me] = true }
#ifndef NO_LOOK_BEFORE_SLEEP
		if
		:: looks -> io_queue_offers_work()
		:: else
		fi;
#endif
		looks = false;
		do
		:: atomic { yes || rung[me] || expired -> yes = false } break
		:: atomic { !yes && flying -> yes = true } break
#ifdef RETIRE
		:: atomic {
			me == 2 && timeout_left && !flying && !stuck ->
			timeout_left = false;
			expired = true
		   }
		:: atomic { me == 2 && timeout_left -> timeout_left = false }
#endif
		od;
		asleep[me] = false
	:: else -> looks = false
	fi
}

/* worker_main() and home_loop() */
active [2] proctype worker()
{
	byte ready, flying;
	bool stuck = FULL && me == 1; /* it has IO that never completes */
	bool yes, was_rung, looks, closing, expired;

hired:
	me == 1 || !(vacant || gone);
	attended[me] = true; /* mailbox_attend() */
	bell_ring(me);
	do
	:: take_new_jobs();
		if
		:: ready -> /* flight_advance() and flight_submit() */
			if
#ifndef SHUTDOWN
			:: atomic {
				has_io(ready) -> flying = flying + ready - IO;
				stuck = true;
				endless++
			   }
#endif
			:: flying = flying + ready
			fi;
			atomic { ready = 0; expired = false }
		:: else ->
			if /* retires() */
			:: !flying && !stuck ->
				hint_idle();
				if
				:: closing || expired ->
					if
					:: has_room(me) -> io_queue_offers_work()
					:: else
					fi;
					if /* mailbox_leave() */
					:: atomic { !yes && !mail[me] -> attended[me] = false }
						break
					:: is_yes
					:: !yes && mail[me] ->
#ifndef NO_RING_FOR_MAIL
						bell_ring(me)
#endif
					fi
				:: else
				fi
			:: else
			fi;
			sleep_in_ring()
		fi;
		if /* flight_reap() */
		:: atomic { flying -> yes = false } complete_one()
		:: !yes
		fi
	od;

	atomic { staffed--; expired = false } /* roster_leave() */
	io_queue_summon();
	hint_idle(); /* stand_up() */
	if
	:: me == 2 ->
		gone = true; /* roster_gone() */
		bell_ring(SUPERVISOR);
		goto hired
	:: else
	fi
}

inline crew_accept()
{
	atomic {
		unended++;
#ifdef SHUTDOWN
		accepted++;
		assert(phase < PHASE_CLOSING)
#endif
	}
}

/* admit() and admit_with_place() in src/crew/admission.c, with io_queue_push() */
inline admit()
{
	if
	:: phase == PHASE_RUNNING ->
		places++;
		if
#ifdef NO_PHASE_AFTER_PLACE
		:: true ->
#else
		:: phase == PHASE_RUNNING ->
#endif
			crew_accept();
			job_queue_push(queue);
			find_home()
		:: else -> places--
		fi
	:: else
	fi
}

inline hold_termination(change)
{
#if defined SHUTDOWN && !defined NO_HOLD
	holds = holds + change
#else
	skip
#endif
}

/* In src/pool/submit.c, with accept_at_home(), home_post() and mailbox_post(). */
inline submit_at_home(home, job)
{
	if
	:: phase == PHASE_RUNNING ->
		hold_termination(1);
		if
		:: phase == PHASE_RUNNING ->
			if
			:: job == IO -> load[home]++; places++
			:: else
			fi;
			crew_accept();
			atomic { mail[home] = mail[home] + job; yes = !attended[home] }
			bell_ring(home);
			if
			:: is_yes ->
#ifndef NO_ASK_FOR_SEAT
				roster_ask(ASK_SEATS)
#endif
			:: else
			fi
		:: else
		fi;
		hold_termination(-1)
	:: else
	fi
}

active proctype submitter()
{
	byte kind = FIRST, next = SECOND;
	bool yes;

	do
	:: if
		:: kind == QUEUED -> admit()
		:: kind == IO_AT_1 -> submit_at_home(1, IO)
		:: kind == IO_AT_2 -> submit_at_home(2, IO)
		:: kind == MESSAGE_AT_2 -> submit_at_home(2, MESSAGE)
		fi;
		if
		:: atomic { next != NONE -> kind = next; next = NONE }
		:: atomic { kind = NONE; next = NONE } break
		fi
	od;
#ifdef SHUTDOWN
	submitting = false
#endif
}

#ifdef FOREIGN
/* unqueue() in src/pool/cancel.c, for a job that has left the queue */
active proctype foreigner()
{
	bool yes;

	lock_take(queue.lock, HOSTS);
	job_queue_gather(queue);
	lock_release(queue.lock); /* crew_unlock_queue() */
#ifndef NO_SUMMON_AFTER_UNLOCK
	io_queue_summon()
#endif
}
#endif

#ifdef SHUTDOWN
/* pool_advance() in src/pool/life.c */
active proctype shutdown()
{
	phase = PHASE_DRAINING;
	bell_ring(SUPERVISOR)
}

/* Sets `yes`. */
inline pool_has_finished_all()
{
	seen = finished;
	atomic { yes = seen == accepted; seen = 0 }
}

/* Sets `polls` if it is to be called again after LOOK_FOR_QUIET. */
inline close_if_done()
{
	pool_has_finished_all();
	if
	:: is_yes ->
		polls = holds > 0; /* pool_is_quiet() */
		polls = polls || places;
		if
		:: polls
		:: else ->
#ifdef NO_SECOND_COUNT
			yes = true;
#else
			pool_has_finished_all();
#endif
			if
			:: is_yes ->
				atomic { phase = PHASE_CLOSING; assert(finished == accepted) }
				bell_ring(SUPERVISOR)
			:: else
			fi
		fi
	:: else
	fi
}

inline follow_shutdown()
{
	if
	:: atomic { phase != acted_on -> acted_on = phase }
		bell_ring(1); /* sweep_for_shutdown() */
		bell_ring(2)
	:: else
	fi;
	if
	:: acted_on == PHASE_DRAINING -> close_if_done()
	:: else
	fi
}
#endif

/* For home 2. */
inline hire_into()
{
	if
	:: vacant && phase < PHASE_CLOSING -> staffed++; vacant = false
	:: else
	fi
}

inline staffing_run()
{
	atomic { requests = asked; asked = 0 }
	if /* vacate_seats() */
	:: atomic {
		gone -> gone = false;
		vacant = true;
#ifndef NO_LOOK_AFTER_VACATE
		requests = requests | ASK_SEATS
#endif
	   }
	:: else
	fi;
	if
	:: requests & ASK_SEATS ->
		if /* fill_seats() and see_to_mail() */
		:: vacant && mail[2] -> hire_into()
		:: else
		fi;
		io_queue_summon()
	:: else
	fi;
	if /* hire_for_demand(), with roster_demand() */
	:: requests & ASK_HIRE ->
		if
		:: min(places, unended) > 1 -> job_queue_has_jobs(queue, yes)
		:: else
		fi;
		if
		:: is_yes -> hire_into()
		:: else
		fi
	:: else
	fi;
	requests = 0
}

/* supervise() in src/pool/supervisor.c */
active proctype supervisor()
{
	byte acted_on = PHASE_RUNNING, requests, seen;
	bool yes, polls;

	do
	:: if
		:: atomic { rung[SUPERVISOR] -> bell_take(SUPERVISOR); polls = false }
#ifdef SHUTDOWN
		/* A poll that could never end must look like a hang to the judge. */
		:: atomic { polls && (submitting || !(holds || places)) -> polls = false }
#endif
		fi;
#ifdef SHUTDOWN
		follow_shutdown();
#endif
		staffing_run();
#ifdef SHUTDOWN
		if
		:: acted_on == PHASE_CLOSING && vacant ->
			!staffed; /* home 1 goes as home 2 does */
			phase = PHASE_TERMINATED;
			break
		:: else
		fi
#endif
	od
}

active proctype judge()
{
	timeout;
	assert(!mail[1] && !mail[2]);
	assert(!(queue.intake || queue.linked) || (!has_room(1) && !has_room(2)));
#ifdef SHUTDOWN
	assert(phase == PHASE_TERMINATED && finished == accepted)
#else
	assert(unended == queue.intake + queue.linked + endless)
#endif
}
