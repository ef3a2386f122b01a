/* A pool inside a libuv loop. The loop's own business here is to watch for signals. */
#include "checksum.h"
#include "demo.h"

#include <locale.h>
#include <uv.h>

#define CALLBACKS_PER_TURN 64

static void close_handle(uv_handle_t *handle, void *unused)
{
	(void)unused;
	uv_close(handle, NULL);
}

static void on_inbox(uv_poll_t *watcher, int status, int events)
{
	struct checksums *const work = watcher->loop->data;

	(void)events;
	must(status, "poll");
	ringpool_inbox_drain(work->inbox, CALLBACKS_PER_TURN);
	if (!work->active)
		uv_walk(watcher->loop, close_handle, NULL);
}

static void on_stop_signal(uv_signal_t *watcher, int number)
{
	const struct checksums *const work = watcher->loop->data;

	(void)number;
	ringpool_shutdown_now(work->pool); /* what it cancels still calls back */
}

static void watch_signal(uv_loop_t *loop, uv_signal_t *watcher, int number)
{
	must(uv_signal_init(loop, watcher), "signal");
	must(uv_signal_start(watcher, on_stop_signal, number), "signal");
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "prints the CRC-32 of each file; name at least one");
	must_have_output();
	setlocale(LC_CTYPE, "");

	struct checksums work = {.paths = argv + 1};
	uv_loop_t loop = {.data = &work};
	uv_poll_t inbox;
	uv_signal_t interrupt, terminate;

	must(uv_loop_init(&loop), "loop"); /* first, since it may abort if descriptors run out */
	work.pool = must_create(NULL);
	must(ringpool_inbox_create(&work.inbox), "inbox");
	must(uv_poll_init(&loop, &inbox, ringpool_inbox_fd(work.inbox)), "poll");
	must(uv_poll_start(&inbox, UV_READABLE, on_inbox), "poll");
	watch_signal(&loop, &interrupt, SIGINT);
	watch_signal(&loop, &terminate, SIGTERM);

	checksums_start(&work);
	if (work.active)
		uv_run(&loop, UV_RUN_DEFAULT);

	uv_loop_close(&loop);
	must(ringpool_destroy(work.pool, RINGPOOL_FOREVER), "destroy");
	must(ringpool_inbox_destroy(work.inbox), "inbox");
	return work.status;
}
