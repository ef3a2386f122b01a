/** Basics: what every public header needs. */
#ifndef RINGPOOL_BASE_H
#define RINGPOOL_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define RINGPOOL_API extern "C" __attribute__((visibility("default")))
#else
#define RINGPOOL_API __attribute__((visibility("default")))
#endif

/** A timeout without end. */
#define RINGPOOL_FOREVER UINT64_MAX

/** Milliseconds as nanoseconds. */
#define RINGPOOL_MS(n) ((uint64_t)((n)*UINT64_C(1000000)))

struct ringpool;
struct ringpool_group;
struct ringpool_inbox;
struct ringpool_job;

/** A pool's two sets of workers. */
enum ringpool_crew {
	RINGPOOL_TASK_CREW, /* runs functions, which may block */
	RINGPOOL_IO_CREW,   /* runs IO and all callbacks, which must not block */
};

#endif
