/* A home takes turns between completions, follow-ups, mail and timers: a flood of one kind holds up
 * a crowd of another by a bounded number of callbacks. */
#include "harness.h"

#include <sys/eventfd.h>

/* A flood's turn is up to 256 callbacks, and the kernel may hand over only 20 completions between
 * two turns. So one of the crowd can cost 13 steps of the flood. */
enum {
	CROWD = 2000,
	MOST_STEPS = 16 * CROWD /* until the last of the crowd has been served */
};

enum source {
	COMPLETIONS,
	FOLLOW_UPS,
	MAIL,
	TIMERS,
	SOURCES,
	STREAM_ITEMS = SOURCES, /* only as a flood */
};

static const struct {
	enum source source;
	int chains;
} floods[] = {
	{FOLLOW_UPS, 16}, {FOLLOW_UPS, 256}, {MAIL, 1024},
	{TIMERS, 256},    {COMPLETIONS, 64}, {STREAM_ITEMS, 16},
};

static struct ringpool *pool;
static struct gate gate;
static struct ringpool_job flood[1024], crowd[CROWD];
static struct pair sockets[CROWD / 2];
static enum source flood_source, crowd_source;
static atomic_int steps, served;
static int steps_at_release = -1; /* home 1's */

/* Returns whether the flood goes on. */
static bool take_step(void)
{
	steps++;
	if (served == CROWD)
		return false;
	if (steps_at_release >= 0 && steps - steps_at_release > MOST_STEPS)
		fail_at(__FILE__, __LINE__, "%d steps of the flood let only %d of %d through",
			MOST_STEPS, served, CROWD);
	return true;
}

static void go_on(struct ringpool_job *job, int64_t result);

static void send_back(struct ringpool_job *job, int64_t result UNUSED)
{
	require_eq(ringpool_submit_to(pool, 1, job, go_on), 0);
}

static void go_on(struct ringpool_job *job, int64_t result)
{
	require(result >= 0);
	if (!take_step())
		return;
	if (flood_source == MAIL)
		require_eq(ringpool_submit_to(pool, 2, job, send_back), 0);
	else
		require_eq(ringpool_submit(pool, job, go_on), 0);
}

static void ask_for_more(struct ringpool_job *job, void *buffer, size_t len)
{
	if (take_step())
		write_all((int)(intptr_t)job->data, buffer, len);
	else
		ringpool_cancel(job);
}

static void start_chain(struct ringpool_job *job)
{
	if (flood_source == COMPLETIONS) {
		ringpool_prep_poll(job, eventfd(1, EFD_CLOEXEC), POLLIN);
	} else if (flood_source == TIMERS) {
		ringpool_prep_sleep(job, 1);
	} else if (flood_source == STREAM_ITEMS) {
		const struct pair ends = socket_pair();

		job->data = (void *)(intptr_t)ends.far;
		write_all(ends.far, "x", 1);
		ringpool_prep_recv_stream(job, ends.near, ask_for_more);
	} else {
		ringpool_prep_nop(job);
	}
	require_eq(ringpool_submit_to(pool, 1, job, flood_source == STREAM_ITEMS ? NULL : go_on),
		   0);
}

static void count_served(struct ringpool_job *job UNUSED, int64_t result)
{
	require_eq(result, crowd_source == COMPLETIONS);
	served++;
}

static void submit_crowd(void)
{
	static char bytes[CROWD];

	for (int i = 0; i < CROWD; i++) {
		if (crowd_source == COMPLETIONS)
			ringpool_prep_recv(&crowd[i],
					   i % 2 ? sockets[i / 2].far : sockets[i / 2].near,
					   &bytes[i], 1, 0);
		else if (crowd_source == TIMERS)
			ringpool_prep_sleep(&crowd[i], 1);
		else
			ringpool_prep_nop(&crowd[i]);
		require_eq(ringpool_submit_to(pool, 1, &crowd[i], count_served), 0);
	}
}

/* The whole crowd becomes due during this one callback, so no other thread's pace counts. */
static void release_crowd(struct ringpool_job *job UNUSED, int64_t result UNUSED)
{
	for (int i = 0; i < LENGTH(sockets) && crowd_source == COMPLETIONS; i++) {
		write_all(sockets[i].near, "x", 1);
		write_all(sockets[i].far, "x", 1);
	}
	if (crowd_source == FOLLOW_UPS || crowd_source == TIMERS)
		submit_crowd();
	gate_pass(&gate);
	steps_at_release = steps;
}

TEST_EACH(a_flood_does_not_starve_a_crowd, i, (SOURCES * LENGTH(floods)))
{
	const int chains = floods[i / SOURCES].chains;
	struct ringpool_job release = {0};

	flood_source = floods[i / SOURCES].source;
	crowd_source = i % SOURCES;
	raise_descriptor_limit();
	gate_init(&gate);
	pool = pool_from(homes_options(2));
	if (crowd_source == COMPLETIONS) {
		for (int pair = 0; pair < LENGTH(sockets); pair++)
			sockets[pair] = socket_pair();
		submit_crowd();
		home_sleep(pool, RINGPOOL_MS(1));
	}
	for (int chain = 0; chain < chains; chain++)
		start_chain(&flood[chain]);
	AWAIT(steps > 4 * chains);

	ringpool_prep_nop(&release);
	require_eq(ringpool_submit_to(pool, 1, &release, release_crowd), 0);
	AWAIT(gate.arrived == 1);
	if (crowd_source == MAIL)
		submit_crowd();
	gate_open(&gate);
	AWAIT(served == CROWD);
	pool_finish(pool);
}
