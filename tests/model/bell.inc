/* The bell's word, as in src/os/bell.h. Each operation is one atomic access.
 *
 * bell.pml shows that a sleeper wakes whenever the word says BELL_RUNG. So the crews' models leave
 * out the eventfd, and let a sleeper wait on the word. */

mtype = { BELL_AWAKE, BELL_ASLEEP, BELL_RUNG };

mtype bell[BELLS] = BELL_AWAKE;

#define bell_is_rung(b) (bell[b] == BELL_RUNG)

/* For bell_claim_sleeper(), in one step with bell_ring(). */
#define bell_has_sleeper(b) (bell[b] == BELL_ASLEEP)

inline bell_ring(b)
{
	bell[b] = BELL_RUNG
}

inline bell_take(b)
{
	bell[b] = BELL_AWAKE
}

/* A failure leaves the word BELL_RUNG, so a wait on it ends at once, as ring_sleep() does. */
inline bell_doze(b)
{
#ifdef NO_DOZE_CHECK
	bell[b] = BELL_ASLEEP
#else
	bell[b] = (bell_is_rung(b) -> BELL_RUNG : BELL_ASLEEP)
#endif
}

inline bell_wake(b)
{
	bell[b] = (bell_is_rung(b) -> BELL_RUNG : BELL_AWAKE)
}
