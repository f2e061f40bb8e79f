#include "net/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"

/* OpenSSL would ask on the terminal. */
/* NOLINTNEXTLINE(readability-non-const-parameter): OpenSSL gives the type. */
static int refuse_passphrase(char *text, int size, int is_writing, void *was_asked)
{
    (void)text;
    (void)size;
    (void)is_writing;
    if (was_asked)
        *(bool *)was_asked = true;
    return -1;
}

/* Empties this thread's queue of errors, which the next user of OpenSSL would take for its own. */
static const char *take_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return reason ? reason : "unknown error";
}

SSL_CTX *tls_create(struct error *err)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!context) {
        error_set(err, "cannot start TLS: %s", take_reason());
        return NULL;
    }
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    /* Clients resume with tickets, for which the server keeps nothing. */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_default_passwd_cb(context, refuse_passphrase);
    return context;
}

static bool check_file(const char *path, struct stat *status, struct error *err)
{
    if (stat(path, status) != 0 || access(path, R_OK) != 0)
        return error_set_config(err, "cannot read %s: %s", path, strerror(errno));
    return S_ISREG(status->st_mode) || error_set_config(err, "%s is not a regular file", path);
}

bool tls_read_certificate(SSL_CTX *context, const char *path, struct error *err)
{
    struct stat status;
    if (!check_file(path, &status, err))
        return false;
    if (SSL_CTX_use_certificate_chain_file(context, path) != 1)
        return error_set_config(err, "%s holds no usable certificate in PEM format (%s)", path,
                                take_reason());
    const X509 *certificate = SSL_CTX_get0_certificate(context);
    if (X509_cmp_current_time(X509_get0_notAfter(certificate)) < 0)
        log_warning("the certificate in %s has expired; renew it and reload", path);
    else if (X509_cmp_current_time(X509_get0_notBefore(certificate)) > 0)
        log_warning("the certificate in %s is not valid yet; check this machine's clock", path);
    return true;
}

bool tls_read_key(SSL_CTX *context, const char *path, struct error *err)
{
    struct stat status;
    if (!check_file(path, &status, err))
        return false;
    bool is_encrypted = false;
    BIO *file = BIO_new_file(path, "r");
    EVP_PKEY *key =
        file ? PEM_read_bio_PrivateKey(file, NULL, refuse_passphrase, &is_encrypted) : NULL;
    bool is_read = key != NULL;
    bool is_used = is_read && X509_check_private_key(SSL_CTX_get0_certificate(context), key) == 1 &&
                   SSL_CTX_use_PrivateKey(context, key) == 1;
    EVP_PKEY_free(key);
    BIO_free(file);
    ERR_clear_error();

    if (is_encrypted)
        return error_set_config(
            err, "%s needs a passphrase; make a copy without one: openssl pkey -in KEY -out COPY",
            path);
    if (!is_read)
        return error_set_config(err, "%s holds no private key in PEM format", path);
    if (!is_used)
        return error_set_config(err, "%s is not the key of the first certificate in cert_file",
                                path);
    if (status.st_mode & S_IROTH)
        log_warning("every user of this machine can read the key; run: chmod o-r %s", path);
    return true;
}

void tls_send_end(SSL *connection)
{
    if (SSL_is_init_finished(connection))
        SSL_shutdown(connection);
    ERR_clear_error();
}
