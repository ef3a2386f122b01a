/* A job's life, and what must hold for any job. */
#include "stress.h"

#define LONGEST_TIMEOUT 1000000
#define BRIEF_TIMEOUT RINGPOOL_MS(2)

/* Parcels that anyone may cancel, each with a hold. Whoever takes one out cancels it. */
static _Atomic(struct parcel *) exposed[16];

/* Not atomic: only a home's own callbacks touch its entry. */
static bool at_home[MOST_HOMES + 1];

void parcel_init(struct parcel *parcel, struct lineage lineage, void (*landed)(struct parcel *))
{
	*parcel = (struct parcel){.landed = landed, .lineage = lineage, .holders = 1};
	parcel->job.label = one_in(8) ? "parcel" : NULL;
	if (lineage.party) {
		parcel->job.group = lineage.party->group;
		add(lineage.party->pending, 1);
	}
}

struct parcel *parcel_new(struct lineage lineage, void (*landed)(struct parcel *))
{
	struct block *block = block_new(sizeof(struct parcel));
	struct parcel *parcel = (struct parcel *)(void *)block->bytes;

	parcel_init(parcel, lineage, landed);
	parcel->block = block;
	return parcel;
}

void parcel_hold(struct parcel *parcel)
{
	add(parcel->holders, 1);
}

/* The only holder takes no synchronising step. */
void parcel_drop(struct parcel *parcel)
{
	if (!parcel->block)
		return;
	if (atomic_load_explicit(&parcel->holders, memory_order_acquire) == 1 ||
	    atomic_fetch_sub(&parcel->holders, 1) == 1)
		block_retire(parcel->block);
}

static bool ends_at_shutdown(const struct parcel *parcel)
{
	return parcel->scheduled || (parcel->job.flags & RINGPOOL_CANCEL_ON_SHUTDOWN);
}

bool may_be_cancelled(const struct parcel *parcel)
{
	const int stage = peek(trial.stage);

	return parcel->exposed || parcel->job.group || stage == SHUTTING_NOW ||
	       (stage == SHUTTING && ends_at_shutdown(parcel));
}

static void check_outcome(const struct parcel *parcel)
{
	const struct ringpool_job *job = &parcel->job;

	if (job->outcome == RINGPOOL_CANCELLED) {
		require_eq(job->result, -ECANCELED);
		require(parcel->doomed || may_be_cancelled(parcel));
	} else if (job->outcome == RINGPOOL_EXPIRED) {
		require_eq(job->result, -ETIMEDOUT);
		require(job->timeout_ns && now_ns() - parcel->submitted_at >= job->timeout_ns);
	} else if (job->outcome == RINGPOOL_DISCARDED) {
		require_eq(job->result, -ENOBUFS);
		require_eq(job->transferred, 0);
		if (parcel->crew == RINGPOOL_TASK_CREW)
			check_discarded_task(parcel);
	} else {
		require_eq(job->outcome, RINGPOOL_RAN);
	}
}

static void land(struct parcel *parcel, bool accepted)
{
	const struct lineage lineage = parcel->lineage;

	require_eq(add(parcel->landings, 1), 0);
	if (accepted) {
		check_outcome(parcel);
		add(trial.books[parcel->crew].ended[parcel->job.outcome], 1);
	} else {
		require_eq(parcel->job.outcome, 0);
	}
	if (parcel->landed)
		parcel->landed(parcel);
	if (parcel->buffer)
		block_retire(parcel->buffer);
	parcel_drop(parcel);
	if (accepted)
		go_on(lineage.fuel);
	if (lineage.party)
		atomic_fetch_sub_explicit(&lineage.party->pending, 1, memory_order_relaxed);
}

void callback_begin(uint32_t home)
{
	require(!here.calls && !here.calling);
	here.calling = true;
	require(ringpool_home() <= MOST_HOMES);
	require(!at_home[ringpool_home()]);
	at_home[ringpool_home()] = true;
	/* shutdown_now does not wait for a home whose worker cannot start. */
	if (home && (peek(trial.stage) != SHUTTING_NOW || ringpool_home() != 1))
		require_eq(ringpool_home(), home);
}

void callback_end(void)
{
	at_home[ringpool_home()] = false;
	here.calling = false;
}

void parcel_done(struct ringpool_job *job, int64_t result)
{
	struct parcel *parcel = (struct parcel *)job;

	require_eq(result, job->result);
	require_eq(ringpool_home() == 0, job->inbox != NULL);
	callback_begin(job->inbox ? 0 : parcel->home);
	key_called_back(parcel);
	land(parcel, true);
	callback_end();
}

static void cancel(struct parcel *parcel)
{
	if (!parcel)
		return;
	here.calls++;
	const int err = ringpool_cancel(&parcel->job);

	here.calls--;
	require(err == 0 || err == -ENOENT);
	parcel_drop(parcel);
}

void cancel_one(struct lineage lineage UNUSED)
{
	cancel(atomic_exchange(&exposed[below(LENGTH(exposed))], NULL));
}

void cancel_all(void)
{
	for (int i = 0; i < LENGTH(exposed); i++)
		cancel(atomic_exchange(&exposed[i], NULL));
}

static void expose(struct parcel *parcel)
{
	cancel(one_in(4) ? parcel : atomic_exchange(&exposed[below(LENGTH(exposed))], parcel));
}

static bool is_inside(void)
{
	return ringpool_home() || here.tasks;
}

bool submit_begin(void)
{
	here.calls++;
	return !is_inside() && peek(trial.shut) && atomic_load(&trial.shut);
}

void submit_end(bool must_refuse, enum ringpool_crew crew, unsigned accepted, int err)
{
	here.calls--;
	require(!must_refuse || !accepted);
	add(trial.books[crew].accepted, accepted);
	if (!err)
		return;
	add(trial.books[crew].refused, 1);
	if (err == -ESHUTDOWN)
		require(peek(trial.stage) != OPEN);
	else if (err == -ENOMEM)
		require(trial.faulty);
	else if (err == -ETIMEDOUT)
		require(!here.calling);
	else if (err != -ECANCELED)
		require_eq(err, -EAGAIN);
}

static void note_route(struct parcel *parcel, uint32_t home)
{
	parcel->crew = ringpool_get_task(&parcel->job, NULL, NULL) == 0 ? RINGPOOL_TASK_CREW
									: RINGPOOL_IO_CREW;
	parcel->home = !home ? ringpool_home() : home == RINGPOOL_ANY_HOME ? 0 : home;
	parcel->from_task = here.tasks;
	note_deadline(parcel);
}

static void check_refusal(const struct parcel *parcel, int err)
{
	if (err == -ECANCELED)
		require(parcel->job.group || is_interrupted(parcel));
	if (parcel->scheduled)
		require(err == -ECANCELED || err == -ESHUTDOWN);
	if (err == -ESHUTDOWN && is_inside() && !ends_at_shutdown(parcel))
		require_eq(peek(trial.stage), SHUTTING_NOW);
}

/* `home` may be 0. A parcel that is refused lands here. */
static bool submit(struct parcel *parcel, uint32_t home, ringpool_done_fn *done)
{
	note_route(parcel, home);

	const enum ringpool_crew crew = parcel->crew;
	const bool must_refuse = submit_begin();
	const int err = home ? ringpool_submit_to(trial.pool, home, &parcel->job, done)
			     : ringpool_submit(trial.pool, &parcel->job, done);

	submit_end(must_refuse, crew, !err, err);
	if (err) {
		check_refusal(parcel, err);
		land(parcel, false);
	}
	return !err;
}

static void witness_interruption(const struct parcel *parcel, bool stopping)
{
	const struct ringpool_job *job = &parcel->job;

	if (job->outcome == RINGPOOL_CANCELLED && is_interrupted(parcel) && here.in_fiber)
		witness(INTERRUPTED_FIBERS);
	else if (job->outcome == RINGPOOL_CANCELLED && is_interrupted(parcel))
		witness(parcel->crew == RINGPOOL_IO_CREW ? INTERRUPTED_IO : INTERRUPTED_TASKS);
	else if (!job->outcome && stopping && parcel->deadline.inherited)
		witness(INTERRUPTED_SUBMITS);
	else if (job->outcome == RINGPOOL_RAN && stopping && (job->flags & RINGPOOL_SHIELDED))
		witness(SHIELDED_JOBS);
}

static void land_future(struct parcel *parcel, bool accepted)
{
	if (here.in_fiber && parcel->job.outcome == RINGPOOL_RAN) {
		if (parcel->body)
			witness(FIBERS_FOR_FIBERS);
		else if (parcel->crew == RINGPOOL_TASK_CREW)
			witness(TASKS_FOR_FIBERS);
	}
	land(parcel, accepted);
}

void run_parcel(struct parcel *parcel)
{
	note_route(parcel, 0);
	inherit_deadline(parcel);

	const bool stopping = ringpool_stop_requested();
	const bool hopeless = is_interrupted(parcel) || waits_for_own_key(parcel);
	const bool must_refuse = submit_begin() || hopeless;
	const struct absence absence = step_aside();
	const int64_t result = ringpool_run(trial.pool, &parcel->job);

	come_back(&absence);

	const bool accepted = parcel->job.outcome;
	const bool deadlocked = result == -EDEADLK && parcel->key.rank;

	if (deadlocked)
		check_deadlock(parcel);
	submit_end(must_refuse, parcel->crew, accepted, accepted || deadlocked ? 0 : (int)result);
	if (accepted && !deadlocked)
		require_eq(result, parcel->job.result);
	else if (!deadlocked)
		check_refusal(parcel, (int)result);
	parcel->doomed |= deadlocked || is_interrupted(parcel);
	witness_interruption(parcel, stopping);
	land_future(parcel, accepted);
}

static int wait_for(struct parcel *parcel, uint64_t timeout_ns)
{
	const struct absence absence = step_aside();
	const int err = ringpool_wait(&parcel->job, timeout_ns);

	come_back(&absence);
	return err;
}

void await_parcel(struct parcel *parcel)
{
	here.calls++;
	if (one_in(4)) {
		const int err = wait_for(parcel, one_in(2) ? 0 : up_to(LONGEST_TIMEOUT));

		require(err == 0 || err == -ETIMEDOUT);
	}

	int err = wait_for(parcel, RINGPOOL_FOREVER);

	if (err == -EDEADLK) {
		check_deadlock(parcel);
		parcel->doomed = true;
		parcel_hold(parcel);
		cancel(parcel);
		err = wait_for(parcel, RINGPOOL_FOREVER);
	}
	require_eq(err, 0);
	here.calls--;
	land_future(parcel, true);
}

/* A parcel that is exposed gets a hold, for expose(). */
static void add_hazards(struct parcel *parcel, bool may_wait_for_ever)
{
	parcel->exposed = parcel->block && one_in(may_wait_for_ever ? 2 : 8);
	if (one_in(8) || (may_wait_for_ever && !parcel->exposed))
		parcel->job.timeout_ns = up_to(LONGEST_TIMEOUT);
	/* Under caller-runs, a submit would wait for what only its return can get cancelled. */
	if (one_in(16) || (may_wait_for_ever && !parcel->job.timeout_ns))
		parcel->job.flags |= RINGPOOL_TRY;
	if (one_in(16))
		parcel->job.flags |= RINGPOOL_CANCEL_ON_SHUTDOWN;
	if (one_in(4))
		parcel->job.flags |= RINGPOOL_INTERRUPTIBLE;
	if (one_in(16))
		parcel->job.flags |= RINGPOOL_SHIELDED;
	parcel->job.flags |= random_class();
	if (parcel->exposed)
		parcel_hold(parcel);
}

/* It expires if it gets no worker, and once it has one it waits for nothing without end. */
static void make_brief(struct parcel *parcel)
{
	parcel->lineage.fuel = 0;
	if (!parcel->job.timeout_ns)
		parcel->job.timeout_ns = BRIEF_TIMEOUT;
}

static uint32_t random_home(void)
{
	return ONE_OF(0, 0, RINGPOOL_ANY_HOME, 1 + below(trial.homes));
}

void launch(struct parcel *parcel, bool may_wait_for_ever)
{
	const uint32_t future_odds = here.in_fiber ? 2 : here.tasks ? 4 : 8;
	const bool future = may_wait() && one_in(future_odds) && plan_to_wait(parcel);
	const uint32_t home = random_home();

	add_hazards(parcel, may_wait_for_ever);
	if (future && here.in_fiber && ringpool_get_task(&parcel->job, NULL, NULL) == 0)
		make_brief(parcel); /* see fibers.c */

	const bool to_cancel = parcel->exposed;

	if (future && !to_cancel && one_in(2)) {
		run_parcel(parcel);
		return;
	}
	if (!future && !parcel->streams && one_in(8))
		parcel->job.inbox = trial.inbox;

	const bool accepted = submit(parcel, home, future ? NULL : parcel_done);

	if (to_cancel)
		expose(parcel);
	if (accepted && future)
		await_parcel(parcel);
}

bool launch_brief_future(struct parcel *parcel)
{
	add_hazards(parcel, false);
	make_brief(parcel);

	const bool to_cancel = parcel->exposed;
	const bool accepted = submit(parcel, random_home(), NULL);

	if (to_cancel)
		expose(parcel);
	return accepted;
}

void spawn_parcel(struct parcel *parcel, uint32_t home, void (*fn)(void *))
{
	require(!parcel->job.group);
	note_route(parcel, home);

	const bool must_refuse = submit_begin();
	const int err = ringpool_spawn(trial.pool, home, fn, parcel);

	submit_end(must_refuse, RINGPOOL_IO_CREW, !err, err);
	if (err) {
		check_refusal(parcel, err);
		land(parcel, false);
	}
}

void land_spawned(struct parcel *parcel)
{
	parcel->job.outcome = RINGPOOL_RAN;
	parcel->lineage.fuel = 0;
	land(parcel, true);
}

void launch_at(struct parcel *parcel, uint32_t home)
{
	submit(parcel, home, parcel_done);
}

void launch_with_hazards_at(struct parcel *parcel, uint32_t home)
{
	add_hazards(parcel, false);

	const bool to_cancel = parcel->exposed;

	submit(parcel, home, parcel_done);
	if (to_cancel)
		expose(parcel);
}

#define MOST_AT_ONCE 64

struct bundle {
	struct ringpool_job *jobs[MOST_AT_ONCE];
	enum ringpool_crew crews[MOST_AT_ONCE];
	bool exposed[MOST_AT_ONCE];
};

static void bundle_up(struct bundle *bundle, struct parcel *const *parcels, unsigned count)
{
	require(count <= MOST_AT_ONCE);
	for (unsigned i = 0; i < count; i++) {
		add_hazards(parcels[i], false);
		note_route(parcels[i], 0);
		bundle->jobs[i] = &parcels[i]->job;
		bundle->crews[i] = parcels[i]->crew;
		bundle->exposed[i] = parcels[i]->exposed;
	}
}

static void unbundle(const struct bundle *bundle, struct parcel *const *parcels, unsigned count,
		     unsigned accepted)
{
	for (unsigned i = 0; i < count; i++) {
		if (i < accepted)
			add(trial.books[bundle->crews[i]].accepted, 1);
		else
			land(parcels[i], false);
		if (bundle->exposed[i])
			expose(parcels[i]);
	}
}

void launch_many(struct parcel *const *parcels, unsigned count)
{
	struct bundle bundle = {0};

	bundle_up(&bundle, parcels, count);

	const bool must_refuse = submit_begin();
	const int result = ringpool_submit_many(trial.pool, bundle.jobs, count, parcel_done);
	const unsigned accepted = result < 0 ? 0 : (unsigned)result;

	require(accepted <= count && !(must_refuse && accepted));
	if (accepted == count)
		submit_end(false, RINGPOOL_TASK_CREW, 0, 0);
	else
		submit_end(false, bundle.crews[accepted], 0, result < 0 ? result : -EAGAIN);
	unbundle(&bundle, parcels, count, accepted);
}

void launch_sequence(struct parcel *const *parcels, unsigned count)
{
	struct bundle bundle = {0};

	bundle_up(&bundle, parcels, count);

	const bool must_refuse = submit_begin();
	const int err = ringpool_submit_sequence(trial.pool, bundle.jobs, count, parcel_done);

	require(err || !must_refuse);
	submit_end(false, RINGPOOL_IO_CREW, 0, err);
	unbundle(&bundle, parcels, count, err ? 0 : count);
}
