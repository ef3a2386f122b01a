#ifndef BENCH_STORES_PAYLOAD_H
#define BENCH_STORES_PAYLOAD_H

#include <stdint.h>

/* What every durable job of the benchmark carries. */
struct payload {
	uint64_t id;
	char text[92];
};

#endif
