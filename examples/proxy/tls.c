/*
 * OpenSSL works on two buffers in memory, so it never waits, and the fibers move the ciphertext.
 * Only the sending fiber empties `out`. That keeps the ciphertext in order, and the receiving fiber
 * never waits for a client that does not read.
 *
 * OpenSSL's error queue belongs to the thread, which other fibers use whenever this one waits. So
 * it is cleared before each call, and read before the next wait.
 */
#include "tls.h"

#include "demo.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

struct tls {
	SSL *ssl;
	BIO *in, *out;
	int fd;
};

static SSL_CTX *context;

/* The first error in the queue is the cause of the others. */
static const char *reason(void)
{
	const unsigned long code = ERR_peek_error();
	const char *const text = ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code))
							: ERR_reason_error_string(code);

	return text ? text : "unknown error";
}

static int failure(void)
{
	warnx("TLS: %s", reason());
	return -EPROTO;
}

void tls_init(const char *cert, const char *key)
{
	context = SSL_CTX_new(TLS_server_method());
	if (!context)
		errx(EXIT_FAILURE, "TLS: %s", reason());
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
	if (!SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM))
		errx(EXIT_FAILURE, "cannot load a PEM key from '%s': %s", key, reason());
	if (!SSL_CTX_use_certificate_chain_file(context, cert))
		errx(EXIT_FAILURE, "cannot load a PEM certificate from '%s': %s", cert, reason());
	if (!SSL_CTX_check_private_key(context))
		errx(EXIT_FAILURE, "the key '%s' does not match the certificate '%s'", key, cert);
}

/* Gives OpenSSL what the socket has, by way of `bytes`. */
static int fill(struct tls *tls, void *bytes, size_t size, uint64_t timeout_ns)
{
	const int64_t n = timeout_ns == RINGPOOL_FOREVER
				  ? ringpool_recv_idle(tls->fd, bytes, size, timeout_ns)
				  : ringpool_recv(tls->fd, bytes, size, timeout_ns);

	if (n <= 0)
		return n ? n : -ECONNRESET;
	return BIO_write(tls->in, bytes, n) == n ? 0 : -ENOMEM;
}

/* Sends what OpenSSL has written. */
static int flush(struct tls *tls)
{
	char bytes[SSL3_RT_MAX_PACKET_SIZE];
	int64_t n = 0;

	while (n >= 0 && BIO_pending(tls->out))
		n = ringpool_send(tls->fd, bytes, BIO_read(tls->out, bytes, sizeof(bytes)),
				  RINGPOOL_FOREVER);
	return n < 0 ? n : 0;
}

/* A fiber of its own, so that one timeout covers all of its waits. */
static int64_t handshake(void *arg)
{
	struct tls *const tls = arg;
	char bytes[4096];

	for (;;) {
		ERR_clear_error();

		const int state = SSL_get_error(tls->ssl, SSL_accept(tls->ssl));
		const int failed =
			state == SSL_ERROR_NONE || state == SSL_ERROR_WANT_READ ? 0 : failure();
		int err = flush(tls); /* after a failure, the alert that tells the client why */

		if (failed || err || state == SSL_ERROR_NONE)
			return failed ? failed : err;
		if ((err = fill(tls, bytes, sizeof(bytes), RINGPOOL_FOREVER)))
			return err;
	}
}

int tls_accept(struct tls **accepted, int fd, uint64_t timeout_ns)
{
	struct tls *const tls = *accepted = malloc(sizeof(*tls));
	struct ringpool_job fiber = {.label = "handshake", .timeout_ns = timeout_ns};

	if (!tls)
		return -ENOMEM;
	*tls = (struct tls){SSL_new(context), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()), fd};
	if (!tls->ssl || !tls->in || !tls->out) {
		BIO_free(tls->in);
		BIO_free(tls->out);
		return -ENOMEM;
	}
	SSL_set_bio(tls->ssl, tls->in, tls->out); /* from here on, SSL_free() frees them */
	ringpool_prep_fiber(&fiber, handshake, tls);
	return ringpool_run(ringpool_current(), &fiber);
}

int64_t tls_recv(struct tls *tls, void *bytes, size_t size, uint64_t timeout_ns)
{
	for (;;) {
		ERR_clear_error();

		const int unsent = BIO_pending(tls->out);
		const int n = SSL_read(tls->ssl, bytes, size);
		const int state = SSL_get_error(tls->ssl, n);

		if (state != SSL_ERROR_NONE && state != SSL_ERROR_ZERO_RETURN &&
		    state != SSL_ERROR_WANT_READ)
			return failure();
		/* OpenSSL has refused to renegotiate. The client would wait in vain to hear that.
		 */
		if (BIO_pending(tls->out) > unsent && SSL_version(tls->ssl) < TLS1_3_VERSION) {
			warnx("TLS: a client tried to renegotiate");
			return -EPROTO;
		}
		if (state != SSL_ERROR_WANT_READ)
			return n > 0 ? n : 0;

		const int err = fill(tls, bytes, size, timeout_ns);

		if (err)
			return err;
	}
}

int tls_send(struct tls *tls, const void *bytes, size_t size)
{
	ERR_clear_error();
	return SSL_write(tls->ssl, bytes, size) > 0 ? flush(tls) : failure();
}

void tls_end(struct tls *tls)
{
	ERR_clear_error();
	SSL_shutdown(tls->ssl);
	flush(tls);
}

void tls_free(struct tls *tls)
{
	if (tls)
		SSL_free(tls->ssl);
	free(tls);
}
