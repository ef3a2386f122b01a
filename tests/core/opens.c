/* Opens that a helper makes: those that create or truncate, or have RINGPOOL_OFFLOAD. */
#include "harness.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <signal.h>
#include <sys/stat.h>

#define PATIENCE RINGPOOL_MS(20)

TEST_RINGS(the_descriptor_has_the_flags_that_were_asked_for, pool)
{
	const int dir = scratch_dir(), flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
	const struct open_how how = {.flags = flags, .mode = 0600};
	const int expected = fcntl(openat(dir, "plain", flags, 0600), F_GETFL);
	struct ringpool_job job = {0};

	ringpool_prep_openat(&job, dir, "first", flags, 0600);
	require_eq(fcntl((int)ringpool_run(pool, &job), F_GETFL), expected);
	ringpool_prep_openat2(&job, dir, "second", &how, sizeof(how));
	require_eq(fcntl((int)ringpool_run(pool, &job), F_GETFL), expected);
}

TEST_RINGS(a_wait_for_a_lease_ends_with_its_timeout_or_the_lease, pool)
{
	const int dir = scratch_dir();
	const int holder = openat(dir, "leased", O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
	struct ringpool_job job = {.timeout_ns = PATIENCE};

	require(signal(SIGIO, SIG_IGN) != SIG_ERR);
	require_eq(fcntl(holder, F_SETLEASE, F_RDLCK), 0);
	ringpool_prep_openat(&job, dir, "leased", O_WRONLY | O_TRUNC, 0);
	require_eq(ringpool_run(pool, &job), -ETIMEDOUT);

	require_eq(fcntl(holder, F_SETLEASE, F_UNLCK), 0);
	job.timeout_ns = 0;
	require(ringpool_run(pool, &job) >= 0);
}

TEST_RINGS(a_wait_at_a_fifo_under_another_root_ends_with_its_timeout, pool)
{
	const int dir = scratch_dir();
	const struct open_how how = {.flags = O_RDONLY, .resolve = RESOLVE_IN_ROOT};
	struct ringpool_job job = {.flags = RINGPOOL_OFFLOAD, .timeout_ns = PATIENCE};

	require_eq(mkfifoat(dir, "ringpool-fifo", 0600), 0);
	ringpool_prep_openat2(&job, dir, "/ringpool-fifo", &how, sizeof(how));
	require_eq(ringpool_run(pool, &job), -ETIMEDOUT);
}
