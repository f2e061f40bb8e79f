/* A TLS server's certificate and key.
 *
 * Threads:   any. Loading reads files, so it may block.
 * Ownership: a connection keeps its context alive, so a context may be freed at any time. */
#pragma once

#include <openssl/ssl.h>

#include "base/error.h"

/* For TLS 1.2 and later. Free it with SSL_CTX_free. */
MUST_USE SSL_CTX *tls_create(struct error *err);

/* Each reads a PEM file; call them in this order. A failure is an ERROR_CONFIG. A certificate that
 * is out of date is only a warning, since it may be the clock that is wrong. */
MUST_USE bool tls_read_certificate(SSL_CTX *context, const char *path, struct error *err);
MUST_USE bool tls_read_key(SSL_CTX *context, const char *path, struct error *err);

/* Tells the peer that the data ends here, if the handshake was completed. Does not block. */
void tls_send_end(SSL *connection);
