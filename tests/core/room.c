/* Room jobs, and how saturation reaches a listener. */
#include "harness.h"

TEST_CREWS(with_room_it_completes_at_once, crew)
{
	struct ringpool *pool = pool_default();
	struct ringpool_job room = {0};

	ringpool_prep_room(&room, crew);
	require_eq(ringpool_run(pool, &room), 0);
	ringpool_prep_room(&room, (enum ringpool_crew)2);
	require_eq(ringpool_run(pool, &room), -EINVAL);
	pool_finish(pool);
}

static void await_room(struct ringpool *pool, enum ringpool_crew crew, struct probe *room)
{
	ringpool_prep_room(&room->job, crew);
	require_eq(ringpool_submit(pool, &room->job, probe_done), 0);
}

TEST_CREWS(all_that_wait_hear_of_one_free_place, crew)
{
	struct full_pool full;
	struct probe rooms[3] = {0};
	struct ringpool_job job = {0};

	full_pool_start(&full, crew, sized_options(crew, 1, 1));
	for (int i = 0; i < LENGTH(rooms); i++)
		await_room(full.pool, crew, &rooms[i]);
	home_barrier(full.pool, 1);
	for (int i = 0; i < LENGTH(rooms); i++)
		require_eq(rooms[i].calls, 0);

	require_eq(ringpool_cancel(&full.queued[0]), 0);
	for (int i = 0; i < LENGTH(rooms); i++)
		require_probe(&rooms[i], RINGPOOL_RAN, 0);
	prep_quick(&job, crew);
	require_eq(ringpool_submit(full.pool, &job, NULL), 0);
	full_pool_finish(&full);
}

TEST_CREWS(a_larger_limit_makes_room, crew)
{
	struct full_pool full;
	struct probe room = {0};

	full_pool_start(&full, crew, sized_options(crew, 1, 0));
	await_room(full.pool, crew, &room);
	home_barrier(full.pool, 1);

	const struct ringpool_options larger = sized_options(crew, 1, 1);
	require_eq(ringpool_reconfigure(full.pool, &larger), 0);
	require_probe(&room, RINGPOOL_RAN, 0);
	full_pool_finish(&full);
}

TEST_CREWS(it_can_expire_be_cancelled_or_end_with_a_shutdown, crew)
{
	struct full_pool full;
	struct probe expiring = {.job.timeout_ns = RINGPOOL_MS(2)};
	struct probe cancelled = {0};
	struct probe endless = {.job.flags = RINGPOOL_CANCEL_ON_SHUTDOWN};

	full_pool_start(&full, crew, sized_options(crew, 1, 0));
	await_room(full.pool, crew, &endless);
	await_room(full.pool, crew, &cancelled);
	await_room(full.pool, crew, &expiring);
	require_probe(&expiring, RINGPOOL_EXPIRED, -ETIMEDOUT);
	require_eq(ringpool_cancel(&cancelled.job), 0);
	require_probe(&cancelled, RINGPOOL_CANCELLED, -ECANCELED);
	ringpool_shutdown(full.pool);
	require_probe(&endless, RINGPOOL_CANCELLED, -ECANCELED);
	full_pool_finish(&full);
}

TEST_CREWS(submitting_and_waiting_in_turn_never_misses_a_wake_up, crew)
{
	struct ringpool *pool = pool_from(sized_options(crew, 1, 0));
	static struct ringpool_job jobs[2000];
	struct ringpool_job room = {.timeout_ns = hang_ns()};

	ringpool_prep_room(&room, crew);
	for (int i = 0; i < LENGTH(jobs); i++) {
		prep_quick(&jobs[i], crew);
		if (ringpool_submit(pool, &jobs[i], NULL) == 0)
			continue;
		require_eq(ringpool_run(pool, &room), 0);
		require_eq(ringpool_submit(pool, &jobs[i], NULL), 0);
	}
	pool_finish(pool);
}

/* A server with places for its listener and PLACES - 1 connections, over two homes. */
#define PLACES 8
#define CLIENTS 20

static struct {
	struct ringpool *pool;
	struct ringpool_job listener, room;
	struct probe connections[CLIENTS];
	bool sheds;
	int pending; /* the connection that waits for room */
	atomic_int admitted, refused;
} server;

static void connection_ended(struct ringpool_job *job, int64_t result)
{
	require_eq(close((int)(intptr_t)job->data), 0);
	probe_done(job, result);
}

static void on_room(struct ringpool_job *job, int64_t result);

static void admit(struct ringpool_job *listener, int fd)
{
	struct ringpool_job *job = &server.connections[server.admitted].job;

	job->data = (void *)(intptr_t)fd;
	ringpool_prep_poll(job, fd, POLLIN);

	const int err = ringpool_submit_to(server.pool, RINGPOOL_ANY_HOME, job, connection_ended);
	if (!err) {
		server.admitted++;
		return;
	}
	require_eq(err, -EAGAIN);
	server.refused++;
	if (server.sheds) {
		close(fd);
		return;
	}
	server.pending = fd;
	require_eq(ringpool_stream_pause(listener), 0);
	ringpool_prep_room(&server.room, RINGPOOL_IO_CREW);
	require_eq(ringpool_submit(server.pool, &server.room, on_room), 0);
}

static void on_room(struct ringpool_job *job UNUSED, int64_t result)
{
	require_eq(result, 0);
	require_eq(ringpool_stream_resume(&server.listener), 0);
	admit(&server.listener, server.pending);
}

TEST_EACH(a_saturated_listener_sheds_clients_or_waits_for_room, sheds, 2)
{
	struct ringpool_options options = homes_options(2);
	struct sockaddr_in address;
	int clients[CLIENTS];
	int at_home_2 = 0;

	options.io.max_inflight = PLACES / 2;
	server.pool = pool_from(options);
	server.sheds = sheds;
	ringpool_prep_accept_stream(&server.listener, tcp_listener(&address), 0, admit);
	require_eq(ringpool_submit_to(server.pool, 1, &server.listener, NULL), 0);
	for (int i = 0; i < CLIENTS; i++)
		clients[i] = tcp_client(&address);

	const int refusals = sheds ? CLIENTS - (PLACES - 1) : 1;
	AWAIT(server.refused >= refusals);
	home_barrier(server.pool, 1);
	require_eq(server.refused, refusals);
	require_eq(server.admitted, PLACES - 1);

	for (int i = 0; i < CLIENTS; i++)
		close(clients[i]);
	for (int i = 0; i < (sheds ? PLACES - 1 : CLIENTS); i++) {
		AWAIT(server.connections[i].calls == 1);
		at_home_2 += i < PLACES - 1 && server.connections[i].home == 2;
	}
	require_eq(at_home_2, PLACES / 2);
	require_eq(ringpool_cancel(&server.listener), 0);
	pool_finish(server.pool);
}
