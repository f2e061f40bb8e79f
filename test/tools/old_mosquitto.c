/* Preloaded in front of a newer libmosquitto, this models one trait of 1.4.15, which JetPack 4 has:
 * only mosquitto_loop resumes a TLS handshake. Until that has finished, mosquitto_loop_read and
 * mosquitto_loop_write get nowhere. */
#include <dlfcn.h>
#include <mosquitto.h>
#include <stddef.h>

#define NEXT(name) ((typeof(name) *)dlsym(RTLD_NEXT, #name))

int SSL_is_init_finished(const void *ssl); /* NOLINT(readability-identifier-naming): OpenSSL's. */

static _Thread_local bool is_in_loop;

static bool is_stuck(struct mosquitto *client)
{
    const void *ssl = NEXT(mosquitto_ssl_get)(client);
    return ssl && !is_in_loop && !NEXT(SSL_is_init_finished)(ssl);
}

int mosquitto_loop(struct mosquitto *mosq, int timeout, int max_packets)
{
    is_in_loop = true;
    int result = NEXT(mosquitto_loop)(mosq, timeout, max_packets);
    is_in_loop = false;
    return result;
}

int mosquitto_loop_read(struct mosquitto *mosq, int max_packets)
{
    return is_stuck(mosq) ? MOSQ_ERR_SUCCESS : NEXT(mosquitto_loop_read)(mosq, max_packets);
}

int mosquitto_loop_write(struct mosquitto *mosq, int max_packets)
{
    return is_stuck(mosq) ? MOSQ_ERR_SUCCESS : NEXT(mosquitto_loop_write)(mosq, max_packets);
}
