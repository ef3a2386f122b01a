/* A group's cancel may outlast the pool of one of its jobs.
 *
 * A job in an inbox is finished for its pool but still in its group. So a cancel that met the job
 * while it was being submitted can still be under way when the pool is idle and is destroyed.
 * AddressSanitizer tells whether it then touches the pool.
 *
 * Chance would never line that up. The submitter is held by a page fault on the last pointer of a
 * sequence, with the jobs before it half submitted. (A fault on that job would come in an atomic
 * operation, where ThreadSanitizer holds a lock.) The canceller is held by a timer's signal,
 * somewhere among those jobs. */
#include "harness.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

enum {
	MEMBERS = 2000
};

static struct ringpool *pool;
static struct ringpool_job members[MEMBERS], last;
static struct ringpool_job **sequence_end; /* points to `last`, from the start of a page */
static atomic_bool submitter_held, canceller_held, destroyed;
static int callbacks, submit_error;

static void hold_submitter(int number UNUSED, siginfo_t *info, void *context UNUSED)
{
	if (info->si_addr != sequence_end)
		abort();
	submitter_held = true;
	while (!canceller_held)
		poll(NULL, 0, 1);
	mprotect(sequence_end, 1, PROT_READ | PROT_WRITE);
}

/* It gives up soon, since the pool may rightly wait for the cancel. */
static void hold_canceller(int number UNUSED)
{
	const int saved = errno;

	canceller_held = true;
	for (int ms = 0; ms < 40 && !destroyed; ms++)
		poll(NULL, 0, 1);
	errno = saved;
}

static void count_callback(struct ringpool_job *job UNUSED, int64_t result UNUSED)
{
	callbacks++;
}

static void submit_sequence(struct ringpool *same_pool UNUSED)
{
	struct ringpool_job **const sequence = sequence_end - MEMBERS;

	for (int i = 0; i < MEMBERS; i++)
		sequence[i] = &members[i];
	submit_error = ringpool_submit_sequence(pool, sequence, MEMBERS + 1, count_callback);
}

static void mask_alarm(int how)
{
	sigset_t alarm;

	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	require_eq(pthread_sigmask(how, &alarm, NULL), 0);
}

static void *submit_then_destroy(void *arg UNUSED)
{
	in_callback(pool, 1, submit_sequence);
	pool_finish(pool);
	destroyed = true;
	return NULL;
}

static void cancel_during_a_submit(struct ringpool_inbox *inbox, suseconds_t hold_after_us)
{
	struct ringpool_group *group = group_new();

	submitter_held = canceller_held = destroyed = false;
	callbacks = 0;
	for (int i = 0; i < MEMBERS; i++) {
		members[i] = (struct ringpool_job){.group = group, .inbox = inbox};
		ringpool_prep_nop(&members[i]);
	}
	last = (struct ringpool_job){.inbox = inbox};
	ringpool_prep_nop(&last);
	require_eq(mprotect(sequence_end, 1, PROT_NONE), 0);
	pool = pool_default();

	mask_alarm(SIG_BLOCK);
	const pthread_t submitter = thread_start(submit_then_destroy, NULL);
	mask_alarm(SIG_UNBLOCK);

	AWAIT(submitter_held);
	setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = hold_after_us}, NULL);
	ringpool_group_cancel(group);
	AWAIT(destroyed);
	thread_join(submitter);

	require(submit_error == 0 || submit_error == -ECANCELED);
	require(ringpool_inbox_drain(inbox, MEMBERS + 1) >= 0);
	require_eq(callbacks, submit_error ? 0 : MEMBERS + 1);
	require_eq(ringpool_group_destroy(group), 0);
}

TEST(a_group_cancel_never_touches_a_pool_that_is_destroyed_meanwhile)
{
	const struct sigaction on_fault = {.sa_sigaction = hold_submitter, .sa_flags = SA_SIGINFO};
	const size_t half = 64 << 10; /* a multiple of any page size */
	char *const pages =
		mmap(NULL, 2 * half, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ringpool_inbox *inbox;

	require(pages != MAP_FAILED);
	sequence_end = (struct ringpool_job **)(pages + half);
	*sequence_end = &last;
	require_eq(sigaction(SIGSEGV, &on_fault, NULL), 0);
	require_eq(sigaction(SIGALRM, &(struct sigaction){.sa_handler = hold_canceller}, NULL), 0);
	require_eq(ringpool_inbox_create(&inbox), 0);
	for (int round = 0; round < (SANITIZED ? 30 : 5); round++)
		cancel_during_a_submit(inbox, 20 + 2 * round);
	require_eq(ringpool_inbox_destroy(inbox), 0);
}
