/* One bell with its eventfd. Ringers leave news for an owner that sleeps, and that may close the
 * eventfd and open another, as the workers of one seat do.
 *
 * No news stays unread, and no strike reaches a descriptor that has been closed. */

#define BELLS 1
#include "bell.inc"

#define RINGERS 3
#define OWNERS 2
#define CLOSED 0

byte fd = CLOSED; /* otherwise the owner's number, so that a reused descriptor shows */
byte strikes;     /* the eventfd's count */
bool completion;  /* of the multishot poll */
byte claims;
byte news;

active [RINGERS] proctype ringer()
{
	bool claimed;
	byte claim;

	news++;
	atomic { /* bell_claim() */
		claimed = bell_has_sleeper(0);
		bell_ring(0)
	}
	if
	:: claimed ->
		claim = fd;
		atomic { /* bell_strike() */
			assert(claim != CLOSED && claim == fd);
			strikes++;
			completion = true
		}
	:: else
	fi
}

inline ring_sleep()
{
	bool dozed;

	atomic {
		bell_doze(0);
		dozed = bell_has_sleeper(0)
	}
	if
	:: dozed ->
		if /* wait_for_completion() */
		:: true -> completion
		:: early -> early = false
		fi;
		atomic {
			claims = claims + bell_is_rung(0);
			bell_wake(0)
		}
	:: else
	fi
}

inline bell_close()
{
#ifndef NO_WAIT_FOR_STRIKES
	do
	:: claims ->
		atomic {
			strikes;
			assert(strikes <= claims);
			claims = claims - strikes;
			strikes = 0
		}
	:: else -> break
	od;
#endif
	fd = CLOSED
}

active proctype owner()
{
	byte number = 1;
	bool early; /* a sleep may yet end for another reason: IO, a deadline or a signal */

open:
	atomic { /* bell_open() */
		fd = number;
		claims = 0;
		strikes = 0;
		completion = false;
		early = true
	}
	do
	:: bell_take(0);
		news = 0;
		ring_sleep();
		completion = false /* ring_reap() */
	:: number < OWNERS ->
		bell_close();
		number++;
		goto open
	od
}

active proctype judge()
{
	timeout -> assert(!news && fd != CLOSED && bell_has_sleeper(0))
}
