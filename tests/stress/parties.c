/* Groups. Whoever throws a party waits for it, or leaves that to jobs. */
#include "stress.h"

/* A party that outlives the action which began it. */
struct open_party {
	struct party party;
	struct block *block;
	atomic_int holders;
	atomic_bool destroyed;
	struct open_party *next;
};

/* Those whose jobs all gave up waiting. */
static _Atomic(struct open_party *) deserted;

static void cancel_party(struct party *party)
{
	here.calls++;
	ringpool_group_cancel(party->group);
	here.calls--;
}

/* Returns with a hold on the group, or false if there is none. */
static bool invite_guests(struct party *party, unsigned fuel)
{
	if (ringpool_group_create(&party->group) != 0) {
		require(trial.faulty);
		return false;
	}
	require_eq(ringpool_group_hold(party->group, 1), 0);
	for (uint32_t guests = up_to(16); guests; guests--) {
		act((struct lineage){fuel, party});
		if (one_in(32))
			cancel_party(party);
	}
	require_eq(ringpool_group_wait(party->group, 0), -ETIMEDOUT);
	return true;
}

static int wait_for_party(const struct party *party, uint64_t timeout_ns)
{
	const uint64_t start = now_ns();
	const struct absence absence = step_aside();
	const int err = ringpool_group_wait(party->group, timeout_ns);

	come_back(&absence);
	if (err == -ETIMEDOUT)
		require(now_ns() - start >= timeout_ns);
	else if (!err)
		require_eq(peek(party->pending), 0);
	return err;
}

static void onlooker_landed(struct parcel *parcel)
{
	if (parcel->job.outcome == RINGPOOL_RAN)
		require_eq(parcel->job.result, 0);
}

/* With a callback, it may still be live when the group is destroyed. */
static void send_onlooker(const struct party *party)
{
	struct parcel *parcel = parcel_new((struct lineage){0}, onlooker_landed);

	ringpool_prep_group_wait(&parcel->job, party->group);
	launch(parcel, true);
}

/* A fiber's guests take no actions, and it does not wait long for them: see fibers.c. */
void throw_party(struct lineage lineage)
{
	struct party party = {0};

	if (!may_wait() || lineage.party ||
	    !invite_guests(&party, here.in_fiber ? 0 : lineage.fuel / 2))
		return;
	require_eq(ringpool_group_release(party.group), 0);
	if (one_in(4))
		send_onlooker(&party);

	here.calls++;
	if ((here.in_fiber || one_in(2)) && wait_for_party(&party, up_to(200000)) == -ETIMEDOUT)
		cancel_party(&party);

	int err = wait_for_party(&party, RINGPOOL_FOREVER);

	if (err == -EDEADLK) {
		check_deadlock(NULL);
		cancel_party(&party);
		err = wait_for_party(&party, RINGPOOL_FOREVER);
	}
	require_eq(err, 0);
	here.calls--;
	require_eq(ringpool_group_destroy(party.group), 0);
	if (here.in_fiber)
		witness(GROUPS_IN_FIBERS);
}

static void leave_party(struct open_party *open)
{
	if (atomic_fetch_sub(&open->holders, 1) != 1)
		return;
	if (peek(open->destroyed))
		block_retire(open->block);
	else
		open->next = atomic_exchange(&deserted, open);
}

/* The first to find the group empty destroys it, under the feet of whoever emptied it. */
static void waiter_landed(struct parcel *parcel)
{
	struct open_party *open = parcel->subject;

	onlooker_landed(parcel);
	if (parcel->job.outcome == RINGPOOL_RAN) {
		require_eq(peek(open->party.pending), 0);
		if (!atomic_exchange_explicit(&open->destroyed, true, memory_order_relaxed)) {
			require_eq(ringpool_group_destroy(open->party.group), 0);
			witness(GROUP_WAIT_JOBS);
		}
	}
	leave_party(open);
}

void leave_party_to_jobs(struct lineage lineage)
{
	if (lineage.party || one_in(2))
		return;

	struct block *block = block_new(sizeof(struct open_party));
	struct open_party *open = (struct open_party *)(void *)block->bytes;

	*open = (struct open_party){.block = block, .holders = 1};
	if (!invite_guests(&open->party, lineage.fuel / 4)) {
		block_retire(block);
		return;
	}
	for (uint32_t waiters = up_to(4); waiters; waiters--) {
		struct parcel *parcel = parcel_new((struct lineage){0}, waiter_landed);

		add(open->holders, 1);
		parcel->subject = open;
		ringpool_prep_group_wait(&parcel->job, open->party.group);
		launch_with_hazards_at(parcel, below(trial.homes + 1));
	}
	require_eq(ringpool_group_release(open->party.group), 0);
	leave_party(open);
}

void parties_close(void)
{
	for (struct open_party *open = deserted, *next; open; open = next) {
		next = open->next;
		require_eq(peek(open->party.pending), 0);
		require_eq(ringpool_group_destroy(open->party.group), 0);
		block_retire(open->block);
	}
}
