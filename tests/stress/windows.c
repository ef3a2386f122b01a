/* Windows too narrow for chance: one thread stops at the core's race points while the rest go on.
 * The pauses only give a bug time to show. No test needs them to pass. */
#include "harness.h"

#include <sys/eventfd.h>

#define MOMENT RINGPOOL_MS(5)

static _Thread_local void (*interlude)(void);

void race_point(void) __asm__("ringpool__race_point");

void race_point(void)
{
	const int saved = errno;

	if (interlude)
		interlude();
	errno = saved;
}

static void linger(void)
{
	pause_ns(MOMENT);
}

static int64_t linger_afterwards(void *arg UNUSED)
{
	interlude = linger;
	return 0;
}

TEST(a_pool_is_idle_only_once_its_futures_are_complete)
{
	struct ringpool *const pool = pool_default();
	struct ringpool_job job = {0};

	ringpool_prep_task(&job, linger_afterwards, NULL);
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	AWAIT(ringpool_wait_idle(pool, 0) == 0);
	require_eq(ringpool_wait(&job, 0), 0);
	pool_finish(pool);
}

/* Home 2 starts with its first message, and soon retires. */
static struct ringpool_options retiring_options(uint64_t idle_timeout_ns)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 2, 0);

	options.io.max_workers = 2;
	options.io.idle_timeout_ns = idle_timeout_ns;
	return options;
}

static int bystanders[64], bystander_count;

/* The first are to take the numbers of a worker that has retired meanwhile. */
static void open_bystanders(void)
{
	pause_ns(4 * MOMENT);
	for (int i = 0; i < 4 && bystander_count < LENGTH(bystanders); i++)
		bystanders[bystander_count++] = eventfd(0, EFD_NONBLOCK);
}

static void wait_for_the_strike(void)
{
	static int points;

	/* The first point is before the mail is posted, and home 2 must still be asleep then. */
	if (points++)
		open_bystanders();
}

TEST(a_late_wake_up_never_reaches_a_reused_descriptor)
{
	struct ringpool *const pool = pool_from(retiring_options(MOMENT));
	struct probe message = {0};
	eventfd_t value;

	home_barrier(pool, 2);
	pause_ns(MOMENT / 5);
	ringpool_prep_nop(&message.job);
	interlude = wait_for_the_strike;
	require_eq(ringpool_submit_to(pool, 2, &message.job, probe_done), 0);
	interlude = NULL;
	require_probe(&message, RINGPOOL_RAN, 0);
	for (int i = 0; i < bystander_count; i++)
		require(eventfd_read(bystanders[i], &value) < 0 && errno == EAGAIN);
	pool_finish(pool);
}

static struct gate gate;
static atomic_int points_left;
static atomic_bool home_stopped;

static void end_tasks_in_an_outage(void)
{
	if (points_left-- == 0) {
		forbid_descriptors();
		gate_open(&gate);
		linger();
	}
}

static void watch_this_home(struct ringpool *pool UNUSED)
{
	interlude = end_tasks_in_an_outage;
}

static void note_stop(enum ringpool_crew crew, uint32_t number, void *arg UNUSED)
{
	if (crew == RINGPOOL_IO_CREW && number == 2) {
		interlude = NULL;
		home_stopped = true;
	}
}

/* Returns false if home 2 has retired before it came to that point. */
static bool callbacks_come_despite_an_outage_at(int point)
{
	struct ringpool_options options = retiring_options(RINGPOOL_MS(1));
	struct probe tasks[2] = {0};

	options.on_worker_stop = note_stop;
	points_left = point;
	home_stopped = false;
	gate_init(&gate);

	struct ringpool *const pool = pool_from(options);

	for (int i = 0; i < LENGTH(tasks); i++) {
		prep_gated(&tasks[i].job, RINGPOOL_TASK_CREW, &gate);
		require_eq(ringpool_submit(pool, &tasks[i].job, probe_done), 0);
	}
	AWAIT(gate.arrived == LENGTH(tasks));
	in_callback(pool, 2, watch_this_home);
	AWAIT(home_stopped);

	const bool reached = points_left < 0;

	if (!reached)
		gate_open(&gate);
	for (int i = 0; i < LENGTH(tasks); i++)
		require_probe(&tasks[i], RINGPOOL_RAN, GATE_PASSED);
	if (reached)
		allow_descriptors();
	pool_finish(pool);
	return reached;
}

TEST(a_home_never_retires_on_mail_that_no_later_worker_could_take)
{
	int point = 0;

	while (callbacks_come_despite_an_outage_at(point))
		point++;
	require(point > 0);
}
