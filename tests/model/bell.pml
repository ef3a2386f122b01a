/* The bell: src/os/bell.[ch], and ring_sleep() in src/driver/uring/ring.c.
 *
 * Ringers leave news for an owner that sleeps in its ring. A ringer may stop for good at any step.
 * The owner may close its ring and be followed by another, as the workers of one seat are.
 *
 * - The news of a ringer that has returned is read, whatever became of the others.
 * - No write reaches a descriptor that has been closed. */

#include "common.inc"

#ifndef RINGERS
#define RINGERS 3
#endif
#ifndef OWNERS
#define OWNERS 2
#endif
#define CLOSED 0

/* bell.state */
bool rung, asleep, written;
byte writers, sleeps;

byte fd = CLOSED; /* otherwise the number of the owner that opened it, so that reuse shows */

/* the kernel */
bool readable;   /* the eventfd, which nothing reads */
bool armed;      /* the multishot poll */
bool completion; /* of that poll */

byte news;     /* a bit for each ringer */
byte returned; /* ghost: likewise */

#ifdef NO_SECOND_WRITER
#define bell_has_reached_owner rung
#else
#define bell_has_reached_owner (rung && (!asleep || written))
#endif

inline eventfd_signal(target)
{
	atomic {
		assert(target != CLOSED && target == fd);
		target = 0;
		readable = true;
		completion = completion || armed
	}
}

inline finish_writing(sleep)
{
	atomic {
		writers--;
#ifdef NO_SLEEP_COUNT
		written = true;
#else
		written = written || sleep == sleeps;
#endif
		sleep = 0;
		returned = returned | bit_of(_pid)
	}
}

active [RINGERS] proctype ringer()
{
	byte sleep, target;

	news = news | bit_of(_pid);
	may_stop_for_good();
	if /* bell_ring() and bell_ring_anew() */
	:: atomic {
		bell_has_reached_owner || !asleep ->
		rung = true;
		returned = returned | bit_of(_pid)
	   }
	:: atomic { !bell_has_reached_owner && asleep -> rung = true; writers++; sleep = sleeps }
		may_stop_for_good();
		target = fd;
		eventfd_signal(target);
		may_stop_for_good();
		finish_writing(sleep)
	fi
}

#ifdef NO_RUNG_CHECK
#define may_sleep true
#else
#define may_sleep (!rung)
#endif

inline ring_sleep()
{
	if /* arm_bell() */
	:: atomic { !armed -> armed = true; completion = readable }
	:: else
	fi;
	if /* bell_begin_sleep() */
	:: atomic { may_sleep -> asleep = true; written = false; sleeps++ }
		do /* wait_for_completion() */
		:: completion -> break
		:: early -> early = false; break
		:: early -> early = false
		od;
		asleep = false /* bell_end_sleep() */
	:: else
	fi
}

inline bell_close()
{
	if
#ifndef NO_WRITER_COUNT
	:: writers
#endif
	:: else -> fd = CLOSED
	fi
}

active proctype owner()
{
	byte number = 1;
	bool early = true; /* one sleep may end for another reason: IO, a deadline or a signal */

open:
	if /* bell_open() */
	:: atomic { fd == CLOSED -> fd = number; readable = false }
	:: else
	fi;
	do
	:: if /* bell_take() */
		:: rung -> rung = false; news = 0
		:: else
		fi;
		ring_sleep();
		completion = false /* ring_reap() */
	:: number < OWNERS -> /* ring_close() */
		atomic { armed = false; completion = false }
		bell_close();
		number++;
		goto open
	od
}

active proctype judge()
{
	timeout -> assert(!(news & returned))
}
