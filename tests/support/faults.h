/* Makes the library's calls fail. The linker's --wrap sends them through faults.c, so the library
 * under test is the one that users get. A test's own calls of these functions fail too. */
#ifndef FAULTS_H
#define FAULTS_H

#include <stdbool.h>
#include <stdint.h>

enum fault {
	FAULT_ALLOCATION, /* the malloc family, and mmap */
	FAULT_THREAD,
	FAULT_EVENTFD,
	FAULT_RING,  /* each step of the set-up of a ring or an epoll set, and a new registration */
	FAULT_ENTER, /* a call that enters a ring, or waits in an epoll set */
	FAULT_GUARD, /* either way to make a stack's guard: mprotect, or MADV_GUARD_INSTALL */
	FAULTS
};

/* As the error of FAULT_ENTER: the kernel takes only half of the requests, or gives one event. */
#define SHORT_SUBMIT 0

/* MADV_GUARD_INSTALL, of Linux 6.13, which older headers lack. */
#define GUARD_ADVICE 102

#define FOR_GOOD UINT64_MAX

/* Of the calls from now on, lets `skip` pass and fails the next `count`, with the errno `error`. */
void fault_after(enum fault fault, uint64_t skip, uint64_t count, int error);

/* From now on, fails about one call in `odds`. */
void fault_sometimes(enum fault fault, uint32_t odds, int error);

void faults_stop(void);

/* Whether the library finds that the machine has swap. At first it does not. */
void pretend_swap(bool has_swap);

/* How many calls all threads have made, and how many of those were failed. */
uint64_t fault_calls(enum fault fault);
uint64_t fault_hits(enum fault fault);

/* How many calls the calling thread has made. */
uint64_t fault_own_calls(enum fault fault);

#endif
