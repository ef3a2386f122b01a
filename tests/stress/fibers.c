/* Fibers take the same actions as threads, tasks and callbacks do.
 *
 * A fiber holds a place in the IO crew, for which all task workers may be waiting, and the library
 * cannot see such a cycle. So a fiber waits for a task only if that expires or is cancelled while
 * it is queued, and takes no action once it runs. Every fiber therefore ends, whatever the task
 * workers do, and anyone may wait for one. */
#include "stress.h"

#define ANSWER 43
#define CANARY_SIZE 200

struct absence step_aside(void)
{
	if (!here.in_fiber)
		return (struct absence){0};

	const struct absence absence = {here, pthread_self(), ringpool_home(),
					1000 + (int)below(1000)};

	callback_end();
	here = (struct whereabouts){0};
	errno = absence.error;
	return absence;
}

void come_back(const struct absence *absence)
{
	if (!absence->here.in_fiber)
		return;
	require_eq(errno, absence->error);
	require(ringpool_in_fiber() && pthread_equal(pthread_self(), absence->thread));
	require_eq(ringpool_home(), absence->home);
	callback_begin(absence->home);
	here = absence->here;
}

/* Its plain writes are read where it lands. The canary shows a stack that another fiber has too. */
static void live(struct parcel *parcel)
{
	const struct frame frame = {parcel, NULL};
	const uint32_t offset = below(UINT32_MAX);
	char canary[CANARY_SIZE];

	require(ringpool_in_fiber() && ringpool_in_callback() && ringpool_current() == trial.pool);
	callback_begin(parcel->home);
	here.in_fiber = true;
	here.frame = &frame;
	parcel->home = ringpool_home();
	parcel->offset++;
	pattern_fill(canary, sizeof(canary), offset);
	check_time_left(parcel);
	parcel->body(parcel);
	check_time_left(parcel);
	pattern_check(canary, sizeof(canary), offset);
	here.frame = NULL;
	here.in_fiber = false;
}

static int64_t prepared_main(void *parcel)
{
	witness(PREPARED_FIBERS);
	live(parcel);
	callback_end();
	return ANSWER;
}

static void spawned_main(void *arg)
{
	struct parcel *parcel = arg;

	witness(SPAWNED_FIBERS);
	live(parcel);
	parcel->job.result = ANSWER;
	land_spawned(parcel);
	callback_end();
}

static void fiber_landed(struct parcel *parcel)
{
	require_eq(parcel->offset, parcel->job.outcome == RINGPOOL_RAN);
	if (parcel->offset)
		require_eq(parcel->job.result, ANSWER);
}

struct parcel *fiber_parcel(struct lineage lineage, void (*body)(struct parcel *))
{
	struct parcel *parcel = parcel_new(lineage, fiber_landed);

	parcel->body = body;
	ringpool_prep_fiber(&parcel->job, prepared_main, parcel);
	return parcel;
}

void spawn_fiber(struct parcel *parcel, uint32_t home)
{
	spawn_parcel(parcel, home, spawned_main);
}

/* Whatever the round's menu, a fiber does what only a fiber's waits can get wrong. */
static void take_an_action(struct lineage lineage)
{
	static void (*const favourites[])(struct lineage) = {submit_task, start_fiber, wait_for_any,
							     throw_party};

	if (one_in(4))
		favourites[below(LENGTH(favourites))](lineage);
	else
		act(lineage);
}

void roam(struct parcel *parcel)
{
	const unsigned fuel = parcel->lineage.fuel;

	for (uint32_t steps = below(4); steps; steps--) {
		if (fuel && !one_in(4))
			take_an_action((struct lineage){.fuel = fuel / 2});
		else if (one_in(8))
			talk_to_an_echo();
		else
			take_a_nap();
	}
}

void start_fiber(struct lineage lineage)
{
	if (one_in(2))
		launch(fiber_parcel(lineage, roam), false);
	else
		spawn_fiber(fiber_parcel((struct lineage){.fuel = lineage.fuel}, roam),
			    ONE_OF(RINGPOOL_ANY_HOME, 1 + below(trial.homes)));
}
