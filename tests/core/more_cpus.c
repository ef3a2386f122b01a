/* Adaptive growth follows the CPUs that the process has now, not those that it had at first. */
#include "harness.h"

#include <fcntl.h>
#include <sys/mount.h>

static struct ringpool *pool;
static atomic_bool stopping;
static atomic_int runs;

/* These tasks neither block nor stall, so only a further CPU is a reason for a further worker. */
static void compute_and_come_back(void *arg UNUSED)
{
	spin_ns(RINGPOOL_MS(0.2));
	runs++;
	if (!stopping)
		require_eq(ringpool_execute(pool, compute_and_come_back, NULL), 0);
}

static void start_computing(void)
{
	for (int i = 0; i < 16; i++)
		require_eq(ringpool_execute(pool, compute_and_come_back, NULL), 0);
	AWAIT(runs > 100);
}

static void require_growth(void)
{
	AWAIT(crew_stats(pool, RINGPOOL_TASK_CREW).workers >= 2);
	stopping = true;
	pool_finish(pool);
}

TEST_EACH(growth_notices_a_wider_affinity_mask, while_busy, 2)
{
	const cpu_set_t all = allowed_cpus();

	if (usable_cpus() < 2)
		return;
	pin_process(some_cpus(1));
	pool = pool_default();
	if (while_busy)
		start_computing();
	pin_process(all);
	if (!while_busy)
		start_computing();
	require_growth();
}

/* Hides the machine's cgroups, from this process only, behind an empty folder. */
static bool mock_cgroups(void)
{
	return unshare(CLONE_NEWNS) == 0 &&
	       mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
	       mount("none", "/sys/fs/cgroup", "tmpfs", 0, NULL) == 0;
}

/* The texts have one length, so a reader never finds the file empty. */
static void set_quota(const char *text)
{
	const int fd = open("/sys/fs/cgroup/cpu.max", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	require(fd >= 0);
	write_all(fd, text, strlen(text));
	close(fd);
}

/* It needs the right to mount, and version 2 of cgroups. */
TEST(growth_notices_a_larger_quota)
{
	if (usable_cpus() < 2 || !mock_cgroups())
		return;
	set_quota("100000 100000\n");
	if (usable_cpus() != 1)
		return;
	pool = pool_default();
	start_computing();
	set_quota("200000 100000\n");
	require_growth();
}
