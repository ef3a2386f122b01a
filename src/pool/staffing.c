#include "pool/staffing.h"

#include "crew/post.h"
#include "homes/choose.h"
#include "os/stack.h"
#include "os/thread.h"
#include "pool/worker.h"

#include <stdlib.h>

/* For the worker's own frames, and for what the C library keeps on a thread's stack. */
#define STACK_OVERHEAD (64 << 10)

/* The pause between two tries to join a thread doubles from the first to the last. */
#define FIRST_JOIN_PAUSE (200 * MICROSECOND)
#define LAST_JOIN_PAUSE (100 * MILLISECOND)

void staffing_init(struct staffing *staffing, struct crew *crew)
{
	*staffing = (struct staffing){.crew = crew, .first_free = 1, .join_at = NEVER};
	list_init(&staffing->exiting);
}

static bool is_vacant(const struct seat *seat)
{
	return atomic_load(&seat->state) == SEAT_VACANT;
}

static int start_thread(struct seat *seat)
{
	const struct ringpool_options *const options = &seat->crew->pool->options;
	const size_t stack_size =
		options->stack_size ? options->stack_size + stack_taken_by_tls() + STACK_OVERHEAD
				    : 0;

	seat->thread = malloc(sizeof(*seat->thread));
	if (!seat->thread)
		return -ENOMEM;

	const int err = thread_start(&seat->thread->id, stack_size, worker_main, seat);

	if (err)
		free(seat->thread);
	return err;
}

static bool hire_into(struct staffing *staffing, struct seat *seat)
{
	struct crew *const crew = staffing->crew;

	if (!is_vacant(seat) || atomic_load(&crew->roster.retry_at) ||
	    pool_phase(crew->pool) >= PHASE_CLOSING)
		return false;
	seat->cpu_ns = 0;
	seat->suspicions = 0;
	atomic_raise(&crew->seats, seat->number);
	atomic_store(&seat->state, SEAT_STARTING);
	atomic_fetch_add(&crew->roster.staffed, 1);

	const int err = start_thread(seat);

	if (err) {
		roster_fail(seat, err);
		atomic_store(&seat->state, SEAT_VACANT);
	}
	staffing->seated += !err;
	return !err;
}

bool staffing_hire(struct staffing *staffing)
{
	const struct crew *const crew = staffing->crew;
	const uint32_t limit = roster_limit(crew);

	if (!crew->type->addressed && atomic_load(&crew->roster.staffed) >= limit)
		return false;
	while (staffing->first_free <= limit && !is_vacant(crew_seat(crew, staffing->first_free)))
		staffing->first_free++;
	return staffing->first_free <= limit &&
	       hire_into(staffing, crew_seat(crew, staffing->first_free));
}

/* Returns whether there were any. */
static bool vacate_seats(struct staffing *staffing)
{
	struct list gone;

	list_init(&gone);
	intake_drain(&staffing->crew->roster.gone, &gone);
	list_for_each (link, &gone) {
		struct seat *const seat = container_of(link, struct seat, gone);

		list_append(&staffing->exiting, &seat->thread->link);
		atomic_store(&seat->state, SEAT_VACANT);
		staffing->seated--;
		staffing->first_free = (uint32_t)min_u64(staffing->first_free, seat->number);
		staffing->join_pause = FIRST_JOIN_PAUSE;
		staffing->join_at = 0;
	}
	return !list_is_empty(&gone);
}

static void join_exited(struct staffing *staffing)
{
	list_for_each (link, &staffing->exiting) {
		struct worker_thread *const thread = container_of(link, struct worker_thread, link);

		if (pthread_tryjoin_np(thread->id, NULL) == 0) {
			list_remove(link);
			free(thread);
		}
	}
	staffing->join_at =
		list_is_empty(&staffing->exiting) ? NEVER : deadline_after(staffing->join_pause);
	staffing->join_pause = min_u64(2 * staffing->join_pause, LAST_JOIN_PAUSE);
}

void staffing_finish(struct staffing *staffing)
{
	for (struct list *link; (link = list_pop(&staffing->exiting));) {
		struct worker_thread *const thread = container_of(link, struct worker_thread, link);

		pthread_join(thread->id, NULL);
		free(thread);
	}
}

/* A job that has yet to be enrolled looks for its cancel then. */
static void pass_on_nudges(struct seat *home)
{
	struct list nudges;

	list_init(&nudges);
	intake_drain(&home->mailbox.nudges, &nudges);
	for (struct job *job; (job = nudge_pop(&nudges));) {
		if (job_home(job) == home)
			job_unpin(job);
		else
			home_nudge(job_home(job), job);
	}
}

/* Mail for a vacant home starts its worker. */
static void see_to_mail(struct staffing *staffing, struct seat *home)
{
	pass_on_nudges(home);
	if ((!intake_is_empty(&home->mailbox.jobs) || !list_is_empty(&home->early_mail)) &&
	    !hire_into(staffing, home))
		home_evacuate(home);
}

/* The IO crew's core is its first homes, and the task crew's any of its workers. */
static void fill_seats(struct staffing *staffing)
{
	struct crew *const crew = staffing->crew;

	if (!crew->type->addressed) {
		while (atomic_load(&crew->roster.staffed) < roster_core(crew) &&
		       staffing_hire(staffing))
			;
		return;
	}
	crew_for_each_seat (home, crew) {
		if (home->number <= roster_core(crew))
			hire_into(staffing, home);
		if (is_vacant(home))
			see_to_mail(staffing, home);
	}
}

/* The submitter has guessed from the places alone. */
static void hire_for_demand(struct staffing *staffing)
{
	struct crew *const crew = staffing->crew;
	const struct demand demand = roster_demand(crew);
	enum advice advice = ADVICE_HIRE;

	while (advice == ADVICE_HIRE && crew->type->has_queued(crew)) {
		const struct headcount count = roster_headcount(crew);

		advice = growth_advice(&count, demand);
		if (advice == ADVICE_WATCH)
			atomic_store(&crew->roster.watched, true);
		else if (advice == ADVICE_HIRE && !staffing_hire(staffing))
			break;
	}
}

uint64_t staffing_run(struct staffing *staffing)
{
	struct crew *const crew = staffing->crew;
	struct roster *const roster = &crew->roster;
	uint32_t asked = atomic_load(&roster->asked) ? atomic_exchange(&roster->asked, 0) : 0;
	uint64_t retry_at = atomic_load(&roster->retry_at);

	if (retry_at && deadline_passed(retry_at)) {
		atomic_store(&roster->retry_at, 0);
		asked |= ASK_SEATS;
	}
	if (vacate_seats(staffing))
		asked |= ASK_SEATS;
	if (deadline_passed(staffing->join_at))
		join_exited(staffing);
	if (asked & ASK_SEATS) {
		fill_seats(staffing);
		crew_summon(crew);
	}
	if (asked & ASK_HIRE)
		hire_for_demand(staffing);
	if (asked & ASK_WATCH)
		atomic_store(&roster->watched, true);
	retry_at = atomic_load(&roster->retry_at);
	return min_u64(staffing->join_at, retry_at ? retry_at : NEVER);
}
