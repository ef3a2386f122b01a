/* The servers of bench-http. The one on fibers is in bench-fibers. */
#include "http.h"

#include "harness.h"

const struct workload workloads[] = {
	{"ringpool", serve_ringpool},
	{"ring", serve_ring},
	{"epoll", serve_epoll},
	{"epoll-pool", serve_epoll_pool},
	{"threads", serve_threads},
	{"epoll-once", serve_epoll_once},
	{0},
};
