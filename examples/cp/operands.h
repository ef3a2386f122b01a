/* What SRC... and DST mean: the same as to cp. */
#ifndef CP_OPERANDS_H
#define CP_OPERANDS_H

#include <stdint.h>

/* The task that copies every source, in order. Its argument is the pool. */
int64_t operands_copy(void *pool);

#endif
