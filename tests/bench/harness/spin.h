#ifndef BENCH_SPIN_H
#define BENCH_SPIN_H

#include <stdint.h>

/* A fixed amount of arithmetic. Watching the clock would count time off the CPU as work. */
static inline void spin(uint64_t turns)
{
	for (uint64_t value = 3; turns > 0; turns--) {
		value *= value;
		__asm__ volatile("" : "+r"(value));
	}
}

#endif
