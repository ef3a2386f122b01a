/* Stands in for a slow disk. The linker's --wrap sends the calls that helper threads make through
 * held_calls.c: fsync, fdatasync, fallocate, preadv2, pwritev2 and close. */
#ifndef HELD_CALLS_H
#define HELD_CALLS_H

struct gate;

/* Makes those calls on `fd` pass through `gate` first, until it is closed. The test's own too. */
void hold_calls(int fd, struct gate *gate);

#endif
