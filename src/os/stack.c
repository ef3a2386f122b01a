#include "os/stack.h"

#include <link.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unwind.h>

#ifndef __GLIBC__
/* Of the main thread's stack, musl reports only the part that has been used so far. It can grow to
 * the limit, which counts from the page that ends with the program's name. */
static struct stack_bounds with_room_to_grow(struct stack_bounds used)
{
	const char *const name = (const char *)getauxval(AT_EXECFN);
	const uintptr_t page = getauxval(AT_PAGESZ);
	struct rlimit limit;

	if (!name || !used.size || getrlimit(RLIMIT_STACK, &limit))
		return (struct stack_bounds){0};

	const uintptr_t top = ((uintptr_t)name + strlen(name) + page) & ~(page - 1);

	if (limit.rlim_cur >= top)
		return (struct stack_bounds){0};

	const uintptr_t low = top - (uintptr_t)limit.rlim_cur;

	/* After a fork by another thread, the main thread is on that thread's stack. */
	if (used.low < low || used.low > top)
		return used;
	return (struct stack_bounds){low, used.low + used.size - low};
}
#endif

struct stack_bounds stack_bounds(void)
{
	pthread_attr_t attr;
	void *low = NULL;
	size_t size = 0;

	if (pthread_getattr_np(pthread_self(), &attr) == 0) {
		pthread_attr_getstack(&attr, &low, &size);
		pthread_attr_destroy(&attr);
	}

	const struct stack_bounds bounds = {(uintptr_t)low, size};

#ifndef __GLIBC__
	if (gettid() == getpid())
		return with_room_to_grow(bounds);
#endif
	return bounds;
}

static int add_tls_size(struct dl_phdr_info *module, size_t size, void *sum)
{
	(void)size;
	for (size_t i = 0; i < module->dlpi_phnum; i++)
		if (module->dlpi_phdr[i].p_type == PT_TLS)
			*(size_t *)sum +=
				module->dlpi_phdr[i].p_memsz + module->dlpi_phdr[i].p_align;
	return 0;
}

size_t stack_taken_by_tls(void)
{
	size_t sum = 0;

	dl_iterate_phdr(add_tls_size, &sum);
	return sum;
}

/* A throw first asks each frame's personality routine whether it has a handler, and terminates if
 * that search fails. pthread_exit() unwinds without a search. */
__attribute__((used)) static _Unwind_Reason_Code fail_the_search(int version,
								 _Unwind_Action actions)
	SYMBOL(fail_the_search);

static _Unwind_Reason_Code fail_the_search(int version, _Unwind_Action actions)
{
	(void)version;
	return actions & _UA_SEARCH_PHASE ? _URC_FATAL_PHASE1_ERROR : _URC_CONTINUE_UNWIND;
}

/* C has no way to name a personality routine, but the assembler has. 0x1b says that its address is
 * a 32-bit offset. Coming after the call, the statement also keeps that from being a tail call.
 * Without unwind tables no exception gets through in any case. */
NOINLINE void call_without_exceptions(void (*fn)(void *), void *arg)
{
	fn(arg);
#ifdef __GCC_HAVE_DWARF2_CFI_ASM
	__asm__ volatile(".cfi_personality 0x1b, ringpool__fail_the_search");
#endif
}
