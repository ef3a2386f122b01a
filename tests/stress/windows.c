/* Windows in a pool's becoming idle, and in a home's retirement. */
#include "points.h"

#include <sys/eventfd.h>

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

static struct ringpool *retiring_pool;
static struct probe late_message;

static void post_to_the_retiring_home(void)
{
	ringpool_prep_nop(&late_message.job);
	require_eq(ringpool_submit_to(retiring_pool, 2, &late_message.job, probe_done), 0);
}

static void retire_beside_a_poster(void)
{
	struct ringpool_options options = retiring_options(2 * MOMENT);
	struct host poster;

	options.on_worker_stop = note_stop;
	late_message = (struct probe){0};
	home_stopped = false;
	retiring_pool = pool_from(options);
	home_barrier(retiring_pool, 2);
	host_run_to_point(&poster, post_to_the_retiring_home, NULL);
	AWAIT(home_stopped);
	go_on();
	host_join(&poster);
	require_probe(&late_message, RINGPOOL_RAN, 0);
	pool_finish(retiring_pool);
}

/* Mail whose bell has yet to ring keeps a home from leaving, so it must open that, and not spin. */
TEST(a_home_retires_although_a_poster_stands_still)
{
	at_every_point(retire_beside_a_poster);
}
