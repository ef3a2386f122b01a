/*
 * Promise 2: once a job completes, nothing touches it or its buffers.
 *
 * Sanitizers cannot see the kernel, so job and buffer share a page that becomes inaccessible. The
 * library would fault on it, and a receive left in the kernel would take the bytes sent later.
 */
#include "harness.h"

#include <sys/mman.h>

struct page {
	struct ringpool_job job;
	char buffer[64];
};

static atomic_uint outcome;

static struct page *page_new(void)
{
	struct page *page = mmap(NULL, sizeof(*page), PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(page != MAP_FAILED);
	return page;
}

/* Unlike munmap, this keeps the address from being used again. */
static void revoke_page(struct ringpool_job *job, int64_t result UNUSED)
{
	const uint32_t seen = job->outcome;

	require_eq(mprotect(job, sizeof(struct page), PROT_NONE), 0);
	outcome = seen;
}

/* Cancels through a group, since ringpool_cancel() needs the job to outlive the call. */
static void receive_and_revoke(enum ringpool_outcome end, bool as_future)
{
	struct ringpool *pool = pool_default();
	struct ringpool_group *group = group_new();
	const struct pair sockets = socket_pair();
	struct page *page = page_new();
	char later[5];

	page->job.group = group;
	page->job.timeout_ns = end == RINGPOOL_EXPIRED ? RINGPOOL_MS(5) : AN_HOUR;
	ringpool_prep_recv(&page->job, sockets.near, page->buffer, sizeof(page->buffer), 0);
	require_eq(ringpool_submit(pool, &page->job, as_future ? NULL : revoke_page), 0);
	if (end != RINGPOOL_EXPIRED)
		AWAIT(crew_stats(pool, RINGPOOL_IO_CREW).running == 1);
	if (end == RINGPOOL_RAN)
		write_all(sockets.far, "first", 5);
	if (end == RINGPOOL_CANCELLED)
		ringpool_group_cancel(group);
	if (as_future) {
		require_eq(ringpool_wait(&page->job, hang_ns()), 0);
		revoke_page(&page->job, 0);
	}
	AWAIT(outcome != 0);
	require_eq(outcome, end);

	write_all(sockets.far, "later", 5);
	pool_finish(pool);
	require_eq(recv(sockets.near, later, sizeof(later), MSG_DONTWAIT), 5);
	ck_assert_mem_eq(later, "later", 5);
	require_eq(ringpool_group_destroy(group), 0);
}

static const enum ringpool_outcome ends[] = {RINGPOOL_RAN, RINGPOOL_CANCELLED, RINGPOOL_EXPIRED};

TEST_EACH(a_callback_may_unmap_the_job_and_its_buffer, i, LENGTH(ends))
{
	receive_and_revoke(ends[i], false);
}

TEST_EACH(a_waiter_may_unmap_the_job_and_its_buffer, i, LENGTH(ends))
{
	receive_and_revoke(ends[i], true);
}

TEST_CREWS(a_deadline_is_forgotten_with_its_job, crew)
{
	struct ringpool *pool = pool_default();
	struct page *page = page_new();
	struct ringpool_job outlast = {0};

	page->job.timeout_ns = RINGPOOL_MS(20);
	prep_quick(&page->job, crew);
	require_eq(ringpool_submit(pool, &page->job, revoke_page), 0);
	ringpool_prep_sleep(&outlast, RINGPOOL_MS(30));
	require_eq(ringpool_run(pool, &outlast), 0);
	pool_finish(pool);
	require(outcome != 0);
}

TEST_CREWS(a_future_may_be_freed_as_soon_as_a_poll_sees_it_done, crew)
{
	struct ringpool *pool = pool_default();

	for (int i = 0; i < 300; i++) {
		struct page *page = page_new();

		prep_quick(&page->job, crew);
		require_eq(ringpool_submit(pool, &page->job, NULL), 0);
		while (ringpool_wait(&page->job, 0) == -ETIMEDOUT)
			sched_yield();
		revoke_page(&page->job, 0);
		require_eq(outcome, RINGPOOL_RAN);
	}
	pool_finish(pool);
}

static int laps;

static void go_round_again(struct ringpool_job *job, int64_t result)
{
	require_eq(result, 0);
	if (++laps == 2000)
		return;
	prep_quick(job, laps / 2 % 2);
	require_eq(ringpool_submit(job->data, job, go_round_again), 0);
}

TEST(a_callback_may_submit_its_job_again_to_either_crew)
{
	struct ringpool *pool = pool_default();
	struct ringpool_job job = {.data = pool};

	ringpool_prep_nop(&job);
	require_eq(ringpool_submit(pool, &job, go_round_again), 0);
	pool_finish(pool);
	require_eq(laps, 2000);
}

TEST(a_late_cancel_does_not_hit_the_next_job_at_that_address)
{
	struct ringpool *pool = pool_default();
	const struct pair sockets = socket_pair();
	struct ringpool_job job = {0};
	char byte;

	for (int i = 0; i < 500; i++) {
		ringpool_prep_recv(&job, sockets.near, &byte, 1, 0);
		require_eq(ringpool_submit(pool, &job, NULL), 0);
		write_all(sockets.far, "a", 1);
		ringpool_cancel(&job);
		require_eq(ringpool_wait(&job, hang_ns()), 0);
		if (job.outcome == RINGPOOL_CANCELLED)
			read_all(sockets.near, &byte, 1);

		require_eq(ringpool_submit(pool, &job, NULL), 0);
		write_all(sockets.far, "b", 1);
		require_end(&job, RINGPOOL_RAN, 1);
		require_eq(byte, 'b');
	}
	pool_finish(pool);
}
