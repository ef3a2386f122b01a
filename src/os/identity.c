#include "os/identity.h"

#include <pthread.h>

THREAD_LOCAL uint32_t cached_tag;

static _Atomic pid_t cached_process;

static void forget_process(void)
{
	store_relaxed(&cached_process, 0);
}

__attribute__((constructor)) static void watch_for_forks(void)
{
	pthread_atfork(NULL, NULL, forget_process);
}

pid_t process_id(void)
{
	if (unlikely(!load_relaxed(&cached_process)))
		store_relaxed(&cached_process, getpid());
	return load_relaxed(&cached_process);
}
