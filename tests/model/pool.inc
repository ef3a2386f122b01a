/* What the crews' models share: a roster of two seats, the supervisor, a shutdown and the judge.
 * An inline that has a C function's name stands for that function.
 *
 * A model defines CORE and IO_CREW before it includes this. It also provides submit(),
 * gather_and_summon(), see_to_mail(), drop_all() and MAY_WAIT, the jobs that the judge excuses.
 *
 * Each thread is one `atomic` block, and gives way only where it waits, locks the crew or has a
 * race_point(). Memory is sequentially consistent. Leaving news and ringing are mostly one step, as
 * are the supervisor's taking its bell and looking: bell.pml covers the gaps between those.
 *
 * Nothing may hide a lost wake-up. So an idle timeout and the second submit may each never happen,
 * the sampler never hires, and there is no shutdown without SHUTDOWN.
 *
 *   SHUTDOWN    ringpool_shutdown(), ringpool_shutdown_now() or both, at any time
 *   FAULTS=N    N workers may fail to start, or exit in a task
 *   OUTAGE      after a failure, no worker ever starts again
 *   WAITER      one outside job cannot end before the other has
 *   FOLLOWS_UP  the first job may submit another
 *   COLD        the second seat is vacant at first, which saves states
 *   LAZY        growth need not be eager
 *   NO_...      leaves out a precaution, which must give an error */

#define BELLS 3
#include "bell.inc"

#define SUPERVISOR 0 /* its bell; a seat's has the seat's number */
#define MAX_WORKERS 2

#ifndef FAULTS
#define FAULTS 0
#endif

#define PHASE_RUNNING 0
#define PHASE_DRAINING 1
#define PHASE_STOPPING 2
#define PHASE_CLOSING 3
#define PHASE_TERMINATED 4

mtype = { SEAT_VACANT, SEAT_HIRED, SEAT_STARTING, SEAT_WORKING, SEAT_LEAVING, SEAT_GONE };

/* A job is a bit, and a list or a tally is a set of them. */
#define FIRST 1
#define SECOND 2
#define FOLLOW_UP 4 /* submitted by FIRST, from inside the pool */
#define count(set) (((set) & 1) + ((set) >> 1 & 1) + ((set) >> 2 & 1))
#define oldest(set) ((set) & -(set))

byte phase = PHASE_RUNNING;
byte accepted, ended, finished;
bool idle_watchers;

/* the crew's lock, which stands for both */
bool locked;
byte queue;
mtype seat[3] = SEAT_VACANT;
bool looking[3];
bool unsettled, retry_at, watched;

/* the world */
bool thread[3];    /* started, and yet to run */
byte faults = FAULTS;
byte unsent;       /* jobs that were refused, or never submitted */
byte waiter;       /* the job for WAITER, or 0 */
bool submitting = true;

#define is_staffed(s) (seat[s] == SEAT_HIRED || seat[s] == SEAT_STARTING || seat[s] == SEAT_WORKING)
#define STAFFED (is_staffed(1) + is_staffed(2))
#define WORKING ((seat[1] == SEAT_WORKING) + (seat[2] == SEAT_WORKING))
#define LOOKING (looking[1] || looking[2])
#define UNENDED count(accepted & ~ended)

#define phase_refuses(inside) (phase >= (inside -> PHASE_STOPPING : PHASE_DRAINING))
#define may_end(job) (job != waiter || ((finished | unsent) & (FIRST | SECOND) & ~job))
#define may_hire(s) (!retry_at && phase < PHASE_CLOSING && seat[s] == SEAT_VACANT)

/* In an outage no retry succeeds, which is as if none came due. */
#ifdef OUTAGE
#define RETRY_COMES false
#else
#define RETRY_COMES retry_at
#endif

/* The sender in a rendezvous loses its atomicity, and regains it when it next moves. */
chan give_way = [0] of { bit };

active proctype scheduler()
{
	do
	:: give_way ? _
	od
}

inline race_point()
{
	give_way ! 0
}

/* Before an access that only a shutdown races with. */
inline shutdown_point()
{
#ifdef SHUTDOWN
	race_point()
#else
	skip
#endif
}

inline crew_lock()
{
	race_point();
	!locked;
	locked = true
}

inline crew_unlock()
{
	locked = false
}

inline crew_accept(job)
{
	assert(phase < PHASE_CLOSING);
	accepted = accepted | job
}

inline record_outcome(jobs)
{
	assert((accepted & jobs) == jobs && !(ended & jobs));
	ended = ended | jobs
}

/* COUNT_FINISHED */
inline count_finished(jobs)
{
	assert((ended & jobs) == jobs && !(finished & jobs));
	finished = finished | jobs
}

/* Needs no race point: a worker has one since its last count, and a later hint only sees more. */
inline commons_hint_idle()
{
	if
#ifndef NO_IDLE_HINT
	:: idle_watchers -> bell_ring(SUPERVISOR)
#endif
	:: else
	fi
}

/* The roster */

inline call_supervisor()
{
	unsettled = true;
	bell_ring(SUPERVISOR)
}

inline crew_hire(s)
{
	seat[s] = SEAT_HIRED;
	call_supervisor()
}

/* With growth_advice() and crew_demand(), for a max_inflight of 1. */
inline grow()
{
	do
	:: UNENDED > STAFFED && (may_hire(1) || may_hire(2)) ->
		if
		:: may_hire(1) -> crew_hire(1) /* first_vacancy() */
		:: !may_hire(1) -> crew_hire(2)
#ifdef LAZY
		:: STAFFED -> break /* ADVICE_STAY */
		:: STAFFED && !watched ->
			watched = true;
			bell_ring(SUPERVISOR);
			break
#endif
		fi
	:: else -> break
	od
}

inline unstaff(s)
{
	seat[s] = SEAT_LEAVING;
	watched = false
}

inline crew_seat_failed(s)
{
	retry_at = true;
	unstaff(s)
}

inline crew_seat_gone(s)
{
	seat[s] = SEAT_GONE;
	call_supervisor()
}

/* A worker's thread */

/* worker_main(), for each thread of a seat, until a flight_open() succeeds. */
inline flight_open(s)
{
	do
	:: thread[s] ->
		thread[s] = false;
		break
	:: thread[s] && faults && !locked ->
		thread[s] = false;
		faults--;
		crew_seat_failed(s);
		crew_seat_gone(s)
	od
}

/* The end of sit_down(). */
inline crew_seat_working(s)
{
	crew_lock();
	seat[s] = SEAT_WORKING;
	call_supervisor();
	crew_unlock()
}

inline stand_up(s)
{
	commons_hint_idle();
	crew_lock();
	crew_seat_gone(s);
	crew_unlock()
}

/* The supervisor */

inline pool_advance(to)
{
	race_point();
	phase = (phase < to -> to : phase);
	bell_ring(SUPERVISOR)
}

inline shut_down_crew()
{
	race_point();
#ifndef NO_SHUTDOWN_LOCK
	!locked;
#endif
	if
	:: acted >= PHASE_STOPPING && queue ->
		jobs = queue;
		queue = 0;
		drop_all(jobs);
		jobs = 0
	:: else
	fi;
	race_point(); /* crew_ring_workers() */
	bell_ring(1);
	bell_ring(2)
}

inline follow_shutdown()
{
	if
	:: phase != acted ->
		acted = phase;
		idle_watchers = true;
		shut_down_crew()
	:: else
	fi;
	if
	:: acted == PHASE_DRAINING || acted == PHASE_STOPPING ->
		race_point(); /* pool_is_idle() */
		jobs = finished;
#ifdef FOLLOWS_UP /* nothing else is accepted by now */
		race_point();
#endif
		if
		:: jobs == accepted ->
			jobs = 0;
			pool_advance(PHASE_CLOSING)
		:: else -> jobs = 0
		fi
	:: else
	fi
}

inline start_worker(s)
{
	seat[s] = SEAT_STARTING;
	crew_unlock();
	if
	:: thread[s] = true;
		crew_lock()
	:: faults -> /* thread_start() fails */
		faults--;
		crew_lock();
		crew_seat_failed(s);
		seat[s] = SEAT_VACANT
	fi
}

inline join_worker(s)
{
	crew_unlock();
	crew_lock();
	seat[s] = SEAT_VACANT
}

inline staff()
{
	crew_lock();
	if
	:: RETRY_COMES ->
		retry_at = false;
		restaffs = true
	:: !timed -> restaffs = unsettled
	fi;
	unsettled = false;
	timed = false;
	number = 1;
	do
	:: (restaffs || IO_CREW) && number <= MAX_WORKERS ->
		if
		:: seat[number] == SEAT_GONE -> join_worker(number)
		:: seat[number] == SEAT_HIRED -> start_worker(number)
		:: else
		fi;
		see_to_mail(number);
		number++
	:: else -> break
	od;
	number = 0;
	timed = RETRY_COMES;
	crew_unlock();
	if
	:: restaffs -> /* crew_restaff() */
		restaffs = false;
		crew_lock();
		if
		:: !IO_CREW && STAFFED < CORE && may_hire(1) -> crew_hire(1)
		:: else
		fi;
#ifndef NO_RESTAFF
		gather_and_summon();
#endif
		crew_unlock()
	:: else
	fi
}

inline supervise()
{
	byte acted = PHASE_RUNNING; /* `phase` in struct supervisor */
	byte jobs, number;
	bool restaffs;
	bool timed; /* it has a retry to wake for; after the sleep, that is due */

	do
	:: bell_take(SUPERVISOR);
#ifdef SHUTDOWN
		follow_shutdown();
#endif
		staff();
		if
		:: acted == PHASE_CLOSING ->
			crew_lock(); /* is_deserted() */
			crew_unlock();
			if
			:: seat[1] == SEAT_VACANT && seat[2] == SEAT_VACANT -> break
			:: else
			fi
		:: else
		fi;
		race_point(); /* ring_sleep(), where dozing and waiting are one step */
		if
		:: bell_is_rung(SUPERVISOR) -> timed = false
#ifndef NO_RETRY
		:: timed
#endif
		fi
	od;
	assert(finished == accepted && !queue);
	phase = PHASE_TERMINATED
}

/* The user */

/* Both workers run at first, so that two jobs are enough to race with a retirement. They may retire
 * before any job comes, which is the state that ringpool_create() leaves. */
inline begin()
{
	seat[1] = SEAT_WORKING;
	bell_ring(1);
#ifndef COLD
	seat[2] = SEAT_WORKING;
	bell_ring(2);
#endif
#ifdef WAITER
	if
	:: waiter = FIRST
	:: waiter = SECOND
	fi;
#endif
	run supervisor();
	run worker(1);
	run worker(2);
	run submitter();
#ifdef SHUTDOWN
	run closer();
#endif
}

inline submit_jobs()
{
	byte job = FIRST;

	do
	:: job <= SECOND ->
		submit(job);
		job++
	:: job == SECOND ->
		unsent = unsent | SECOND;
		break
	:: job > SECOND -> break
	od;
	job = 0;
	submitting = false
}

proctype closer()
{
	atomic {
		if
		:: pool_advance(PHASE_DRAINING)
		:: pool_advance(PHASE_STOPPING)
		fi;
		if
		:: phase == PHASE_DRAINING -> pool_advance(PHASE_STOPPING)
		:: true
		fi
	}
}

/* Once no thread can move, every job has completed, and a pool that was shut down has ended. */
inline judge()
{
	timeout;
	assert(!submitting && !locked);
	assert(!(accepted & ~finished & ~MAY_WAIT));
	assert(phase == PHASE_RUNNING || phase == PHASE_TERMINATED || MAY_WAIT)
}
