#include "faults.h"
#include "stress.h"

#include <stdio.h>

#define MOST_DRIVERS 4
#define FUEL 4

struct trial trial;
_Thread_local struct whereabouts here;

typedef void action_fn(struct lineage);

static action_fn *const all_actions[] = {
	submit_task,      submit_slight,
	submit_batch,     execute_some,
	throw_party,      send_bytes,
	receive_bytes,    stream_bytes,
	use_file,         use_file_in_sequence,
	accept_some,      open_and_close,
	cancel_one,       close_under_a_receive,
	reconfigure,      inspect,
	sync_file,        write_entry,
	use_datagrams,    submit_for_one_key,
	interrupt_a_task, schedule_task,
	send_with_key,    close_with_key,
	start_fiber,      interrupt_a_fiber,
	wait_for_any,     leave_party_to_jobs,
	use_semaphore,    hand_permits_over,
};

/* A round leaves out many kinds of action and favours others, so that the rest meet more often. */
static action_fn *menu[LENGTH(all_actions) * 4];
static uint32_t menu_size;

static uint32_t actions_each;
static atomic_int drivers_left;
static _Atomic uint64_t actions_taken;

static void write_menu(void)
{
	while (!menu_size)
		for (int i = 0; i < LENGTH(all_actions); i++)
			for (uint64_t copies = ONE_OF(0, 0, 1, 1, 4); copies; copies--)
				menu[menu_size++] = all_actions[i];
}

void act(struct lineage lineage)
{
	menu[below(menu_size)](lineage);
}

void go_on(unsigned fuel)
{
	if (fuel && one_in(2))
		act((struct lineage){.fuel = fuel - 1});
}

static void drain_inbox(void)
{
	const int drained = ringpool_inbox_drain(trial.inbox, up_to(1000));

	require(drained >= 0 || drained == -EBUSY);
}

static void *drive(void *number)
{
	dice_seed_thread((uint32_t)(uintptr_t)number);
	crowd_join();
	for (uint32_t i = 0; i < actions_each; i++) {
		act((struct lineage){.fuel = FUEL});
		add(actions_taken, 1);
		if (one_in(32))
			drain_inbox();
		/* A lull lets workers sleep and retire. A backlog would hold too many descriptors.
		 */
		if (one_in(128))
			ringpool_wait_idle(trial.pool, up_to(RINGPOOL_MS(2)));
	}
	add(drivers_left, -1);
	return NULL;
}

static uint64_t progress(void)
{
	uint64_t sum = peek(actions_taken);

	for (int crew = 0; crew < LENGTH(trial.books); crew++)
		for (int outcome = RINGPOOL_RAN; outcome <= RINGPOOL_DISCARDED; outcome++)
			sum += peek(trial.books[crew].ended[outcome]);
	return sum;
}

/* Does what jobs may be waiting for, and fails if nothing has moved for too long. */
static void tend(void)
{
	static uint64_t last_progress, moved_at;

	drain_inbox();
	cancel_all();
	channels_sip();
	wires_sip();
	if (!moved_at || progress() != last_progress) {
		last_progress = progress();
		moved_at = now_ns();
	} else if (now_ns() - moved_at > hang_ns()) {
		faults_stop();
		ringpool_report(trial.pool, STDERR_FILENO);
		fail_at(__FILE__, __LINE__, "it hangs");
	}
	pause_ns(up_to(400000));
}

static bool inbox_has_mail(void)
{
	return poll(&(struct pollfd){.fd = ringpool_inbox_fd(trial.inbox), .events = POLLIN}, 1, 0);
}

static void start_faults(void)
{
	fault_sometimes(FAULT_ALLOCATION, ONE_OF(8, 1000), ENOMEM);
	fault_sometimes(FAULT_THREAD, ONE_OF(16, 1000), EAGAIN);
	fault_sometimes(FAULT_EVENTFD, ONE_OF(16, 1000), EMFILE);
	fault_sometimes(FAULT_RING, ONE_OF(32, 1000), ENOMEM);
	fault_sometimes(FAULT_ENTER, ONE_OF(3, 50),
			(int)ONE_OF(EINTR, EAGAIN, EBUSY, ENOMEM, SHORT_SUBMIT, SHORT_SUBMIT));
}

static void shut_down(enum stage stage)
{
	for (uint32_t vigils = below(8); vigils; vigils--)
		keep_vigil((struct lineage){.fuel = FUEL});
	trial.stage = (int)stage;
	if (stage == SHUTTING)
		ringpool_shutdown(trial.pool);
	else
		ringpool_shutdown_now(trial.pool);
	trial.shut = true;
}

/* Half of the rounds shut the pool down under their drivers' feet. */
static void storm(uint32_t actions)
{
	pthread_t drivers[MOST_DRIVERS];
	const uint32_t count = 1 + below(MOST_DRIVERS);
	uint64_t shut_at = one_in(2) ? actions - below(actions / 2) : UINT64_MAX;
	const uint64_t shut_now_at = shut_at == UINT64_MAX ? shut_at : shut_at + below(actions / 8);

	actions_each = actions / count;
	drivers_left = (int)count;
	for (uint32_t i = 0; i < count; i++)
		AWAIT(pthread_create(&drivers[i], NULL, drive, (void *)(uintptr_t)(i + 1)) == 0);
	for (; peek(drivers_left); tend()) {
		if (peek(actions_taken) >= shut_at) {
			shut_down(one_in(2) ? SHUTTING : SHUTTING_NOW);
			shut_at = UINT64_MAX;
		} else if (peek(actions_taken) >= shut_now_at && trial.stage == SHUTTING) {
			shut_down(SHUTTING_NOW);
		}
	}
	for (uint32_t i = 0; i < count; i++)
		thread_join(drivers[i]);
}

static void check_books(enum ringpool_crew crew)
{
	const struct ringpool_crew_stats stats = crew_stats(trial.pool, crew);
	const struct books *books = &trial.books[crew];

	/* Of the short calls that were stopped, these had been accepted. */
	const uint64_t cut_short = stats.accepted - books->accepted;
	const uint64_t cancelled = books->ended[RINGPOOL_CANCELLED] + cut_short;

	require(cut_short <= books->stopped);
	require_eq(stats.refused, books->refused + books->stopped - cut_short);
	require_eq(stats.ran, books->ended[RINGPOOL_RAN]);
	require_eq(stats.expired, books->ended[RINGPOOL_EXPIRED]);
	require(stats.cancelled >= cancelled);
	require(stats.discarded >= books->ended[RINGPOOL_DISCARDED]);
	require_eq(stats.cancelled + stats.discarded,
		   cancelled + books->ended[RINGPOOL_DISCARDED] + books->abandoned);
	require_eq(stats.ran + stats.cancelled + stats.expired + stats.discarded, stats.accepted);
	require_eq(stats.queued + stats.running + stats.workers + stats.busy_workers, 0);

	struct ringpool_histogram wait, run;

	if (ringpool_get_histograms(trial.pool, crew, &wait, &run) != -ENODATA) {
		require_eq(wait.count, run.count);
		require(run.count >= stats.ran && run.count <= stats.accepted + books->repeats);
	}
}

static void wind_down(void)
{
	if (trial.stage == OPEN && one_in(2)) {
		while (ringpool_wait_idle(trial.pool, 0) != 0 || inbox_has_mail())
			tend();
		faults_stop();
		audit_limits();
	}
	if (trial.stage == OPEN)
		shut_down(one_in(2) ? SHUTTING : SHUTTING_NOW);
	while (ringpool_await_termination(trial.pool, 0) != 0 || inbox_has_mail())
		tend();
	faults_stop();
	cancel_all();
}

void play_round(uint32_t seed, uint32_t actions, bool crowded)
{
	const int descriptors = open_descriptors();

	dice_seed_round(seed);
	if (crowded)
		crowd_gather();
	write_menu();
	overload_open();
	keys_open();
	perturb_one_in(ONE_OF(0, 8, 64, 512));
	file_open();
	journal_open();
	channels_open();
	datagrams_open();
	listener_open();
	require_eq(ringpool_inbox_create(&trial.inbox), 0);

	const struct ringpool_options options = random_options();

	trial.homes = options.io.max_workers;
	gate_init(&trial.never);
	wires_open();
	semaphores_open();
	trial.faulty = one_in(4);
	trial.pool = pool_from(options);
	if (trial.faulty)
		start_faults();
	storm(actions);
	wind_down();
	semaphores_close();
	futures_close();
	parties_close();

	for (int crew = RINGPOOL_TASK_CREW; crew <= RINGPOOL_IO_CREW; crew++) {
		check_books(crew);
		tally->jobs[crew] += trial.books[crew].accepted;
	}
	await_gauges_at_zero();
	check_discards(options.on_saturation);
	require_eq(ringpool_destroy(trial.pool, 0), 0);
	crowd_disperse();
	require_eq(ringpool_inbox_destroy(trial.inbox), 0);
	close(options.report_fd);
	close(trial.never.fd);
	wires_close();
	listener_close();
	datagrams_close();
	channels_close();
	journal_close();
	file_close();
	blocks_finish();
	require_eq(open_descriptors(), descriptors);
}
