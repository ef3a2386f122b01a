/* What a program that was linked against release 1.0 calls. Only the shared library has this file,
 * since a symbol's version needs the linker's version script. */
#include "pool/pool.h"

__attribute__((visibility("default"))) int
ringpool_create_1_0(struct ringpool **pool, const struct ringpool_options *options);

/* Such a program may have a fallback of its own, or raw requests that epoll would refuse. */
int ringpool_create_1_0(struct ringpool **pool, const struct ringpool_options *options)
{
	return pool_create(pool, options, false);
}

__asm__(".symver ringpool_create_1_0, ringpool_create@RINGPOOL_1.0");
