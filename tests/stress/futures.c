/* Waits for the first of several futures. Some are on the waiter's stack. Others are put up on a
 * board, so that threads, tasks and fibers watch one future together, and come and go as it ends.
 */
#include "stress.h"

#define MOST_OWN 4
#define ENTRIES 12 /* more than the library watches without allocating */
#define POISON 0xa5

/* Each has a hold. */
static _Atomic(struct parcel *) board[4];

struct race {
	struct ringpool_job *jobs[ENTRIES];
	bool is_own[ENTRIES];
	unsigned count, left;
	struct parcel on_stack[MOST_OWN];
	unsigned stacked;
};

static void put_up(struct parcel *parcel, uint32_t slot)
{
	parcel_hold(parcel);
	parcel = atomic_exchange(&board[slot], parcel);
	if (parcel)
		parcel_drop(parcel);
}

/* Returns one with a hold, or NULL. */
static struct parcel *borrow(void)
{
	const uint32_t slot = below(LENGTH(board));
	struct parcel *parcel = atomic_exchange(&board[slot], NULL);

	if (parcel && ringpool_wait(&parcel->job, 0) == -ETIMEDOUT) {
		witness(BORROWED_FUTURES);
		put_up(parcel, slot);
	}
	return parcel;
}

void futures_close(void)
{
	for (int i = 0; i < LENGTH(board); i++)
		if (board[i])
			parcel_drop(board[i]);
}

static struct parcel *own_parcel(struct race *race, struct lineage lineage)
{
	if (one_in(4)) {
		struct parcel *parcel = &race->on_stack[race->stacked];

		parcel_init(parcel, lineage, NULL);
		ringpool_prep_sleep(&parcel->job, up_to(200000));
		return parcel;
	}
	if (one_in(8))
		return fiber_parcel(lineage, roam);
	return one_in(2) ? task_parcel(lineage) : slight_parcel(lineage);
}

static void enter(struct race *race, struct parcel *parcel, bool is_own)
{
	unsigned index = below(race->count);

	while (race->jobs[index])
		index = (index + 1) % race->count;
	race->jobs[index] = &parcel->job;
	race->is_own[index] = is_own;
	race->left++;
}

static void line_up(struct race *race, struct lineage lineage)
{
	race->count = ONE_OF(2 * MOST_OWN, ENTRIES);
	for (uint32_t own = may_wait() ? below(MOST_OWN + 1) : 0; own; own--) {
		struct parcel *parcel = own_parcel(race, lineage);

		if (!launch_brief_future(parcel))
			continue;
		enter(race, parcel, true);
		if (parcel->block)
			put_up(parcel, below(LENGTH(board)));
		else
			race->stacked++;
	}
	for (uint32_t others = below(MOST_OWN + 1); others; others--) {
		struct parcel *parcel = borrow();

		if (parcel)
			enter(race, parcel, false);
	}
}

static void withdraw(struct race *race, unsigned index)
{
	struct parcel *parcel = (struct parcel *)race->jobs[index];
	const bool is_on_stack = race->is_own[index] && !parcel->block;

	if (race->is_own[index])
		await_parcel(parcel);
	else
		parcel_drop(parcel);
	if (is_on_stack)
		memset(parcel, POISON, sizeof(*parcel));
	race->jobs[index] = NULL;
	race->left--;
}

static unsigned first_completed(const struct race *race)
{
	unsigned index = 0;

	while (index < race->count && (!race->jobs[index] || ringpool_wait(race->jobs[index], 0)))
		index++;
	return index;
}

static void wait_once(struct race *race)
{
	const uint64_t timeout_ns = ONE_OF(0, up_to(200000), RINGPOOL_FOREVER, RINGPOOL_FOREVER);
	const unsigned known = one_in(4) ? first_completed(race) : race->count;
	const uint64_t start = now_ns();

	here.calls++;

	const struct absence absence = step_aside();
	const int result = ringpool_wait_any(race->jobs, race->count, timeout_ns);

	come_back(&absence);
	here.calls--;
	if (result >= 0) {
		require(result < (int)race->count && result <= (int)known && race->jobs[result]);
		require(race->jobs[result]->outcome);
		require_eq(ringpool_wait(race->jobs[result], 0), 0);
		if (may_wait())
			witness(here.in_fiber ? ANY_IN_FIBERS
				: here.tasks  ? ANY_IN_TASKS
					      : ANY_IN_THREADS);
		withdraw(race, (unsigned)result);
		return;
	}
	require_eq(known, race->count);
	if (result == -ETIMEDOUT)
		require(now_ns() - start >= timeout_ns);
	else if (result == -ENOMEM)
		require(trial.faulty && race->count == ENTRIES);
	else
		require(result == -EDEADLK && !may_wait());
}

void wait_for_any(struct lineage lineage)
{
	struct race race = {0};

	line_up(&race, lineage);
	while (race.left && !one_in(may_wait() ? 8 : 2))
		wait_once(&race);
	for (unsigned i = 0; i < race.count; i++)
		if (race.jobs[i])
			withdraw(&race, i);
	for (size_t i = 0; i < race.stacked * sizeof(struct parcel); i++)
		require_eq(((const unsigned char *)race.on_stack)[i], POISON);
}
