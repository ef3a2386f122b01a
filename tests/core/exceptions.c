/* Where the pool calls the host's code on the host's own stack, an exception that leaves that code
 * ends the program as it does on a worker. It never unwinds through the pool to a handler.
 * The same goes for a fiber, whose exceptions are also its own. */
#include "harness.h"
#include "throwing.h"

static struct ringpool *pool;
static struct ringpool_job job;
static struct ringpool_inbox *inbox;
static void (*leave)(void); /* throws, or exits the thread */

static int64_t leaving_task(void *arg UNUSED)
{
	leave();
	return 0;
}

static void leaving_call(void *arg UNUSED)
{
	leave();
}

static void leaving_callback(struct ringpool_job *done UNUSED, int64_t result UNUSED)
{
	leave();
}

static bool leaving_hook(enum ringpool_crew crew UNUSED, const struct ringpool_job *refused UNUSED,
			 void *arg UNUSED)
{
	leave();
	return false;
}

static enum ringpool_policy_kind leaving_policy(const struct ringpool_job *refused UNUSED,
						void *arg UNUSED)
{
	leave();
	return RINGPOOL_REJECT;
}

static void submit(void)
{
	require_eq(ringpool_submit(pool, &job, NULL), 0);
}

static void submit_and_wait(void)
{
	submit();
	ringpool_wait(&job, RINGPOOL_FOREVER);
}

static void submit_and_wait_for_group(void)
{
	job.group = group_new();
	submit();
	ringpool_group_wait(job.group, RINGPOOL_FOREVER);
}

static void run(void)
{
	ringpool_run(pool, &job);
}

static void execute(void)
{
	ringpool_execute(pool, leaving_call, NULL);
}

static void drain(void)
{
	require_eq(ringpool_inbox_create(&inbox), 0);
	job.inbox = inbox;
	ringpool_prep_nop(&job);
	require_eq(ringpool_submit(pool, &job, leaving_callback), 0);
	AWAIT(ringpool_inbox_drain(inbox, 1) != 0);
}

/* The pool has one worker, which is busy: with the caller, or else at a gate. */
static const struct place {
	void (*call)(void);
	enum ringpool_policy_kind policy;
	bool in_task, queues, hooked;
} places[] = {
	{submit_and_wait, .in_task = true, .queues = true},
	{submit_and_wait_for_group, .in_task = true, .queues = true},
	{run, .in_task = true, .queues = true},
	{submit, RINGPOOL_BLOCK, .in_task = true},
	{submit, RINGPOOL_CALLER_RUNS, .in_task = true},
	{submit, RINGPOOL_CALLER_RUNS, .in_task = false},
	{execute, RINGPOOL_CALLER_RUNS, .in_task = false},
	{drain, .in_task = false},
	{submit, .hooked = true},
	{execute, .hooked = true, .in_task = true},
	{submit, RINGPOOL_CUSTOM, .in_task = false},
	{execute, RINGPOOL_CUSTOM, .in_task = true},
};

static const struct place *place;
static bool destructor_ran;

static void *call_in_a_try_block(void *arg UNUSED)
{
	const bool caught = catches(place->call, &destructor_ran);

	fail_at(__FILE__, __LINE__,
		caught ? "the exception came through the pool" : "the call returned");
}

static int64_t call_in_a_task(void *arg)
{
	call_in_a_try_block(arg);
	return 0;
}

/* Returns if the calling thread exits. */
static void leave_from(int index)
{
	static struct ringpool_job busy;
	static struct gate gate;

	place = &places[index];

	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, place->queues);

	options.tasks.policy.kind = place->policy;
	options.tasks.policy.choose = leaving_policy;
	options.on_saturation = place->hooked ? leaving_hook : NULL;
	pool = pool_from(options);
	ringpool_prep_task(&job, leaving_task, NULL);
	if (place->in_task) {
		ringpool_prep_task(&busy, call_in_a_task, NULL);
		require_eq(ringpool_submit(pool, &busy, NULL), 0);
		require_end(&busy, RINGPOOL_RAN, -EOWNERDEAD);
	} else {
		gate_init(&gate);
		submit_gated(pool, RINGPOOL_TASK_CREW, &gate, &busy, 1);
		thread_join(thread_start(call_in_a_try_block, NULL));
		gate_open(&gate);
	}
}

TEST_EACH(an_exception_ends_in_terminate_despite_a_handler_around_the_call, i, LENGTH(places))
{
	pass_on_terminate();
	leave = throw_exception;
	leave_from(i);
	fail_at(__FILE__, __LINE__, "the program went on");
}

static void exit_thread(void)
{
	pthread_exit(NULL);
}

TEST_EACH(pthread_exit_still_unwinds_the_callers_frames, i, LENGTH(places))
{
	leave = exit_thread;
	leave_from(i);
	require(destructor_ran);

	/* Only of a task does the pool promise to tidy up after it. */
	if (place->call == drain || place->hooked || place->policy == RINGPOOL_CUSTOM)
		return;
	if (place->call != execute)
		require_end(&job, RINGPOOL_RAN, -EOWNERDEAD);
	pool_finish(pool);
}

/* ---- Fibers ---- */

#define FIBERS 3

static void give_way(void)
{
	require_eq(ringpool_sleep(0), 0);
}

static void give_way_and_throw(void)
{
	give_way();
	throw_exception();
}

static bool catches_after_a_pause(int mark UNUSED, void (*pause)(void) UNUSED)
{
	bool left = false;

	return catches(give_way_and_throw, &left) && left;
}

static bool (*const plays[])(int mark, void (*pause)(void)) = {
	catches_after_a_pause,
	rethrows_its_own,
	counts_its_own,
};

static struct player {
	struct ringpool_job job;
	bool (*play)(int mark, void (*pause)(void));
} players[FIBERS];

static void require_no_exception(struct ringpool_job *done, int64_t result UNUSED)
{
	require(has_no_exception());
	free(done);
}

/* Lets the other fibers run, and a callback. */
static void give_way_to_all(void)
{
	struct ringpool_job *const nop = malloc(sizeof(*nop));

	require(nop);
	*nop = (struct ringpool_job){0};
	ringpool_prep_nop(nop);
	require_eq(ringpool_submit(pool, nop, require_no_exception), 0);
	give_way();
}

static int64_t playing_fiber(void *arg)
{
	const struct player *const player = arg;

	return has_no_exception() && player->play((int)(player - players) + 1, give_way_to_all) &&
	       has_no_exception();
}

/* From a callback, so that all begin in one turn. */
static void submit_players(struct ringpool *own)
{
	for (int i = 0; i < FIBERS; i++)
		require_eq(ringpool_submit(own, &players[i].job, NULL), 0);
}

TEST_EACH(fibers_that_take_turns_keep_their_own_exceptions, play, LENGTH(plays))
{
	pool = pool_from(homes_options(1));
	for (int i = 0; i < FIBERS; i++) {
		players[i].play = plays[play];
		ringpool_prep_fiber(&players[i].job, playing_fiber, &players[i]);
	}
	in_callback(pool, 1, submit_players);
	for (int i = 0; i < FIBERS; i++)
		require_end(&players[i].job, RINGPOOL_RAN, true);
	pool_finish(pool);
}

TEST_EACH(an_exception_that_leaves_a_fiber_ends_in_terminate, way, 4)
{
	pass_on_terminate();
	leave = way & 1 ? give_way_and_throw : throw_exception;
	pool = pool_default();
	if (way & 2) {
		require_eq(ringpool_spawn(pool, 1, leaving_call, NULL), 0);
	} else {
		ringpool_prep_fiber(&job, leaving_task, NULL);
		submit();
	}
	pool_finish(pool);
	fail_at(__FILE__, __LINE__, "the program went on");
}
