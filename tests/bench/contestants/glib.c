/* GLib's GThreadPool, with threads of its own that start in advance. Its queue has no bound. */
#include "harness.h"
#include "tasks.h"

#include <glib.h>

static GThreadPool *pool;

static void run(void *arg, G_GNUC_UNUSED void *pool_data)
{
	task_run(arg);
}

static void push_all(struct feed *feed)
{
	for (void *arg; (arg = feed_next(feed));)
		g_thread_pool_push(pool, arg, NULL);
}

static void run_execute(void)
{
	GError *error = NULL;

	pool = g_thread_pool_new(run, NULL, (int)tasks_workers(), TRUE, &error);
	if (error)
		fail("g_thread_pool_new: %s", error->message);
	tasks_measure(push_all);
	g_thread_pool_free(pool, FALSE, TRUE);
}

const struct workload workloads[] = {
	{"execute", run_execute},
	{0},
};
