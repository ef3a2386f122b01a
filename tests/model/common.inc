/* What the models share, and how to read them.
 *
 * An inline or a comment with a C function's name stands for that function. A statement that
 * touches a global is one atomic operation of the C, and so is an `atomic` block. There
 * are three short cuts:
 *
 * - A compare-and-swap loop that only retries is one step, since its failures change nothing.
 * - Plain data under a lock changes in the same step as the atomic operation next to it.
 * - A thread that would try again after a pause waits until the obstacle has gone.
 *
 * Memory is sequentially consistent. A "ghost" is a variable that only the checks read. Each model
 * has a judge, which looks at the state once no thread can move. Nothing may hide a lost wake-up
 * from it, so a timeout, a second submit or the end of a job may each never come.
 *
 * A NO_ switch plants a fault: it leaves out one precaution, and the search must then fail. */

#define bit_of(n) (1 << (n))
#define min(a, b) ((a) < (b) -> (a) : (b))

inline may_stop_for_good()
{
	if
	:: true
	:: true -> false
	fi
}

/* src/os/bell.h. bell.pml shows that the owner wakes once a ring has returned, so the other models
 * keep only BELL_RUNG, and a sleeper waits for that. */
#ifdef BELLS
bool rung[BELLS];

#define bell_ring(bell) rung[bell] = true
#define bell_take(bell) rung[bell] = false
#endif

/* src/os/lock.h. A lock is a byte that says what sort of thread has it. */
#define FREE 0
#define POOLS 1
#define HOSTS 2

inline lock_take(word, holder)
{
	atomic { word == FREE -> word = holder }
}

/* Guards for a pool's thread. With `else` the first is lock_try(), and with the second it is
 * lock_take_or_skip(). */
#define lock_taken(lock) atomic { lock == FREE -> lock = POOLS }
#define lock_is_hosts(lock) (lock == HOSTS)

#define lock_release(lock) lock = FREE
