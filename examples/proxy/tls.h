/*
 * The server's side of TLS, for fibers. After the handshake, one fiber may receive while another of
 * the same home sends. Failures are -errno, and those of TLS itself are printed and give -EPROTO.
 */
#ifndef PROXY_TLS_H
#define PROXY_TLS_H

#include <stddef.h>
#include <stdint.h>

struct tls;

/* Loads a certificate chain and its key. Exits with the reason if it cannot. */
void tls_init(const char *cert, const char *key);

/* Makes the handshake, all of it within the timeout. Free `*accepted` even after a failure. */
int tls_accept(struct tls **accepted, int fd, uint64_t timeout_ns);

/* Like ringpool_recv(), or without a timeout like ringpool_recv_idle(). An end without TLS's
 * close_notify gives -ECONNRESET. */
int64_t tls_recv(struct tls *tls, void *bytes, size_t size, uint64_t timeout_ns);

/* Sends all the bytes, and returns 0. */
int tls_send(struct tls *tls, const void *bytes, size_t size);

/* Says that nothing more will be sent. Receiving goes on. */
void tls_end(struct tls *tls);

/* Leaves the socket open. Does nothing with NULL. */
void tls_free(struct tls *tls);

#endif
