/* Takes the place of tls.c where there is no OpenSSL. tls_init() exits, so no client has TLS. */
#include "tls.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>

void tls_init(const char *cert, const char *key)
{
	(void)cert, (void)key;
	errx(EXIT_FAILURE, "--cert needs OpenSSL 3, and this program was built without it: install "
			   "libssl-dev, and build it again");
}

int tls_accept(struct tls **accepted, int fd, uint64_t timeout_ns)
{
	(void)accepted, (void)fd, (void)timeout_ns;
	return -ENOTSUP;
}

int64_t tls_recv(struct tls *tls, void *bytes, size_t size, uint64_t timeout_ns)
{
	(void)tls, (void)bytes, (void)size, (void)timeout_ns;
	return -ENOTSUP;
}

int tls_send(struct tls *tls, const void *bytes, size_t size)
{
	(void)tls, (void)bytes, (void)size;
	return -ENOTSUP;
}

void tls_end(struct tls *tls)
{
	(void)tls;
}

void tls_free(struct tls *tls)
{
	(void)tls;
}
