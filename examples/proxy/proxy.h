/* The proxy's parts. All but upstream_init() are for fibers, and fail with -errno. */
#ifndef PROXY_PROXY_H
#define PROXY_PROXY_H

#include "tls.h"

/* Takes HOST:PORT, and checks that the name is known. Exits with the reason if it cannot. */
void upstream_init(const char *target);

/* Tries each of the addresses for that long. Returns a socket, or the last error. */
int upstream_connect(uint64_t timeout_ns);

/* Copies both ways. Returns 0 once both sides have ended cleanly. `tls` is the client's, or NULL.
 */
int relay(int client, struct tls *tls, int upstream);

#endif
