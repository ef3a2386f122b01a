/* Windows in the return of a fiber's stack, and in its growing old. */
#include "points.h"

#include <sys/mman.h>

/* ---- A spawned fiber's job lies on its stack, and outlasts its function ---- */

static atomic_bool window_closed;

static void close_window(void *arg UNUSED)
{
	interlude = NULL;
	window_closed = true;
}

static void stand_still_afterwards(void *runs)
{
	count_call(runs);
	require_eq(ringpool_spawn(ringpool_current(), 1, close_window, NULL), 0);
	interlude = stand_still;
}

static void spawn_while_a_fiber_ends(void)
{
	struct ringpool *const pool = pool_from(homes_options(1));
	atomic_int first = 0, second = 0;

	window_closed = false;
	require_eq(ringpool_spawn(pool, 1, stand_still_afterwards, &first), 0);
	AWAIT(is_standing() || window_closed);
	require_eq(ringpool_spawn(pool, 1, count_call, &second), 0);
	go_on();
	pool_finish(pool);
	require(first == 1 && second == 1);
}

TEST(a_stack_is_used_again_only_once_its_job_has_completed)
{
	at_every_point(spawn_while_a_fiber_ends);
}

/* ---- Stacks grow old while a thread of the host's stands still in ringpool_spawn() ---- */

/* That takes a second, so all the points are played at once, each with a pool of its own. */
#define POINTS 20

#define CANARY 0x5c

/* Where a fiber's stack was. */
typedef _Atomic(char *) footprint;

static struct scene {
	struct ringpool *pool;
	pthread_t thread;
	int points_to_pass;
	atomic_bool is_still; /* it has come to its point, or past the last */
	footprint hosts_first, hosts_second, homes;
} scenes[POINTS];

static _Thread_local struct scene *own_scene;
static struct gate spawners, sleepers;

static void leave_footprint(void *where)
{
	*(footprint *)where = __builtin_frame_address(0);
}

static bool is_given_back(const char *address)
{
	const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
	unsigned char state;

	return address && (mincore((void *)(address - (uintptr_t)address % page), 1, &state) != 0 ||
			   !(state & 1));
}

static void stop_at_own_point(void)
{
	if (own_scene && own_scene->points_to_pass-- == 0) {
		own_scene->is_still = true;
		gate_pass(&spawners);
	}
}

static void *spawn_twice(void *arg)
{
	struct scene *const scene = arg;

	require_eq(ringpool_spawn(scene->pool, 1, leave_footprint, &scene->hosts_first), 0);
	pool_settle(scene->pool);
	own_scene = scene;
	require_eq(ringpool_spawn(scene->pool, 1, leave_footprint, &scene->hosts_second), 0);
	own_scene = NULL;
	scene->is_still = true;
	return NULL;
}

static void sleep_through_it(void *arg UNUSED)
{
	struct ringpool_job job = {0};
	volatile char canary = CANARY;

	prep_gated(&job, RINGPOOL_IO_CREW, &sleepers);
	require_eq(ringpool_run(ringpool_current(), &job), GATE_PASSED);
	require_eq(canary, CANARY);
}

/* The two share a slab. */
static void spawn_from_home(struct ringpool *pool)
{
	struct scene *scene = scenes;

	while (scene->pool != pool)
		scene++;
	require_eq(ringpool_spawn(pool, 1, sleep_through_it, NULL), 0);
	require_eq(ringpool_spawn(pool, 1, leave_footprint, &scene->homes), 0);
}

TEST(idle_stacks_are_given_back_beside_a_spawn_that_stands_still_and_after_it)
{
	struct ringpool_options options = homes_options(1);
	struct scene *const end = scenes + POINTS;

	options.fiber_stack_size = FEW_TO_A_SLAB;
	gate_init(&spawners);
	gate_init(&sleepers);
	on_every_point = stop_at_own_point;
	for (struct scene *scene = scenes; scene < end; scene++) {
		scene->pool = pool_from(options);
		scene->points_to_pass = (int)(scene - scenes);
		scene->thread = thread_start(spawn_twice, scene);
		AWAIT(scene->is_still);
		in_callback(scene->pool, 1, spawn_from_home);
	}
	require(spawners.arrived > 0 && spawners.arrived < POINTS);
	for (const struct scene *scene = scenes; scene < end; scene++)
		AWAIT(is_given_back(scene->homes));
	gate_open(&spawners);
	for (const struct scene *scene = scenes; scene < end; scene++) {
		thread_join(scene->thread);
		AWAIT(is_given_back(scene->hosts_first) && is_given_back(scene->hosts_second));
	}
	gate_open(&sleepers);
	for (const struct scene *scene = scenes; scene < end; scene++)
		pool_finish(scene->pool);
}
