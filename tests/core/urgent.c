/* Urgent places: exactly so many, for urgent jobs only, and then the policy. */
#include "marks.h"

enum {
	PLACES = 3
};

static struct full_pool full;
static struct ringpool_job urgent[64], extra;

static void submit_urgent(struct ringpool *pool, enum ringpool_crew crew, int count)
{
	for (int i = 0; i < count; i++)
		urgent[i].flags = RINGPOOL_URGENT;
	submit_gated(pool, crew, &full.gate, urgent, count);
}

static int submit_extra(enum ringpool_crew crew, uint32_t flags)
{
	extra.flags = flags;
	prep_gated(&extra, crew, &full.gate);
	return ringpool_submit(full.pool, &extra, NULL);
}

static struct ringpool_options saturate(enum ringpool_crew crew, enum ringpool_policy_kind policy)
{
	struct ringpool_options options = brief_policy_options(crew, 1, 2, policy);

	crew_options(&options, crew)->urgent_places = PLACES;
	full_pool_start(&full, crew, options);
	return options;
}

TEST_CREWS(there_are_64_urgent_places_by_default, crew)
{
	full_pool_start(&full, crew, sized_options(crew, 1, 0));
	submit_urgent(full.pool, crew, 64);
	require_eq(submit_extra(crew, RINGPOOL_URGENT), -EAGAIN);
	full_pool_finish(&full);
}

/* Later waves meet workers that are idle, or about to be. */
TEST_EACH(a_crew_holds_exactly_its_capacity_and_its_urgent_places, i, 4 * GROWTH_MODES)
{
	const enum ringpool_crew crew = i % 2;
	const int places = i / 2 % 2 ? PLACES : 0;
	struct ringpool_options options = sized_options(crew, 6, 2);

	crew_options(&options, crew)->growth = i / 4;
	crew_options(&options, crew)->urgent_places = places;
	full.pool = pool_from(options);
	for (int wave = 0; wave < 5; wave++) {
		gate_init(&full.gate);
		submit_gated(full.pool, crew, &full.gate, full.queued, 8);
		require_eq(submit_extra(crew, 0), -EAGAIN);
		submit_urgent(full.pool, crew, places);
		require_eq(submit_extra(crew, RINGPOOL_URGENT), -EAGAIN);
		gate_open(&full.gate);
		pool_settle(full.pool);
	}
	pool_finish(full.pool);
}

TEST(urgent_tasks_may_have_the_ordinary_places_too)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 2, 4);

	options.tasks.urgent_places = PLACES;
	full.pool = pool_from(options);
	gate_init(&full.gate);
	submit_urgent(full.pool, RINGPOOL_TASK_CREW, 2 + 4 + PLACES);
	require_eq(submit_extra(RINGPOOL_TASK_CREW, RINGPOOL_URGENT), -EAGAIN);
	require_eq(submit_extra(RINGPOOL_TASK_CREW, 0), -EAGAIN);
	full_pool_finish(&full);
}

TEST_EACH(an_urgent_job_meets_the_policy_only_past_its_places, i, 2 * RINGPOOL_CUSTOM)
{
	const enum ringpool_crew crew = i % 2;
	const enum ringpool_policy_kind policy = i / 2;

	saturate(crew, policy);
	submit_urgent(full.pool, crew, PLACES);
	require_eq(crew_stats(full.pool, crew).saturated, 0);
	require_eq(submit_extra(crew, RINGPOOL_URGENT | RINGPOOL_TRY), -EAGAIN);

	static const int errors[RINGPOOL_CUSTOM] = {[RINGPOOL_REJECT] = -EAGAIN,
						    [RINGPOOL_BLOCK] = -ETIMEDOUT,
						    [RINGPOOL_BACKOFF] = -EAGAIN};

	extra.flags = RINGPOOL_URGENT;
	prep_quick(&extra, crew);
	require_eq(ringpool_submit(full.pool, &extra, NULL), errors[policy]);

	const struct ringpool_crew_stats stats = crew_stats(full.pool, crew);

	require_eq(stats.saturated, 2);
	require_eq(stats.discarded_oldest, policy == RINGPOOL_DISCARD_OLDEST);
	require_eq(stats.caller_ran, policy == RINGPOOL_CALLER_RUNS);
	require_eq(stats.extra_workers, policy == RINGPOOL_NEW_THREAD);
	full_pool_finish(&full);
	if (!errors[policy])
		require_eq(extra.result, policy == RINGPOOL_DISCARD ? -ENOBUFS : 0);
	for (int j = 0; j < PLACES; j++)
		require_eq(urgent[j].result, GATE_PASSED);
}

TEST_EACH(an_urgent_place_comes_back_when_its_job_ends_early, i, 2 * ENDS_OF_ONE_JOB)
{
	const enum ringpool_crew crew = i % 2;

	saturate(crew, RINGPOOL_REJECT);
	submit_urgent(full.pool, crew, PLACES - 1);
	for (int round = 0; round < 2; round++) {
		early_end_prep(&extra, i / 2);
		require_eq(submit_extra(crew, RINGPOOL_URGENT | RINGPOOL_TRY), 0);
		end_early(full.pool, &extra, i / 2);
		require_eq(submit_extra(crew, 0), -EAGAIN);
	}
	full_pool_finish(&full);
}

static void block_submitter(struct submitter *submitter, enum ringpool_crew crew, uint32_t flags)
{
	const uint64_t blocked = crew_stats(full.pool, crew).blocked;

	submitter->job.flags = flags;
	prep_gated(&submitter->job, crew, &full.gate);
	submitter_start(submitter, full.pool);
	AWAIT(crew_stats(full.pool, crew).blocked > blocked);
}

TEST_EACH(urgent_submitters_do_not_wait_behind_ordinary_ones_for_an_urgent_place, i, 4)
{
	const enum ringpool_crew crew = i % 2;
	struct ringpool_options options = sized_options(crew, 1, 2);
	struct submitter ordinary = {0}, hurried = {0};

	crew_options(&options, crew)->policy.kind = RINGPOOL_BLOCK;
	crew_options(&options, crew)->urgent_places = PLACES;
	full_pool_start(&full, crew, options);
	block_submitter(&ordinary, crew, 0);
	submit_urgent(full.pool, crew, PLACES);
	block_submitter(&hurried, crew, RINGPOOL_URGENT);
	if (i / 2) {
		crew_options(&options, crew)->urgent_places++;
		require_eq(ringpool_reconfigure(full.pool, &options), 0);
	} else {
		end_early(full.pool, &urgent[0], BY_CANCEL);
	}
	require_eq(submitter_join(&hurried), 0);
	require(!ordinary.returned);
	gate_open(&full.gate);
	require_eq(submitter_join(&ordinary), 0);
	pool_finish(full.pool);
}

TEST_CREWS(fewer_urgent_places_lose_no_job, crew)
{
	struct ringpool_options options = saturate(crew, RINGPOOL_REJECT);

	submit_urgent(full.pool, crew, PLACES);
	crew_options(&options, crew)->urgent_places = 1;
	require_eq(ringpool_reconfigure(full.pool, &options), 0);
	for (int i = 0; i < PLACES; i++) {
		require_eq(submit_extra(crew, RINGPOOL_URGENT), -EAGAIN);
		end_early(full.pool, &urgent[i], BY_CANCEL);
	}
	require_eq(submit_extra(crew, RINGPOOL_URGENT), 0);
	full_pool_finish(&full);
}

TEST_CREWS(an_urgent_room_job_waits_for_an_urgent_place, crew)
{
	struct ringpool_job ordinary_room = {0}, room = {.flags = RINGPOOL_URGENT};

	saturate(crew, RINGPOOL_REJECT);
	ringpool_prep_room(&ordinary_room, crew);
	ringpool_prep_room(&room, crew);
	require_eq(ringpool_submit(full.pool, &ordinary_room, NULL), 0);
	require_eq(ringpool_submit(full.pool, &room, NULL), 0);
	require_end(&room, RINGPOOL_RAN, 0);

	submit_urgent(full.pool, crew, PLACES);
	require_eq(ringpool_submit(full.pool, &room, NULL), 0);
	require_pending(&room);
	end_early(full.pool, &urgent[0], BY_CANCEL);
	require_end(&room, RINGPOOL_RAN, 0);
	require_pending(&ordinary_room);
	full_pool_finish(&full);
}

/* ---- IO ---- */

TEST_EACH(urgent_io_is_never_queued, queue_is_full, 2)
{
	full_pool_start(&full, RINGPOOL_IO_CREW, sized_options(RINGPOOL_IO_CREW, 1, 2));
	if (!queue_is_full)
		end_early(full.pool, &full.queued[1], BY_CANCEL);
	extra.flags = RINGPOOL_URGENT;
	ringpool_prep_write(&extra, scratch_file(), "alive", 5, 0);
	for (int i = 0; i < 200; i++) {
		require_eq(ringpool_submit_to(full.pool, RINGPOOL_ANY_HOME, &extra, NULL), 0);
		require_end(&extra, RINGPOOL_RAN, 5);
		require_eq(ringpool_submit(full.pool, &extra, NULL), 0);
		require_end(&extra, RINGPOOL_RAN, 5);
	}
	full_pool_finish(&full);
}

static int submit_to_home(struct ringpool_job *job, uint32_t flags)
{
	job->flags = flags;
	prep_gated(job, RINGPOOL_IO_CREW, &full.gate);
	return ringpool_in_callback() ? ringpool_submit(full.pool, job, NULL)
				      : ringpool_submit_to(full.pool, 1, job, NULL);
}

static void overfill_home(struct ringpool *pool UNUSED)
{
	for (int i = 0; i < LENGTH(full.queued); i++)
		require_eq(submit_to_home(&full.queued[i], 0), 0);
	require_eq(submit_to_home(&extra, 0), -EAGAIN);
	for (int i = 0; i < PLACES; i++)
		require_eq(submit_to_home(&urgent[i], RINGPOOL_URGENT), 0);
	require_eq(submit_to_home(&extra, RINGPOOL_URGENT), -EAGAIN);
}

TEST_EACH(a_full_home_takes_as_much_urgent_io_as_there_are_places, as_follow_ups, 2)
{
	struct ringpool_options options = homes_options(1);

	options.io.max_inflight = LENGTH(full.queued) / 2;
	options.io.urgent_places = PLACES;
	full.pool = pool_from(options);
	for (int wave = 0; wave < 2; wave++) {
		gate_init(&full.gate);
		if (as_follow_ups)
			in_callback(full.pool, 1, overfill_home);
		else
			overfill_home(full.pool);
		gate_open(&full.gate);
		pool_settle(full.pool);
	}
	pool_finish(full.pool);
}

TEST_EACH(the_first_job_says_whether_a_sequence_is_urgent, which, 2)
{
	struct ringpool_job *const steps[] = {&urgent[0], &urgent[1]};

	saturate(RINGPOOL_IO_CREW, RINGPOOL_REJECT);
	ringpool_prep_nop(steps[0]);
	ringpool_prep_nop(steps[1]);
	steps[which]->flags = RINGPOOL_URGENT;
	for (int i = 0; i < 2 * PLACES; i++) {
		require_eq(ringpool_submit_sequence(full.pool, steps, 2, NULL),
			   which ? -EAGAIN : 0);
		for (int step = 0; step < 2 && which == 0; step++)
			require_end(steps[step], RINGPOOL_RAN, 0);
	}
	full_pool_finish(&full);
}
