/* Cancelling one job: src/pool/cancel.c and errands.c, src/job/job.h and queue.c, job_end() in
 * src/crew/complete.c, read_nudge() in src/io/flight.c and io_land() in src/io/progress.c.
 *
 * Cancellers race with the submitter, and with the worker or the home. Nobody need ever take the
 * job from its queue, and IO need never complete by itself.
 *
 * - The job completes at most once, and with no pin, list or request left that names it.
 * - After that nothing touches it, but for a canceller's look at its state.
 * - No cancel is lost: the job completes, and if it is a task that has not started, it never does.
 *
 *   JOB=          TASK; QUEUED, IO without a home; AT_HOME, IO for home 1; or STRANDED, a future
 *                 for home 2, whose worker cannot start
 *   CANCELLERS=N  each is a thread of the host's or of the pool's
 *   EXPIRY        the supervisor may take the job from its queue, as at a deadline
 *   WAKER         for AT_HOME: another thread pins the job, as wake() in src/crew/rooms.c does
 *
 * Each run has a callback or a future. Left out: groups, sequences, streams, and a second submit
 * of the job. That a queued job finds a worker is for tasks.pml and homes.pml. */

#define SUPERVISOR 0 /* its mailbox and bell; a home's have the home's number */
#define BELLS 3
#include "common.inc"

#define TASK 1
#define QUEUED 2
#define AT_HOME 3
#define STRANDED 4

#ifndef JOB
#define JOB TASK
#endif
#ifndef CANCELLERS
#define CANCELLERS 2
#endif

#define JOB_CLAIMED 1
#define JOB_LIVE 2
#define JOB_ENDED 4
#define JOB_CANCEL 8
#define JOB_PINNED 16
#define is_running ((state & (JOB_LIVE | JOB_ENDED)) == JOB_LIVE)

#define IO_NEW 0
#define IO_IDLE 1
#define IO_IN_DRIVER 2
#define IO_ENDING 3

/* struct job */
byte state;
bool has_callback;
bool queue; /* job.queue is set */
byte home;  /* or 0 */
byte io_state;
bool ready, stopped; /* io.ready and is.outcome */

/* struct job_queue */
bool in_intake, linked;
byte lock;

/* struct mailbox, by its owner */
bool mail[3], nudge[3];
bool asked; /* ASK_SEATS */

/* the kernel */
bool completes; /* the request will, by itself or because it is cancelled */
bool interrupted;

/* ghosts */
bool completed, cancelled;

/* Every step that uses the job has this in it. */
#define touch assert(!completed)

/* `yes` is each thread's scratch variable for a function's result. It is false between uses. */
#define is_yes atomic { yes -> yes = false }

/* Sets `yes` if the caller has the pin. */
inline job_pin(marks)
{
	atomic {
		if
		:: is_running && !(state & marks) ->
			yes = !(state & JOB_PINNED);
			state = state | marks | JOB_PINNED;
			cancelled = cancelled || marks
		:: else
		fi
	}
}

inline job_unpin()
{
	atomic { touch; assert(state & JOB_PINNED); state = state & ~JOB_PINNED }
}

#ifdef NO_PIN_CHECK
#define may_end true
#else
#define may_end (!(state & JOB_PINNED))
#endif

/* A guard, with job_mark_ended(). */
#define job_detach() atomic { may_end -> touch; state = state | JOB_ENDED }

inline job_let_go()
{
	atomic {
		touch;
		assert(!(state & JOB_PINNED) && !in_intake && !linked && !ready);
		assert(!(mail[0] || mail[1] || mail[2] || nudge[0] || nudge[1] || nudge[2]));
		assert(io_state != IO_IN_DRIVER);
		state = 0;
		completed = true
	}
}

/* home_post(), home_nudge() and their mailbox_ calls. Nobody attends home 2. */
inline post(list, to)
{
	atomic { touch; assert(!list); list = true }
#if JOB == STRANDED
	if
	:: to == 2 -> asked = true; bell_ring(SUPERVISOR)
	:: else -> bell_ring(to)
	fi
#else
	bell_ring(to)
#endif
}

/* With hand_over() and send_home(). */
inline job_complete()
{
	if
	:: has_callback -> post(mail[1], 1)
	:: else -> job_let_go()
	fi
}

/* With detach_with_patience() and leave_to_supervisor(). */
inline job_end(is_hosts)
{
	if
	:: job_detach() -> job_complete()
	:: !may_end && !is_hosts -> post(mail[SUPERVISOR], SUPERVISOR)
	fi
}

inline job_queue_gather()
{
	atomic { linked = linked || in_intake; in_intake = false }
}

inline job_queue_unlink()
{
	atomic { touch; linked = false; queue = false }
}

/* Sets `first` for UNQUEUED, and `busy` for QUEUE_BUSY. */
inline unqueue(is_hosts)
{
	if
	:: atomic { queue -> touch }
		if
		:: atomic { lock == FREE -> lock = (is_hosts -> HOSTS : POOLS) }
			if /* job_queue_remove() */
			:: atomic { queue -> touch }
				job_queue_gather();
				if
				:: linked -> job_queue_unlink(); first = true
#ifdef NO_WAIT_FOR_PUSH
				:: else
#else
				:: else -> busy = true
#endif
				fi
			:: else -> touch
			fi;
			lock_release(lock)
		:: atomic { lock_is_hosts(lock) && !is_hosts -> busy = true }
		fi
	:: else -> touch
	fi
}

/* Sets `busy` if it fails. */
inline cancel_pinned(is_hosts)
{
	unqueue(is_hosts);
	if
	:: busy
	:: else ->
		atomic { touch; to = (!first && JOB != TASK -> home : 0) }
		if
		:: to -> post(nudge[to], to); to = 0
		:: else -> job_unpin()
		fi;
		if
		:: first -> first = false; job_end(is_hosts) /* job_drop() */
		:: else
		fi
	fi
}

/* When another try of cancel_pinned() can succeed. */
#define queue_is_ready (!lock_is_hosts(lock) && (!queue || in_intake || linked))

/* ringpool_cancel() and cancel() */
active [CANCELLERS] proctype canceller()
{
	byte to;
	bool is_hosts, yes, first, busy;

	if
	:: job_pin(JOB_CANCEL)
	:: true /* it never calls */
	fi;
	if
	:: is_yes ->
		if
		:: is_hosts = true
		:: true
		fi;
		do
		:: cancel_pinned(is_hosts);
			if
			:: !busy -> break
			:: atomic { busy && is_hosts && queue_is_ready -> busy = false }
			:: busy && !is_hosts -> post(nudge[SUPERVISOR], SUPERVISOR); break
			fi
		od
	:: else
	fi;
	atomic { is_hosts = false; busy = false }
}

inline job_go_live()
{
	seen = state;
	atomic { state = seen | JOB_LIVE; seen = 0 }
}

active proctype submitter()
{
	byte seen;

	if /* job_claim() */
	:: atomic { JOB != STRANDED -> state = JOB_CLAIMED; has_callback = true }
	:: state = JOB_CLAIMED
	fi;
#if JOB == TASK || JOB == QUEUED
	/* crew_accept_into() */
#ifdef NO_QUEUE_BEFORE_LIVE
	job_go_live();
	queue = true;
#else
	queue = true; /* job_queue_begin_push() */
	job_go_live();
#endif
	atomic { touch; in_intake = true }
#if JOB == QUEUED
	bell_ring(1) /* find_home() */
#endif
#else
	/* submit_at_home() */
#define NAMED (JOB == STRANDED -> 2 : 1)
	home = NAMED;
	job_go_live();
	post(mail[NAMED], NAMED)
#endif
}

#if JOB == TASK
#ifdef NO_LOOK_BEFORE_START
#define stops false
#else
#define stops (state & JOB_CANCEL)
#endif

/* claim_front() in src/tasks/take.c, then task_run_queued() in src/tasks/task.c */
active proctype worker()
{
	may_stop_for_good();
	atomic { lock == FREE && (in_intake || linked) -> lock = POOLS }
	job_queue_gather();
	job_queue_unlink();
	lock_release(lock);
	if /* enter_task() */
	:: atomic { stops -> touch }
	:: atomic { !stops -> touch; assert(!cancelled) }
		if /* the task returns, or polls ringpool_stop_requested() */
		:: true
		:: true -> state & JOB_CANCEL
		fi
	fi;
	job_end(false)
}
#endif

#ifdef WAKER
active proctype waker()
{
	bool yes;

	if
	:: atomic { io_state == IO_IN_DRIVER -> job_pin(0) }
	:: true
	fi;
	if
	:: is_yes -> post(nudge[1], 1)
	:: else
	fi
}
#endif

/* With job_complete_at_home(), or land_later(). */
inline io_land()
{
	ready = false;
	if
	:: job_detach() -> io_state = IO_NEW; job_let_go()
	:: atomic { !may_end -> touch; io_state = IO_ENDING }
	fi
}

inline io_stop()
{
	atomic { touch; ready = ready || !stopped; stopped = true }
}

/* Only home 1 has a worker, and no job leaves it, so this never has to pass a nudge on. */
inline read_nudge()
{
#ifdef NO_LOOK_AFTER_UNPIN
	yes = (state & JOB_CANCEL) != 0;
#define is_cancelled yes
#else
#define is_cancelled (state & JOB_CANCEL)
#endif
	job_unpin();
	if
	:: io_state == IO_NEW
	:: io_state != IO_NEW && io_state != IO_ENDING && is_cancelled -> io_stop()
	:: else -> atomic { touch; ready = true }
	fi;
	yes = false
}

inline io_advance()
{
	atomic { touch; ready = false }
	if
	:: io_state == IO_NEW -> /* enroll() */
		io_state = IO_IDLE;
		if
#ifndef NO_LOOK_AT_ENROLL
		:: state & JOB_CANCEL -> io_stop()
#endif
		:: else
		fi
	:: else
	fi;
	if /* but for the first, operation_step() */
	:: io_state == IO_ENDING -> io_land()
	:: io_state == IO_IDLE && stopped -> io_land()
	:: io_state == IO_IDLE && !stopped -> /* io_request() */
		if
		:: atomic { io_state = IO_IN_DRIVER; completes = true }
		:: io_state = IO_IN_DRIVER
		fi
	:: atomic { /* io_cancel_request() */
		io_state == IO_IN_DRIVER ->
		interrupted = interrupted || (stopped && !completes);
		completes = completes || stopped
	   }
	fi
}

/* take_queued_jobs() and take_batch() in src/homes */
inline take_queued_job()
{
	if
	:: lock_taken(lock) ->
		job_queue_gather();
		if
		:: linked ->
			atomic { touch; home = 1 }
			job_queue_unlink();
			ready = true
		:: else
		fi;
		lock_release(lock)
	:: lock_is_hosts(lock)
	fi
}

/* home_loop(), for home 1 */
active proctype home_worker()
{
	bool was_rung, has_mail, yes;
	bool has_room = JOB == QUEUED;

	do
	:: if /* take_new_jobs() */
		:: atomic { rung[1] -> bell_take(1); was_rung = true }
			atomic { has_mail = mail[1]; mail[1] = false }
		:: else
		fi;
#if JOB == QUEUED
		if
		:: has_room && (in_intake || linked) -> take_queued_job()
		:: has_room && !(in_intake || linked)
		:: has_room = false
		fi;
#endif
		if /* open_mail() */
		:: atomic { has_mail && (state & JOB_ENDED) -> has_mail = false }
			job_let_go() /* job_call_back() */
		:: atomic { has_mail && !(state & JOB_ENDED) -> touch; has_mail = false }
			ready = true
		:: !has_mail
		fi;
		if /* flight_attend() */
		:: atomic { was_rung && nudge[1] -> was_rung = false; nudge[1] = false }
			read_nudge()
		:: else -> was_rung = false
		fi;
		if /* flight_advance() */
		:: ready -> io_advance()
		:: else
		fi;
		if /* the sleep, and flight_reap() */
		:: rung[1] || ready || (has_room && (in_intake || linked) && !lock_is_hosts(lock))
		:: atomic { completes -> touch; completes = false; io_state = IO_IDLE }
			if /* operation_completed() */
			:: atomic { interrupted -> interrupted = false; ready = true }
			:: else -> io_land()
			fi
		:: io_state == IO_ENDING && may_end -> ready = true /* io_timer_fired() */
		fi
	od
}

#if JOB == STRANDED
/* In src/pool/staffing.c, for home 2. */
inline see_to_mail()
{
	if /* pass_on_nudges() */
#ifndef NO_PASS_ON
	:: atomic { nudge[2] -> nudge[2] = false }
		if
		:: home == 2 -> job_unpin()
		:: else -> post(nudge[1], 1)
		fi
#endif
	:: else
	fi;
	if /* home_evacuate(); a job that roams may move at any time */
	:: atomic { mail[2] && (roams || (state & JOB_CANCEL)) -> mail[2] = false }
		atomic { touch; home = 1 } /* move_home() */
		post(mail[1], 1)
	:: else
	fi
}
#endif

#ifdef EXPIRY
#define is_due (may_expire && lock == FREE && (in_intake || linked))

/* In src/pool/sweep.c. */
inline expire_some()
{
	if
	:: atomic { is_due -> may_expire = false; lock = POOLS }
		job_queue_gather();
		job_queue_unlink();
		lock_release(lock);
		job_end(false)
	:: true
	fi
}
#endif

/* supervise() and errands_run() */
active proctype supervisor()
{
	byte to;
	bool busy, ends; /* the job is in errands.cancels, or in errands.ends */
	bool first, roams, may_expire = true;

#if JOB == STRANDED
	if
	:: roams = true
	:: true
	fi;
#endif
	do
	:: if
		:: atomic { rung[SUPERVISOR] -> bell_take(SUPERVISOR) }
#ifndef NO_TRY_AGAIN
		:: (busy && queue_is_ready) || (ends && may_end)
#endif
#ifdef EXPIRY
		:: is_due
		:: atomic { may_expire -> may_expire = false }
#endif
		fi;
#if JOB == STRANDED
		if
		:: atomic { asked -> asked = false } see_to_mail()
		:: else
		fi;
#endif
#ifdef EXPIRY
		expire_some();
#endif
		if /* try_to_cancel() */
		:: atomic { busy || nudge[SUPERVISOR] -> busy = false; nudge[SUPERVISOR] = false }
			cancel_pinned(false)
		:: else
		fi;
		atomic { ends = ends || mail[SUPERVISOR]; mail[SUPERVISOR] = false }
		if /* try_to_end() */
		:: ends ->
			if
			:: job_detach() -> ends = false; job_complete()
			:: else
			fi
		:: else
		fi
	od
}

active proctype judge()
{
	timeout;
	assert(completed || !(cancelled || (state & (JOB_ENDED | JOB_PINNED))))
}
