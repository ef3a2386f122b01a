/* Classes and shedding. A shed task and one that a policy discarded look alike, so some rounds have
 * no policy that discards. Limits change under load, so each check uses the loosest so far. */
#include "stress.h"

enum class {
	URGENT,
	ORDINARY,
	BACKGROUND,
	CLASSES
};

static uint32_t class_odds;
static bool policies_discard, sheds;
static _Atomic uint64_t least_target_ns = UINT64_MAX, most_background;

/* Of the task crew. */
static _Atomic uint64_t saturations[CLASSES], discards[CLASSES], perhaps_shed;
static _Atomic uint64_t background_on_workers;

void overload_open(void)
{
	class_odds = ONE_OF(1, 2, 8, 64);
	policies_discard = one_in(2);
	sheds = !one_in(4);
}

static enum class class_of(const struct ringpool_job *job) {
	if (job->flags & RINGPOOL_URGENT) return URGENT;
		return job->flags & RINGPOOL_BACKGROUND ? BACKGROUND : ORDINARY;
}

uint32_t random_class(void)
{
	return one_in(class_odds) ? ONE_OF(0, RINGPOOL_URGENT, RINGPOOL_BACKGROUND) : 0;
}

enum ringpool_policy_kind random_policy(enum ringpool_crew crew, uint32_t kinds)
{
	uint32_t kind;

	do
		kind = below(kinds);
	while (crew == RINGPOOL_TASK_CREW && !policies_discard &&
	       (kind == RINGPOOL_DISCARD || kind == RINGPOOL_DISCARD_OLDEST));
	return kind;
}

void note_background_workers(uint32_t workers)
{
	const uint64_t cap = workers ? workers : ((uint64_t)sysconf(_SC_NPROCESSORS_CONF) + 1) / 2;

	for (uint64_t most = most_background; most < cap;)
		atomic_compare_exchange_weak(&most_background, &most, cap);
}

void randomise_overload(struct ringpool_crew_options *options, enum ringpool_crew crew)
{
	options->urgent_places = ONE_OF(0, 1, 4, 64);
	if (crew == RINGPOOL_IO_CREW)
		return;

	const uint64_t target_ns =
		sheds && !one_in(8) ? RINGPOOL_MIN_TARGET_WAIT * ONE_OF(1, 1, 3, 10) : 0;

	options->target_wait_ns = target_ns;
	for (uint64_t least = least_target_ns; target_ns && target_ns < least;)
		atomic_compare_exchange_weak(&least_target_ns, &least, target_ns);
	options->background_workers = ONE_OF(0, 1, 1, 2, 1 + below(MOST_WORKERS));
	note_background_workers(options->background_workers);
}

void class_enter(const struct parcel *parcel)
{
	if (class_of(&parcel->job) == URGENT)
		witness(URGENT_TASKS);
	if (class_of(&parcel->job) == BACKGROUND && !here.calls) {
		require(add(background_on_workers, 1) < peek(most_background));
		witness(BACKGROUND_TASKS);
	}
}

void class_leave(const struct parcel *parcel)
{
	if (class_of(&parcel->job) == BACKGROUND && !here.calls)
		add(background_on_workers, -1);
}

void note_saturation(const struct ringpool_job *task)
{
	add(saturations[class_of(task)], 1);
}

void check_discarded_task(const struct parcel *parcel)
{
	const enum class class = class_of(&parcel->job);
	const bool may_be_shed = class == ORDINARY && !parcel->from_task &&
				 (now_ns() - parcel->submitted_at) / 2 >= peek(least_target_ns);

	require(!parcel->scheduled);
	require(may_be_shed || policies_discard);
	add(discards[class], 1);
	add(perhaps_shed, may_be_shed);
}

void check_abandoned(void)
{
	require(policies_discard || peek(trial.stage) == SHUTTING_NOW);
}

/* One that had gone below zero would be huge. */
void check_gauges(const struct ringpool_crew_stats *stats)
{
	require((stats->queued_urgent | stats->queued_background | stats->behind_keys |
		 stats->longest_key_queue | stats->scheduled | stats->fibers) <= INT32_MAX);
	require(stats->running_background <= peek(most_background));
	require(stats->overloaded <= sheds);
}

void await_gauges_at_zero(void)
{
	for (int crew = RINGPOOL_TASK_CREW; crew <= RINGPOOL_IO_CREW; crew++) {
		const struct ringpool_crew_stats stats = crew_stats(trial.pool, crew);

		require_eq(stats.queued_urgent, 0);
		require_eq(stats.queued_background, 0);
		require_eq(stats.behind_keys, 0);
		require_eq(stats.longest_key, 0);
		require_eq(stats.longest_key_queue, 0);
		require_eq(stats.scheduled, 0);
		require_eq(stats.fibers, 0);
		/* These two outlast the last task: by a few steps, and by an interval. */
		AWAIT(!crew_stats(trial.pool, crew).running_background);
		AWAIT(!crew_stats(trial.pool, crew).overloaded);
	}
}

void check_discards(bool saturations_noted)
{
	const struct ringpool_crew_stats stats = crew_stats(trial.pool, RINGPOOL_TASK_CREW);

	require_eq(crew_stats(trial.pool, RINGPOOL_IO_CREW).shed, 0);
	require(stats.shed <= perhaps_shed);
	require(stats.shed + stats.discarded_oldest <= stats.discarded);
	require(stats.discarded - stats.shed <= (policies_discard ? stats.saturated : 0));
	add(tally->seen[SHED_TASKS], stats.shed);

	/* A submit that meets the policy discards at most one task, of its own class or below. */
	if (saturations_noted) {
		require(discards[URGENT] <= saturations[URGENT]);
		require(discards[URGENT] + discards[ORDINARY] - stats.shed <=
			saturations[URGENT] + saturations[ORDINARY]);
	}
}
