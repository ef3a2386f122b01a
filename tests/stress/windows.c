/* Windows too narrow for chance: one thread stops at the core's race points while the rest go on.
 * The pauses only give a bug time to show. No test needs them to pass. */
#include "harness.h"

#include <sys/eventfd.h>

#define MOMENT RINGPOOL_MS(5)

/* A thread that has an interlude runs it once, after passing that many points. */
static _Thread_local void (*interlude)(void);
static atomic_int points_to_pass;

void race_point(void) __asm__("ringpool__race_point");

void race_point(void)
{
	const int saved = errno;

	if (interlude && points_to_pass-- == 0)
		interlude();
	errno = saved;
}

/* Plays a scene once for each point that its thread comes to, and once more. */
static void at_every_point(void (*scene)(void))
{
	int point = 0;

	do {
		points_to_pass = point++;
		scene();
	} while (points_to_pass < 0);
	require(point > 1);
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

static void await_idle_pool(void)
{
	struct ringpool *const pool = pool_default();
	struct ringpool_job job = {0};

	ringpool_prep_task(&job, linger_afterwards, NULL);
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	AWAIT(ringpool_wait_idle(pool, 0) == 0);
	require_eq(ringpool_wait(&job, 0), 0);
	pool_finish(pool);
}

TEST(a_pool_is_idle_only_once_its_futures_are_complete)
{
	at_every_point(await_idle_pool);
}

/* Home 2 starts with its first message, and soon retires. */
static struct ringpool_options retiring_options(uint64_t idle_timeout_ns)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 2, 0);

	options.io.max_workers = 2;
	options.io.idle_timeout_ns = idle_timeout_ns;
	return options;
}

static int bystanders[4], bystander_count;

/* They take the numbers of a worker that has retired meanwhile. */
static void open_bystanders(void)
{
	pause_ns(4 * MOMENT);
	while (bystander_count < LENGTH(bystanders))
		bystanders[bystander_count++] = eventfd(0, EFD_NONBLOCK);
}

static void wake_a_retiring_home(void)
{
	struct ringpool *const pool = pool_from(retiring_options(MOMENT));
	struct probe message = {0};

	home_barrier(pool, 2);
	pause_ns(MOMENT / 5);
	ringpool_prep_nop(&message.job);
	interlude = open_bystanders;
	require_eq(ringpool_submit_to(pool, 2, &message.job, probe_done), 0);
	interlude = NULL;
	require_probe(&message, RINGPOOL_RAN, 0);
	while (bystander_count) {
		const int fd = bystanders[--bystander_count];

		require(eventfd_read(fd, &(eventfd_t){0}) < 0 && errno == EAGAIN);
		close(fd);
	}
	pool_finish(pool);
}

TEST(a_late_wake_up_never_reaches_a_reused_descriptor)
{
	at_every_point(wake_a_retiring_home);
}

static struct gate gate;
static atomic_bool home_stopped;

static void end_tasks_in_an_outage(void)
{
	forbid_descriptors();
	gate_open(&gate);
	linger();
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

static void call_back_in_an_outage(void)
{
	struct ringpool_options options = retiring_options(RINGPOOL_MS(1));
	struct probe tasks[2] = {0};

	options.on_worker_stop = note_stop;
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

	const bool outage = gate.open;

	gate_open(&gate);
	for (int i = 0; i < LENGTH(tasks); i++)
		require_probe(&tasks[i], RINGPOOL_RAN, GATE_PASSED);
	if (outage)
		allow_descriptors();
	pool_finish(pool);
}

TEST(a_home_never_retires_on_mail_that_no_later_worker_could_take)
{
	at_every_point(call_back_in_an_outage);
}
