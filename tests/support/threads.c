/* Where threads run, and how much stack they have. */
#include "harness.h"

#include <alloca.h>
#include <glob.h>
#include <limits.h>
#include <sys/resource.h>

#ifdef __GLIBC__
#define GLIBC 1
#else
#define GLIBC 0
#endif

cpu_set_t allowed_cpus(void)
{
	cpu_set_t cpus;

	require_eq(sched_getaffinity(0, sizeof(cpus), &cpus), 0);
	return cpus;
}

cpu_set_t some_cpus(int count)
{
	const cpu_set_t allowed = allowed_cpus();
	const int first = sched_getcpu();
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	for (int i = 0; i < CPU_SETSIZE && CPU_COUNT(&cpus) < count; i++) {
		const int cpu = (first + i) % CPU_SETSIZE;

		if (CPU_ISSET(cpu, &allowed))
			CPU_SET(cpu, &cpus);
	}
	return cpus;
}

void pin_process(cpu_set_t cpus)
{
	glob_t found;

	require_eq(glob("/proc/self/task/*", GLOB_NOSORT, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const pid_t thread = (pid_t)strtol(last_part(found.gl_pathv[i]), NULL, 10);

		require(sched_setaffinity(thread, sizeof(cpus), &cpus) == 0 || errno == ESRCH);
	}
	globfree(&found);
}

static _Thread_local struct {
	void *lowest;
	size_t size;
} stack;

/* musl reports only as much of the main thread's stack as has been used so far. */
static void extend_main_stack(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[PATH_MAX + 128];
	struct rlimit limit;

	require(maps);
	do
		require(fgets(line, sizeof(line), maps));
	while (!strstr(line, " [stack]\n"));
	require_eq(fclose(maps), 0);
	require_eq(getrlimit(RLIMIT_STACK, &limit), 0);

	const uintptr_t end = strtoul(strchr(line, '-') + 1, NULL, 16);
	const size_t room = limit.rlim_cur < end ? limit.rlim_cur : end;
	const size_t more = (uintptr_t)stack.lowest - (end - room);

	stack.lowest = (char *)stack.lowest - more;
	stack.size += more;
}

static void find_stack(void)
{
	pthread_attr_t attributes;

	if (stack.lowest)
		return;
	require_eq(pthread_getattr_np(pthread_self(), &attributes), 0);
	require_eq(pthread_attr_getstack(&attributes, &stack.lowest, &stack.size), 0);
	pthread_attr_destroy(&attributes);
	if (!GLIBC && gettid() == getpid())
		extend_main_stack();
}

size_t stack_size(void)
{
	find_stack();
	return stack.size;
}

size_t stack_below(const void *frame)
{
	find_stack();
	return (uintptr_t)frame - (uintptr_t)stack.lowest;
}

/* It writes from the top down, so that an overflow meets the guard page and does not skip it. */
int64_t with_stack_used(size_t size, ringpool_task_fn *fn, void *arg)
{
	const size_t step = 512;
	volatile char *buffer = alloca(size);

	for (size_t offset = size; offset >= step; offset -= step)
		buffer[offset - 1] = 1;
	buffer[0] = 1;

	const int64_t result = fn(arg);

	require_eq(buffer[0], 1);
	return result;
}
