/*
 * A store's clock, in milliseconds. It reads as Unix time, but does not follow the wall clock's
 * steps: it is the time since boot plus an offset, which all users of the store take from the file.
 * Only the wall clock can tell how long a reboot took.
 */
#pragma once

#include "os/base.h"

/* What the file keeps of the clock. */
struct clock_mark {
	const char *boot;  /* in which boot `boot_ns` holds; NULL if there is no mark to trust */
	int64_t boot_ns;   /* the clock, less the time since boot */
	int64_t skew_ms;   /* the clock, less the wall clock */
	int64_t marked_ms; /* the clock */
};

struct store_clock {
	char boot[160];
	bool is_set;
	bool is_marked; /* it has seen a mark of this boot */
	int64_t boot_ns;
	int64_t marked_skew_ms; /* what the file has */
};

void store_clock_init(struct store_clock *clock) SYMBOL(store_clock_init);

/* Takes in the file's mark. It comes before any of the calls below. */
void store_clock_follow(struct store_clock *clock, const struct clock_mark *mark)
	SYMBOL(store_clock_follow);

int64_t store_clock_now(const struct store_clock *clock) SYMBOL(store_clock_now);
struct clock_mark store_clock_mark(const struct store_clock *clock) SYMBOL(store_clock_mark);

/* Whether the machine has booted, or the wall clock has stepped, since the file's mark was made. */
bool store_clock_needs_mark(const struct store_clock *clock) SYMBOL(store_clock_needs_mark);

/* Goes back to Unix time. This is for when no job depends on the clock. */
void store_clock_reset(struct store_clock *clock) SYMBOL(store_clock_reset);
