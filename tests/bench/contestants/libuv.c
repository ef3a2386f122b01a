/*
 * libuv's pool. Only a loop's own thread may queue work, so each producer has a loop. It reuses
 * `queue` requests, and turns the loop only when it runs out, so completions come in batches.
 */
#include "harness.h"
#include "load.h"
#include "meter.h"
#include "reads.h"
#include "tasks.h"

#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

struct request {
	uv_work_t work; /* first, so that it converts to the request */
	int64_t result;
	struct request *next_free;
};

static unsigned request_count;
static uv_work_t *load_works;

static void run(uv_work_t *work)
{
	task_run(work->data);
}

static void compute(uv_work_t *work)
{
	((struct request *)work)->result = task_compute(work->data);
}

static void recycle(uv_work_t *work, int status)
{
	struct request *request = (struct request *)work;

	must(status, "work");
	request->next_free = work->loop->data;
	work->loop->data = request;
}

static void take_result(uv_work_t *work, int status)
{
	job_end(((struct request *)work)->result);
	recycle(work, status);
}

static void queue_all(struct feed *feed, uv_work_cb work, uv_after_work_cb after_work)
{
	struct request *requests = allocate(request_count, sizeof(*requests));
	uv_loop_t loop = {.data = requests}; /* the free list */

	for (unsigned i = 1; i < request_count; i++)
		requests[i - 1].next_free = &requests[i];
	must(uv_loop_init(&loop), "uv_loop_init");

	for (void *arg; (arg = feed_next(feed));) {
		while (!loop.data)
			uv_run(&loop, UV_RUN_ONCE);

		struct request *request = loop.data;

		loop.data = request->next_free;
		request->work.data = arg;
		must(uv_queue_work(&loop, &request->work, work, after_work), "uv_queue_work");
	}
	uv_run(&loop, UV_RUN_DEFAULT);
	must(uv_loop_close(&loop), "uv_loop_close");
	free(requests);
}

static void size_pool(void)
{
	char workers[16];

	snprintf(workers, sizeof(workers), "%u", tasks_workers());
	setenv("UV_THREADPOOL_SIZE", workers, 1);
}

static void measure_tasks(void (*produce)(struct feed *feed))
{
	size_pool();
	request_count = tasks_queue();
	tasks_measure(produce);
}

static void queue_plain(struct feed *feed)
{
	queue_all(feed, run, recycle);
}

static void run_execute(void)
{
	measure_tasks(queue_plain);
}

static void queue_with_callback(struct feed *feed)
{
	queue_all(feed, compute, take_result);
}

static void run_callback(void)
{
	measure_tasks(queue_with_callback);
}

static void serve(uv_work_t *work)
{
	request_serve(work->data);
}

static bool submit_request(void *id)
{
	uv_work_t *work = &load_works[(uintptr_t)id - 1];

	work->data = id;
	must(uv_queue_work(uv_default_loop(), work, serve, NULL), "uv_queue_work");
	return true;
}

/* libuv's queue has no bound, so here each request has a work of its own. */
static void run_load(void)
{
	uv_loop_t *loop = uv_default_loop();

	if (!loop)
		fail("libuv has no loop");
	size_pool();
	load_works = allocate(job_count, sizeof(*load_works));
	load_measure(submit_request);
	uv_run(loop, UV_RUN_DEFAULT);
	must(uv_loop_close(loop), "uv_loop_close");
	free(load_works);
}

static void on_read(uv_fs_t *request);

static void read_next(uv_fs_t *request)
{
	struct reader *reader = request->data;
	const uv_buf_t buffer = uv_buf_init((char *)reader->buffer, READ_SIZE);

	if (reader_next(reader))
		must(uv_fs_read(uv_default_loop(), request, reads.fd, &buffer, 1, reader->offset,
				on_read),
		     "uv_fs_read");
}

static void on_read(uv_fs_t *request)
{
	reader_done(request->data, request->result);
	uv_fs_req_cleanup(request);
	read_next(request);
}

static void do_nothing(uv_work_t *work)
{
	(void)work;
}

/* As where io_uring is forbidden: from release 1.45 on, libuv may read through a ring itself. Its
 * threads start with the first request, which is before the clock does. */
static void run_reads(void)
{
	setenv("UV_USE_IO_URING", "0", 1);
	size_pool();
	reads_open();

	uv_fs_t *requests = allocate(reads.depth, sizeof(*requests));
	uv_work_t first;

	must(uv_queue_work(uv_default_loop(), &first, do_nothing, NULL), "uv_queue_work");
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
	meter_start();
	for (unsigned i = 0; i < reads.depth; i++) {
		requests[i].data = &reads.readers[i];
		read_next(&requests[i]);
	}
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
	meter_stop();
	free(requests);
}

const struct workload workloads[] = {
	{"execute", run_execute},
	{"callback", run_callback},
	{"load", run_load},
	{"reads", run_reads},
	{0},
};
