#include "os/stack.h"

#include <link.h>
#include <pthread.h>
#include <unwind.h>

struct stack_bounds stack_bounds(void)
{
	pthread_attr_t attr;
	void *low = NULL;
	size_t size = 0;

	if (pthread_getattr_np(pthread_self(), &attr) == 0) {
		pthread_attr_getstack(&attr, &low, &size);
		pthread_attr_destroy(&attr);
	}
	return (struct stack_bounds){(uintptr_t)low, size};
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
