/* IO with keys: in order at one home. */
#include "marks.h"

#include <fcntl.h>

#define KEY UINT64_C(7)

static struct ringpool *pool;
static struct gate gate;
static struct ringpool_job holder, jobs[8];

static void send_home(struct ringpool_job *job, uint64_t key)
{
	job->key = key;
	require_eq(ringpool_submit_to(pool, 1, job, NULL), 0);
}

static void send_nop(struct ringpool_job *job, uint64_t key)
{
	ringpool_prep_nop(job);
	send_home(job, key);
}

static void start(void)
{
	pool = pool_from(homes_options(2));
	gate_init(&gate);
}

static void hold_key(void)
{
	prep_gated(&holder, RINGPOOL_IO_CREW, &gate);
	send_home(&holder, KEY);
}

static void require_held_back(struct ringpool_job *job)
{
	home_barrier(pool, 1);
	require_eq(ringpool_wait(job, 0), -ETIMEDOUT);
}

static void finish(void)
{
	gate_open(&gate);
	pool_finish(pool);
}

static void submit_without_a_home(struct ringpool *same_pool UNUSED)
{
	struct ringpool_job job = {.key = KEY};

	ringpool_prep_nop(&job);
	require_eq(ringpool_submit_to(pool, RINGPOOL_ANY_HOME, &job, NULL), -EINVAL);
	if (ringpool_home() != 0)
		return;
	require_eq(ringpool_submit(pool, &job, NULL), -EINVAL);
	require_eq(ringpool_submit_many(pool, (struct ringpool_job *[]){&job}, 1, NULL), -EINVAL);
	require_eq(ringpool_submit_sequence(pool, (struct ringpool_job *[]){&job}, 1, NULL),
		   -EINVAL);
	if (!ringpool_in_callback())
		require_eq(ringpool_run(pool, &job), -EINVAL);
	require_eq(job.outcome, 0);
}

static void submit_from_an_inbox(struct ringpool_job *job UNUSED, int64_t result UNUSED)
{
	submit_without_a_home(pool);
}

TEST(io_with_a_key_needs_a_home)
{
	start();
	submit_without_a_home(pool);
	in_task(pool, submit_without_a_home);
	in_callback(pool, 1, submit_without_a_home);
	require_eq(ringpool_inbox_create(&holder.inbox), 0);
	ringpool_prep_nop(&holder);
	require_eq(ringpool_submit(pool, &holder, submit_from_an_inbox), 0);
	AWAIT(ringpool_inbox_drain(holder.inbox, 1) == 1);
	finish();
	require_eq(ringpool_inbox_destroy(holder.inbox), 0);
}

static void follow_up_with_the_key(struct ringpool *same_pool UNUSED)
{
	jobs[1].key = KEY;
	ringpool_prep_nop(&jobs[1]);
	require_eq(ringpool_submit(pool, &jobs[1], NULL), 0);
}

TEST(a_job_or_a_follow_up_starts_when_the_last_of_its_key_has_completed)
{
	const int fd = memory_file();

	start();
	hold_key();
	ringpool_prep_write(&jobs[0], fd, "late", 4, 0);
	send_home(&jobs[0], KEY);
	in_callback(pool, 1, follow_up_with_the_key);
	require_held_back(&jobs[1]);
	require_pending(&jobs[0]);
	ck_assert_str_eq(file_text(fd), "");
	gate_open(&gate);
	require_end(&jobs[1], RINGPOOL_RAN, 0);
	require_eq(ringpool_wait(&jobs[0], 0), 0);
	require_eq(jobs[0].result, 4);
	finish();
}

TEST(other_keys_other_homes_and_tasks_do_not_wait)
{
	struct mark task = {0};

	start();
	hold_key();
	for (int i = 0; i < 3; i++) {
		send_nop(&jobs[0], (uint64_t[]){0, KEY + 1, KEY << 32}[i]);
		require_end(&jobs[0], RINGPOOL_RAN, 0);
	}
	mark_prep(&task, 0, KEY);
	task.gate = &gate;
	require_eq(ringpool_submit_to(pool, 2, &task.job, NULL), 0);
	AWAIT(gate.arrived == 1);
	jobs[0].key = KEY;
	require_eq(ringpool_submit_to(pool, 2, &jobs[0], NULL), 0);
	require_end(&jobs[0], RINGPOOL_RAN, 0);
	finish();
}

TEST_EACH(the_key_passes_on_when_its_holder_ends_early, how, BY_SHUTDOWN_NOW)
{
	char byte;

	start();
	early_end_prep(&holder, how);
	hold_key();
	ringpool_prep_read(&jobs[0], -1, &byte, 1, 0);
	send_home(&jobs[0], KEY);
	send_nop(&jobs[1], KEY);
	end_early(pool, &holder, how);
	require_end(&jobs[0], RINGPOOL_RAN, -EBADF);
	require_end(&jobs[1], RINGPOOL_RAN, 0);
	finish();
}

TEST_EACH(a_job_behind_its_key_ends_early_by_itself, i, 3 * EARLY_ENDS)
{
	const enum early_end how = i / 3;
	struct ringpool_job *target = &jobs[i % 3];

	start();
	hold_key();
	early_end_prep(target, how);
	for (int j = 0; j < 3; j++)
		send_nop(&jobs[j], KEY);
	end_early(pool, target, how);
	for (int j = 0; j < 3; j++) {
		if (how == BY_SHUTDOWN_NOW)
			require_end(&jobs[j], RINGPOOL_CANCELLED, -ECANCELED);
		else if (&jobs[j] != target)
			require_eq(ringpool_wait(&jobs[j], RINGPOOL_MS(2)), -ETIMEDOUT);
	}
	finish();
	for (int j = 0; j < 3 && how != BY_SHUTDOWN_NOW; j++)
		require(&jobs[j] == target || jobs[j].outcome == RINGPOOL_RAN);
}

TEST(sleeps_of_one_key_follow_one_another)
{
	const uint64_t began = now_ns();

	start();
	for (int i = 0; i < 4; i++) {
		ringpool_prep_sleep(&jobs[i], RINGPOOL_MS(5));
		send_home(&jobs[i], KEY);
	}
	require_end(&jobs[3], RINGPOOL_RAN, 0);
	require(now_ns() - began >= RINGPOOL_MS(20));
	finish();
}

TEST(jobs_behind_a_key_count_towards_a_full_home)
{
	struct ringpool_options options = homes_options(1);

	options.io.max_inflight = 2;
	pool = pool_from(options);
	gate_init(&gate);
	for (int i = 0; i < 5; i++) {
		jobs[i].key = KEY;
		prep_gated(&jobs[i], RINGPOOL_IO_CREW, &gate);
		require_eq(ringpool_submit_to(pool, 1, &jobs[i], NULL), i < 4 ? 0 : -EAGAIN);
	}
	finish();
}

static int callbacks;

static void count_in_order(struct ringpool_job *job, int64_t result UNUSED)
{
	require_eq(job - jobs, callbacks++);
}

/* Without the key, each would overtake the one before it. */
TEST_EACH(callbacks_of_a_key_keep_their_order, in_inbox, 2)
{
	struct ringpool_inbox *inbox = NULL;

	start();
	if (in_inbox)
		require_eq(ringpool_inbox_create(&inbox), 0);
	for (int i = 0; i < LENGTH(jobs); i++) {
		jobs[i] = (struct ringpool_job){.key = KEY, .inbox = inbox};
		if (i % 2)
			ringpool_prep_nop(&jobs[i]);
		else if (i % 4)
			ringpool_prep_fsync(&jobs[i], scratch_file());
		else
			ringpool_prep_sleep(&jobs[i], RINGPOOL_MS(1));
		require_eq(ringpool_submit_to(pool, 2, &jobs[i], count_in_order), 0);
	}
	finish();
	if (inbox) {
		require_eq(ringpool_inbox_drain(inbox, 100), LENGTH(jobs));
		require_eq(ringpool_inbox_destroy(inbox), 0);
	}
	require_eq(callbacks, LENGTH(jobs));
}

enum {
	SENDERS = 3,
	MESSAGES = 4,
	MESSAGE_SIZE = 300000 /* more than a socket holds */
};

static struct pair ends;

static void *send_messages(void *letter)
{
	struct ringpool_job sends[MESSAGES] = {0};
	char *message = malloc(MESSAGE_SIZE);

	require(message);
	memset(message, (int)(intptr_t)letter, MESSAGE_SIZE);
	for (int i = 0; i < MESSAGES; i++) {
		sends[i].flags = RINGPOOL_WAITALL;
		ringpool_prep_send(&sends[i], ends.near, message, MESSAGE_SIZE, 0);
		send_home(&sends[i], ends.near);
	}
	for (int i = 0; i < MESSAGES; i++)
		require_end(&sends[i], RINGPOOL_RAN, MESSAGE_SIZE);
	free(message);
	return NULL;
}

TEST_EACH(several_senders_share_a_socket, tcp, 2)
{
	static char message[MESSAGE_SIZE];
	pthread_t senders[SENDERS];

	start();
	ends = tcp ? tcp_pair() : socket_pair();
	for (intptr_t i = 0; i < SENDERS; i++)
		senders[i] = thread_start(send_messages, (void *)('a' + i));
	for (int i = 0; i < SENDERS * MESSAGES; i++) {
		read_all(ends.far, message, sizeof(message));
		require(memcmp(message, message + 1, sizeof(message) - 1) == 0);
	}
	for (int i = 0; i < SENDERS; i++)
		thread_join(senders[i]);
	finish();
}

static void ignore_item(struct ringpool_job *job UNUSED, void *buffer UNUSED, size_t len UNUSED)
{
}

TEST(a_stream_waits_for_its_key_and_keeps_it_until_its_end)
{
	start();
	ends = socket_pair();
	write_all(ends.far, "x", 1);
	hold_key();
	ringpool_prep_recv_stream(&jobs[0], ends.near, ignore_item);
	send_home(&jobs[0], KEY);
	send_nop(&jobs[1], KEY);
	require_held_back(&jobs[0]);
	require_eq(unread_bytes(ends.near), 1);
	gate_open(&gate);
	AWAIT(unread_bytes(ends.near) == 0);
	require_held_back(&jobs[1]);
	close(ends.far);
	require_end(&jobs[0], RINGPOOL_RAN, 0);
	require_end(&jobs[1], RINGPOOL_RAN, 0);
	finish();
}

/* ---- Sequences ---- */

static struct gate second;
static struct ringpool_job *const steps[] = {&jobs[0], &jobs[1], &jobs[2]};

/* A nop, a wait at the second gate and a nop; and after the sequence, jobs[3]. */
static void submit_steps(struct ringpool *same_pool UNUSED)
{
	ringpool_prep_nop(steps[0]);
	prep_gated(steps[1], RINGPOOL_IO_CREW, &second);
	ringpool_prep_nop(steps[2]);
	steps[0]->key = steps[1]->key = KEY;
	for (int i = 0; i < 2; i++) {
		steps[2]->key = i ? KEY + 1 : 0;
		require_eq(ringpool_submit_sequence(pool, steps, 3, NULL), -EINVAL);
	}
	steps[2]->key = KEY;
	require_eq(ringpool_submit_sequence(pool, steps, 3, NULL), 0);
	send_nop(&jobs[3], KEY);
}

static void queue_sequence(void)
{
	start();
	gate_init(&second);
	hold_key();
	home_barrier(pool, 1);
	in_callback(pool, 1, submit_steps);
	require_held_back(steps[0]);
}

TEST_EACH(a_sequence_keeps_the_key_until_its_end, cancelled, 2)
{
	queue_sequence();
	gate_open(&gate);
	require_end(steps[0], RINGPOOL_RAN, 0);
	require_held_back(&jobs[3]);
	if (cancelled)
		require_eq(ringpool_cancel(steps[1]), 0);
	else
		gate_open(&second);
	require_end(&jobs[3], RINGPOOL_RAN, 0);
	require_eq(ringpool_wait(steps[2], 0), 0);
	require_eq(steps[2]->result, cancelled ? -ECANCELED : 0);
	finish();
}

TEST_EACH(a_sequence_that_is_cancelled_behind_its_key_lets_nothing_pass, step, LENGTH(steps))
{
	queue_sequence();
	require_eq(ringpool_cancel(steps[step]), 0);
	for (int i = 0; i < LENGTH(steps); i++)
		require_end(steps[i], RINGPOOL_CANCELLED, -ECANCELED);
	require_held_back(&jobs[3]);
	finish();
	require_eq(jobs[3].outcome, RINGPOOL_RAN);
}

/* ---- Closes ---- */

/* A receive without a key is in flight on the socket, and a send waits for the key. */
static void use_socket(void)
{
	static char byte;

	start();
	ends = socket_pair();
	hold_key();
	ringpool_prep_recv(&jobs[0], ends.near, &byte, 1, 0);
	send_home(&jobs[0], 0);
	ringpool_prep_send(&jobs[1], ends.near, "bye", 3, 0);
	send_home(&jobs[1], KEY);
	ringpool_prep_close(&jobs[2], ends.near);
}

TEST(a_close_with_a_key_waits_for_its_turn_before_it_cancels)
{
	use_socket();
	send_home(&jobs[2], KEY);
	for (int i = 0; i < 3; i++)
		require_held_back(&jobs[i]);
	gate_open(&gate);
	require_end(&jobs[2], RINGPOOL_RAN, 0);
	require_end(&jobs[1], RINGPOOL_RAN, 3);
	require_end(&jobs[0], RINGPOOL_CANCELLED, -ECANCELED);
	require_eq(unread_bytes(ends.far), 3);
	finish();
}

/* Otherwise the send would start later, on whatever has that number by then. */
TEST_EACH(a_close_cancels_the_descriptors_jobs_that_wait_for_another_key, keyed, 2)
{
	use_socket();
	send_home(&jobs[2], keyed ? KEY + 1 : 0);
	require_end(&jobs[2], RINGPOOL_RAN, 0);
	require_eq(ringpool_wait(&jobs[1], 0), 0);
	require_end(&jobs[1], RINGPOOL_CANCELLED, -ECANCELED);
	require_held_back(&holder);
	finish();
}

TEST_EACH(a_close_behind_its_key_always_runs, how, EARLY_ENDS)
{
	use_socket();
	early_end_prep(&jobs[2], how);
	send_home(&jobs[2], KEY);
	early_end_cause(pool, &jobs[2], how);
	if (how != BY_SHUTDOWN_NOW) {
		require_pending(&jobs[2]);
		gate_open(&gate);
	}
	require_end(&jobs[2], RINGPOOL_RAN, 0);
	require_eq(jobs[1].result, how == BY_SHUTDOWN_NOW ? -ECANCELED : 3);
	require_eq(fcntl(ends.near, F_GETFD), -1);
	finish();
	require(!jobs[2].group || ringpool_group_destroy(jobs[2].group) == 0);
}
