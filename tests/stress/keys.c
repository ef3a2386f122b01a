/* Tasks with keys: one at a time, and in order. Only the library orders the accesses to a key's
 * state, so ThreadSanitizer finds what the checks themselves miss.
 *
 * Keys are like locks, and have ranks from 1. A task waits only for keys that rank above all that
 * it holds up, so no wait may give -EDEADLK. There are two exceptions: a key that its own thread
 * has, and daring rounds, whose waits may form cycles. */
#include "stress.h"

#define MOST_KEYS 1024

/* Each takes the library 100 ms to find. */
#define MOST_CYCLES 1

static struct key {
	bool taken;
	uint64_t turns;
	struct ticket_book submitters;
	uint64_t called_back[MOST_HOMES + 1]; /* the last turn, at each home and in the inbox */
} keys[MOST_KEYS + 1];

static uint32_t key_count, key_odds;
static uint64_t key_stride;
static bool daring;
static atomic_int cycles;

struct ticket ticket_take(void)
{
	static _Atomic uint32_t threads;
	static _Thread_local struct ticket last;

	if (!last.thread)
		last.thread = add(threads, 1) + 1;
	last.number++;
	return last;
}

void ticket_check(struct ticket_book *book, struct ticket ticket)
{
	struct ticket *last = &book->last[ticket.thread % LENGTH(book->last)];

	require(last->thread != ticket.thread || last->number < ticket.number);
	*last = ticket;
}

/* The strides make keys that differ only in their low bits, only in their high bits, or in all. */
void keys_open(void)
{
	key_count = ONE_OF(1, 2, 4, 16, MOST_KEYS);
	key_odds = ONE_OF(1, 2, 4, 64);
	key_stride = ONE_OF(1, UINT64_MAX, UINT64_C(1) << 52, UINT64_C(0x2545f4914f6cdd1d));
	daring = one_in(4);
}

uint64_t key_of_rank(uint32_t rank)
{
	return rank * key_stride;
}

static bool thread_has_key(uint32_t rank)
{
	for (const struct frame *frame = here.frame; frame; frame = frame->outer)
		if (frame->parcel && frame->parcel->key.rank == rank)
			return true;
	return false;
}

static uint32_t highest_rank_held_up(void)
{
	uint32_t highest = 0;

	for (const struct frame *frame = here.frame; frame; frame = frame->outer) {
		const struct parcel *parcel = frame->parcel;

		if (parcel && parcel->key.rank > highest)
			highest = parcel->key.rank;
		if (parcel && parcel->key.waiters_rank > highest)
			highest = parcel->key.waiters_rank;
	}
	return highest;
}

static bool may_wait_for_rank(uint32_t rank)
{
	return !rank || rank > highest_rank_held_up() || (daring && peek(cycles) < MOST_CYCLES);
}

static void give_key(struct parcel *parcel, uint32_t rank)
{
	if (parcel->lineage.party) {
		parcel->key.waiters_rank = highest_rank_held_up();
		if (!may_wait_for_rank(rank))
			return;
	}
	parcel->key.rank = rank;
	parcel->key.ticket = ticket_take();
	parcel->job.key = key_of_rank(rank);
}

void perhaps_give_key(struct parcel *parcel)
{
	give_key(parcel, one_in(key_odds) ? 1 + below(key_count) : 0);
}

bool plan_to_wait(struct parcel *parcel)
{
	if (!may_wait_for_rank(parcel->key.rank) && !waits_for_own_key(parcel))
		return false;
	parcel->key.waiters_rank = highest_rank_held_up();
	return true;
}

bool waits_for_own_key(const struct parcel *parcel)
{
	return parcel->key.rank && thread_has_key(parcel->key.rank);
}

void check_deadlock(const struct parcel *parcel)
{
	if (parcel && waits_for_own_key(parcel)) {
		witness(OWN_KEY_WAITS);
		return;
	}
	require(daring && highest_rank_held_up() && (!parcel || parcel->key.rank));
	add(cycles, 1);
	witness(KEY_DEADLOCKS);
}

void key_enter(struct parcel *parcel)
{
	struct key *key = &keys[parcel->key.rank];

	if (!parcel->key.rank)
		return;
	require(!key->taken);
	key->taken = true;
	parcel->key.turn = ++key->turns;
	/* A scheduled task asks for its key when it is due. */
	if (!parcel->scheduled)
		ticket_check(&key->submitters, parcel->key.ticket);
	witness(here.calls ? KEYED_NESTED : KEYED_TASKS);
}

void key_leave(const struct parcel *parcel)
{
	struct key *key = &keys[parcel->key.rank];

	if (!parcel->key.rank)
		return;
	require(key->taken && key->turns == parcel->key.turn);
	key->taken = false;
}

void key_called_back(const struct parcel *parcel)
{
	const uint32_t home = ringpool_home();

	if (!parcel->key.rank || parcel->job.outcome != RINGPOOL_RAN)
		return;
	if (home && home != parcel->home)
		return;

	uint64_t *last = &keys[parcel->key.rank].called_back[home];

	require(*last < parcel->key.turn);
	*last = parcel->key.turn;
}

/* Several in a row, so that a queue forms behind the key. */
void submit_for_one_key(struct lineage lineage)
{
	const uint32_t rank = 1 + below(key_count);

	lineage.fuel /= 2;
	for (uint32_t count = up_to(12); count; count--) {
		struct parcel *parcel = task_parcel(lineage);

		give_key(parcel, rank);
		launch(parcel, false);
	}
}

void audit_keys(void)
{
	for (uint32_t rank = 1; rank <= key_count && rank <= 16; rank++) {
		struct ringpool_job job = {.key = key_of_rank(rank)};

		prep_quick(&job, RINGPOOL_TASK_CREW);
		require_eq(ringpool_submit(trial.pool, &job, NULL), 0);
		require_end(&job, RINGPOOL_RAN, 0);
		add(trial.books[RINGPOOL_TASK_CREW].accepted, 1);
		add(trial.books[RINGPOOL_TASK_CREW].ended[RINGPOOL_RAN], 1);
	}
}
