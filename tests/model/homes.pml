/* The IO crew: two homes with their mailboxes, the queue, retirement, failed starts and shutdown.
 * Home 1 is the core, and max_inflight is 1. */

#define CORE 1
#define IO_CREW 1

/* Jobs that named a home wait for it, until shutdown_now. */
#ifdef OUTAGE
#define MAY_WAIT (retry_at && phase < PHASE_STOPPING -> mail[2] & ~ended : 0)
#else
#define MAY_WAIT 0
#endif

/* How an outside job may come in. */
#define QUEUED 1
#define AT_HOME_1 2
#define AT_HOME_2 4
#define CALLBACK 8 /* of a task without a home */
#ifndef KINDS
#define KINDS (QUEUED | AT_HOME_1 | AT_HOME_2 | CALLBACK)
#endif

#include "pool.inc"

bool stocked;
byte places[3]; /* the jobs that have a place at each home */

/* each mailbox's lock, whose critical sections are one step */
byte mail[3];
bool attended[3];

#define has_room(s) (!places[s])

inline append_and_unlock(s, jobs)
{
	if
	:: !mail[s] && attended[s] -> bell_ring(s)
#ifndef NO_PORTER
	:: !mail[s] && !attended[s] -> bell_ring(SUPERVISOR)
#endif
	:: else
	fi;
	mail[s] = mail[s] | jobs
}

inline mailbox_post(s, jobs)
{
	race_point();
	append_and_unlock(s, jobs)
}

inline mailbox_attend(s)
{
	attended[s] = true;
#ifndef NO_RING_ON_ATTEND
	bell_ring(s)
#endif
}

/* One turn of the loop in wake_io_worker(). A worker that sees `looking` set in vain only pays an
 * extra visit to the queue, so here it is set together with the claim. */
inline wake_home(s)
{
	if
	:: !LOOKING && seat[s] == SEAT_WORKING ->
		race_point();
		if
		:: has_room(s) ->
			race_point();
			if
			:: bell_has_sleeper(s) ->
				looking[s] = true;
				bell_ring(s)
			:: else
			fi
		:: else
		fi
	:: else
	fi
}

inline crew_summon()
{
	wake_home(1);
	wake_home(2);
	if
	:: !LOOKING && may_hire(2) ->
		race_point();
		grow()
	:: else
	fi
}

inline gather_and_summon()
{
	if
	:: queue -> crew_summon()
#ifdef NO_CLEAR_STOCKED
	:: else
#else
	:: else -> stocked = false /* queue_gather() */
#endif
	fi
}

inline home_evacuate(s)
{
	race_point();
	if
#ifndef NO_EVACUATION
	:: phase == PHASE_STOPPING && mail[s] ->
		jobs = mail[s];
		mail[s] = 0;
		crew_lock(); /* move_home() */
		places[1] = places[1] | (places[s] & jobs);
		places[s] = places[s] & ~jobs;
		crew_unlock();
		mailbox_post(1, jobs);
		jobs = 0
#endif
	:: else
	fi
}

inline see_to_mail(s)
{
	if
	:: mail[s] && may_hire(s) -> crew_hire(s)
	:: mail[s] && !may_hire(s) && seat[s] == SEAT_VACANT ->
		crew_unlock();
		home_evacuate(s);
		crew_lock()
	:: else
	fi
}

/* Their callbacks go to home 1, by hand_over(). */
inline drop_all(jobs)
{
	race_point();
	record_outcome(jobs);
	mailbox_post(1, jobs)
}

inline submit_at_home(s, job)
{
	places[s] = places[s] | job;
	crew_unlock();
	mailbox_post(s, job)
}

inline post_to_any_home(job)
{
	race_point();
	if
	:: attended[2] -> append_and_unlock(2, job)
	:: mailbox_post(1, job)
	fi
}

inline submit(job)
{
	crew_lock();
	if
	:: phase_refuses(false) ->
		unsent = unsent | job;
		crew_unlock()
	:: else ->
		shutdown_point();
		crew_accept(job);
		if
		:: (KINDS) & QUEUED -> /* crew_push() */
			queue = queue | job;
			stocked = true;
			crew_summon();
			crew_unlock()
		:: (KINDS) & AT_HOME_1 -> submit_at_home(1, job)
		:: (KINDS) & AT_HOME_2 -> submit_at_home(2, job)
		:: ((KINDS) & CALLBACK) && job != waiter -> /* the task crew, up to job_end() */
			crew_unlock();
			record_outcome(job);
			post_to_any_home(job)
		fi
	fi
}

inline job_call_back()
{
	race_point();
	places[me] = places[me] & ~job; /* give_back_place() */
#ifdef FOLLOWS_UP
	if
	:: job == FIRST && !phase_refuses(true) -> /* submit_at_home() */
		race_point();
		places[me] = places[me] | FOLLOW_UP;
		crew_accept(FOLLOW_UP);
		flight = flight | FOLLOW_UP
	:: true
	fi;
#endif
	shutdown_point();
	count_finished(job);
	due = false;
	job = 0
}

inline crew_take_io(takes)
{
	crew_lock();
	looking[me] = false;
	if
	:: takes && queue && has_room(me) ->
		flight = flight | oldest(queue);
		places[me] = oldest(queue);
		queue = queue & ~oldest(queue);
		due = false
	:: else
	fi;
	gather_and_summon();
	crew_unlock()
}

inline open_mail()
{
	do
	:: letters & ended ->
		job = oldest(letters & ended);
		letters = letters & ~job;
		job_call_back()
	:: else -> break
	od;
	flight = flight | letters;
	due = due && !letters;
	letters = 0;
	shutdown_point();
	closing = phase >= PHASE_CLOSING /* flight_attend() */
}

inline take_new_jobs()
{
	race_point();
	rung = bell_is_rung(me);
	bell_take(me);
	if
	:: rung ->
		race_point(); /* mailbox_collect() */
		letters = mail[me];
		mail[me] = 0
	:: else
	fi;
	race_point(); /* take_queued_jobs() */
	if
	:: looking[me] || stocked -> crew_take_io(true)
	:: else
	fi;
	if
	:: rung ->
		rung = false;
		open_mail()
	:: else
	fi
}

#ifdef NO_LEAVE_CHECK
#define mailbox_leave(s) true
#else
#define mailbox_leave(s) (!mail[s])
#endif

inline crew_retire()
{
	crew_lock();
	if
	:: !(has_room(me) && queue) && mailbox_leave(me) ->
		attended[me] = false;
		looking[me] = false; /* crew_seat_leaving() */
		unstaff(me);
		closing = false;
		due = false;
		gather_and_summon()
	:: else
	fi;
	crew_unlock()
}

inline retires()
{
	commons_hint_idle();
	if
	:: closing || me > CORE -> crew_retire()
	:: !closing && !due
	fi
}

/* The kernel's choice of a request that completes. */
inline completion()
{
	if
	:: (flight & FIRST) && may_end(FIRST) -> job = FIRST
	:: (flight & SECOND) && may_end(SECOND) -> job = SECOND
	:: flight & FOLLOW_UP -> job = FOLLOW_UP
	fi
}

inline wait_for_completion()
{
	if
	:: me > CORE && !flight -> due = true
	:: flight || !due -> /* there is no idle timeout, or it is too far away to help */
		if
		:: bell_is_rung(me)
		:: completion()
		fi
	fi
}

inline ring_sleep(heeds_queue)
{
	race_point();
	bell_doze(me);
	if
	:: bell_has_sleeper(me) ->
		race_point();
		if
#ifndef NO_SLEEP_CHECK
		:: heeds_queue && stocked
#endif
		:: else -> wait_for_completion()
		fi;
		is_full = false;
		race_point();
		bell_wake(me)
	:: else -> is_full = false
	fi
}

inline sleep_in_ring()
{
	race_point(); /* pass_on_queue() */
	is_full = !has_room(me);
	if
	:: is_full && stocked -> crew_take_io(false)
	:: else
	fi;
	ring_sleep(!is_full)
}

inline io_loop()
{
	do
	:: take_new_jobs();
		if
		:: completion() /* inline, in flight_submit() */
		:: if
			:: !flight -> retires()
			:: else
			fi;
			if
			:: seat[me] == SEAT_LEAVING -> break
			:: else -> sleep_in_ring()
			fi
		fi;
		if /* flight_reap(), job_end_at_home() */
		:: job ->
			race_point();
			flight = flight & ~job;
			record_outcome(job);
			job_call_back()
		:: else
		fi
	od
}

proctype worker(byte me)
{
	byte flight, letters, job;
	bool rung, is_full;
	bool closing; /* the flight's phase */
	bool due;     /* `retire_at` is known to have passed */

	atomic {
		do /* worker_main() */
		:: if
			:: seat[me] == SEAT_WORKING
			:: flight_open(me);
				mailbox_attend(me);
				crew_seat_working(me)
			fi;
			io_loop();
			stand_up(me)
		od
	}
}

proctype supervisor()
{
	atomic { supervise() }
}

proctype submitter()
{
	atomic { submit_jobs() }
}

init
{
	atomic {
		begin();
		attended[1] = true;
		attended[2] = seat[2] == SEAT_WORKING
	}
	judge()
}
