/* The task crew: parking and waking, growth, retirement, failed starts and shutdown. */

#ifndef CORE
#define CORE 1 /* 0 or 1 */
#endif
#define IO_CREW 0
#define MAY_WAIT 0

#include "pool.inc"

mtype = { VERDICT_WORK, VERDICT_LOOK, VERDICT_PARK, VERDICT_LEAVE };

byte front;       /* the part of the queue that needs only `take_lock` */
byte sleepers[2]; /* seats, the most recent first */

inline crew_stop_looking(s)
{
	looking[s] = false;
	sleepers[0] = (sleepers[0] == s -> sleepers[1] : sleepers[0]);
	sleepers[1] = (sleepers[1] == s || sleepers[1] == sleepers[0] -> 0 : sleepers[1])
}

inline wake_task_worker()
{
	looking[sleepers[0]] = true;
	bell_ring(sleepers[0]);
	sleepers[0] = sleepers[1];
	sleepers[1] = 0
}

inline crew_summon()
{
	if
	:: !LOOKING && sleepers[0] -> wake_task_worker()
	:: !LOOKING && !sleepers[0] && !watched -> grow()
	:: else
	fi
}

inline gather_and_summon()
{
	front = queue; /* queue_gather() */
	if
	:: queue -> crew_summon()
	:: else
	fi
}

inline crew_seat_leaving(s)
{
	crew_stop_looking(s);
	unstaff(s);
	gather_and_summon()
}

inline see_to_mail(s)
{
	skip
}

inline drop_all(jobs)
{
	front = 0;
	race_point();
	record_outcome(jobs);
	count_finished(jobs);
	commons_hint_idle()
}

inline submit_new_work(job, inside)
{
	crew_lock();
	if
	:: phase_refuses(inside) -> unsent = unsent | job
	:: else -> /* crew_push() */
		shutdown_point();
		crew_accept(job);
		queue = queue | job;
		crew_summon()
	fi;
	crew_unlock()
}

inline submit(job)
{
	submit_new_work(job, false)
}

inline queue_pop(from)
{
	task = oldest(from);
	queue = queue & ~task;
	front = front & queue
}

inline park()
{
	if
	:: STAFFED > CORE -> verdict = VERDICT_LEAVE
	:: STAFFED <= CORE || !due ->
		timed = STAFFED > CORE;
		sleepers[1] = sleepers[0];
		sleepers[0] = me;
		verdict = VERDICT_PARK
	fi
}

/* Looking and standing by both end by themselves, so VERDICT_LOOK stands for both. */
inline decide()
{
	if
	:: phase >= PHASE_CLOSING -> verdict = VERDICT_LEAVE
	:: phase < PHASE_STOPPING && queue ->
		queue_pop(queue);
#ifndef NO_SUMMON_FOR_REST
		gather_and_summon();
#endif
		verdict = VERDICT_WORK
	:: phase == PHASE_STOPPING || (phase < PHASE_STOPPING && !queue) -> park()
	:: phase < PHASE_CLOSING && may_look && !LOOKING &&
	   (!queue || (WORKING > 1 && !sleepers[0])) -> /* the latter: is_in_the_way() */
		looking[me] = true;
		verdict = VERDICT_LOOK
	fi
}

inline crew_next_task()
{
	verdict = 0;
	crew_lock();
	crew_stop_looking(me);
	decide();
	may_look = verdict == VERDICT_WORK;
	due = false;
	if
	:: verdict == VERDICT_LEAVE -> crew_seat_leaving(me)
	:: else
	fi;
	crew_unlock()
}

inline sleep_until_rung()
{
	race_point();
	bell_doze(me);
	if
	:: timed ->
		timed = false;
		due = true;
		race_point()
	:: timed = false; /* there is no idle timeout, or it is too far away to help */
		bell_is_rung(me)
	fi;
	bell_take(me)
}

inline task_run_batch()
{
	do
	:: task ->
#ifdef FOLLOWS_UP
		if
		:: task == FIRST -> submit_new_work(FOLLOW_UP, true)
		:: true
		fi;
#endif
		race_point();
		may_end(task);
		record_outcome(task); /* leave_task() */
		count_finished(task);
		task = 0;
		if
		:: true /* crew_take_task() fails, as it may whenever `take_lock` is held */
		:: front ->
			race_point();
			if
			:: phase < PHASE_STOPPING && front -> queue_pop(front)
			:: else
			fi
		:: faults -> /* the task called pthread_exit(): stand_up() */
			faults--;
			may_look = false;
			verdict = VERDICT_LEAVE;
			crew_lock();
			crew_seat_leaving(me);
			crew_unlock()
		fi
	:: else -> break
	od
}

inline task_loop()
{
	do
	:: verdict != VERDICT_LEAVE ->
		crew_next_task();
		if
		:: verdict == VERDICT_WORK -> task_run_batch()
		:: verdict == VERDICT_LOOK -> commons_hint_idle()
		:: verdict == VERDICT_PARK ->
			commons_hint_idle();
			sleep_until_rung()
		:: else
		fi
	:: else -> break
	od;
	verdict = 0
}

proctype worker(byte me)
{
	mtype verdict;
	byte task;
	bool may_look;
	bool timed, due; /* the idle deadline: it has one, and that is known to have passed */

	atomic {
		do /* worker_main() */
		:: if
			:: seat[me] == SEAT_WORKING
			:: flight_open(me);
				bell_ring(me); /* mailbox_attend() */
				crew_seat_working(me)
			fi;
			task_loop();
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
	atomic { begin() }
	judge()
}
