/* Nops from outside the pool, spread over many homes. */
#include "workloads.h"

#include "harness.h"
#include "meter.h"
#include "tasks.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>

#define FULL_PAUSE_NS 20000

struct APART message {
	struct ringpool_job job;
	atomic_bool in_use;
};

/* Each home needs descriptors, and the usual soft limit is 1,024. */
static void allow_most_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		must(-errno, "getrlimit");
	limit.rlim_cur = limit.rlim_max;
	if (setrlimit(RLIMIT_NOFILE, &limit) < 0)
		must(-errno, "setrlimit");
}

static void receive(struct ringpool_job *job, int64_t result)
{
	struct message *message = (struct message *)job;

	must(result, "nop");
	job_end((uintptr_t)job->data);
	/* Pairs with the load in run_homes(). */
	atomic_store_explicit(&message->in_use, false, memory_order_release);
}

/* At most `queue` are outstanding. They go to the homes in turn or, with `any=1`, to any home. */
void run_homes(void)
{
	const unsigned homes = setting_positive("homes", 16), outstanding = tasks_queue();
	const bool any = setting("any", 0);
	struct message *messages = allocate(outstanding, sizeof(*messages));
	struct ringpool_options options;

	allow_most_descriptors();
	ringpool_options_init(&options);
	options.io.core_workers = options.io.max_workers = homes;
	options.io.policy.kind = RINGPOOL_BLOCK;
	start_pool(&options);

	meter_start();
	for (uintptr_t id = 1; id <= job_count; id++) {
		struct message *message = &messages[id % outstanding];
		const uint32_t home = any ? RINGPOOL_ANY_HOME : id % homes + 1;

		while (atomic_load_explicit(&message->in_use, memory_order_acquire))
			sleep_until(now_ns() + FULL_PAUSE_NS);
		atomic_store_explicit(&message->in_use, true, memory_order_relaxed);
		message->job.data = (void *)id;
		ringpool_prep_nop(&message->job);
		job_begin(id);
		must(ringpool_submit_to(pool, home, &message->job, receive), "ringpool_submit_to");
	}
	meter_stop();

	stop_pool();
	free(messages);
}
