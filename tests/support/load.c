/* A steady load that checks its own results, for a test to make things hard for. */
#include "harness.h"

/* A relay sends its lap's number through a socket, receives it, and has a task add one. */
enum leg {
	SEND,
	RECEIVE,
	COUNT,
	LEGS
};

static int64_t count_lap(void *arg)
{
	struct relay *relay = arg;

	require_eq(relay->received, relay->sent);
	relay->sent++;
	return sizeof(relay->sent);
}

static void prepare(struct relay *relay)
{
	if (relay->leg == SEND)
		ringpool_prep_send(&relay->job, relay->pair.far, &relay->sent, sizeof(relay->sent),
				   0);
	else if (relay->leg == RECEIVE)
		ringpool_prep_recv(&relay->job, relay->pair.near, &relay->received,
				   sizeof(relay->received), 0);
	else
		ringpool_prep_task(&relay->job, count_lap, relay);
}

static void next_leg(struct ringpool_job *job, int64_t result)
{
	struct relay *relay = (struct relay *)job;

	require_eq(result, sizeof(relay->sent));
	relay->leg = (relay->leg + 1) % LEGS;
	if (relay->leg == SEND) {
		relay->laps++;
		if (relay->load->stopping)
			return;
	}
	prepare(relay);
	require_eq(ringpool_submit(relay->load->pool, job, next_leg), 0);
}

void load_start(struct load *load, struct ringpool *pool)
{
	*load = (struct load){.pool = pool};
	for (int i = 0; i < LENGTH(load->relays); i++) {
		struct relay *relay = &load->relays[i];

		relay->load = load;
		relay->pair = socket_pair();
		prepare(relay);
		require_eq(ringpool_submit_to(pool, RINGPOOL_ANY_HOME, &relay->job, next_leg), 0);
	}
}

void load_await_progress(struct load *load)
{
	for (int i = 0; i < LENGTH(load->relays); i++) {
		const uint64_t laps = load->relays[i].laps;

		AWAIT(load->relays[i].laps > laps);
	}
}

void load_finish(struct load *load)
{
	load_await_progress(load);
	load->stopping = true;
	pool_settle(load->pool);
	for (int i = 0; i < LENGTH(load->relays); i++) {
		require_eq(load->relays[i].sent, load->relays[i].laps);
		close(load->relays[i].pair.near);
		close(load->relays[i].pair.far);
	}
	pool_finish(load->pool);
}
