/* Consumers in processes of their own, and an account of what they store and run. */
#include "fixture.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define BURST 16

struct ledger *ledger_new(void)
{
	struct ledger *const ledger = mmap(NULL, sizeof(*ledger), PROT_READ | PROT_WRITE,
					   MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	require(ledger != MAP_FAILED);
	return ledger;
}

static int enter_in_ledger(const struct ringpool_spill_job *job, void *arg)
{
	struct ledger *const ledger = arg;
	const int number = number_of(job);

	if (!ledger->runs[number]++ && number % 7 == 0)
		return -EIO;
	ledger->done[number] = true;
	ledger->progress++;
	return 0;
}

/* With attempts to spare, since each kill may cost a job one. */
static struct ringpool_spill *ledger_spill(struct ringpool *pool, struct ledger *ledger)
{
	struct ringpool_spill_options options = spill_options(RINGPOOL_SPILL_ALWAYS);

	options.max_attempts = 100;
	options.max_retry_ns = options.retry_ns;

	struct ringpool_spill *const spill = spill_open(pool, options);

	require_eq(ringpool_spill_register(spill, "ledger", enter_in_ledger, ledger), 0);
	require_eq(ringpool_spill_start(spill), 0);
	return spill;
}

static void note_answer(int result, void *stored)
{
	*(atomic_bool *)stored = result == RINGPOOL_SPILL_STORED;
}

/* The last job of each burst is waited for. While the store is down, it goes slowly. */
static void submit_for_ever(struct ringpool_spill *spill, struct ledger *ledger)
{
	for (int count = 1;; count++) {
		const int number = ledger->submitted++;
		struct ringpool_spill_request request = {
			.handler = "ledger",
			.payload = &number,
			.size = sizeof(number),
			.delay_ns = number % 11 ? 0 : RINGPOOL_MS(2),
		};

		while (number >= LEDGER_JOBS)
			pause();
		if (count % BURST) {
			ringpool_spill_enqueue(spill, &request, note_answer,
					       &ledger->stored[number]);
			continue;
		}
		note_answer(ringpool_spill_enqueue(spill, &request, NULL, NULL),
			    &ledger->stored[number]);
		pause_ns(RINGPOOL_MS(ledger->stored[number] ? 2 : 100));
	}
}

/* It returns once the consumer has opened the store, which a server's kill would prevent. */
pid_t start_consumer(struct ledger *ledger)
{
	const struct pair started = pipe_pair();
	const pid_t consumer = fork();
	char byte = 0;

	if (!consumer) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);

		struct ringpool_spill *const spill = ledger_spill(pool_default(), ledger);

		write_all(started.far, &byte, 1);
		submit_for_ever(spill, ledger);
	}
	require(consumer > 0);
	close(started.far);
	read_all(started.near, &byte, 1);
	close(started.near);
	return consumer;
}

void kill_consumer(pid_t consumer)
{
	int status;

	require_eq(kill(consumer, SIGKILL), 0);
	require_eq(waitpid(consumer, &status, 0), consumer);
	require(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

void await_progress(const struct ledger *ledger, uint32_t *seed)
{
	const int wanted = ledger->progress + 20 + (int)(next_random(seed) % 150);

	AWAIT(ledger->progress >= wanted);
}

void require_nothing_lost(struct ledger *ledger)
{
	struct ringpool *const pool = pool_default();
	struct ringpool_spill *const spill = ledger_spill(pool, ledger);
	int stored = 0;

	require_eq(ringpool_spill_wait_empty(spill, hang_ns()), 0);
	require_eq(jobs_in_state(spill, "set_aside"), 0);
	spill_finish(spill);
	pool_finish(pool);
	for (int i = 0; i < LEDGER_JOBS; i++) {
		require(ledger->done[i] || !ledger->stored[i]);
		stored += ledger->stored[i];
	}
	require(stored >= 50);
}
