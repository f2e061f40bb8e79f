#include "http/websocket.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define PROTOCOL "roicast"
#define TOKEN_PREFIX "bearer."
#define KEY_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

enum { KEY_BYTES = 24, HTTP_SWITCHING = 101 };
enum { LAST_FRAGMENT = 0x80, OPCODE_BINARY = 2, OPCODE_CLOSE = 8 };

/* The SHA-1 of the key and the suffix, in base64. */
static void answer_key(const char *key, char *answer)
{
    char text[KEY_BYTES + sizeof KEY_SUFFIX];
    uint8_t digest[SHA_DIGEST_LENGTH] = {0};
    snprintf(text, sizeof text, "%.*s" KEY_SUFFIX, KEY_BYTES, key);
    SHA1((const uint8_t *)text, strlen(text), digest);
    EVP_EncodeBlock((uint8_t *)answer, digest, sizeof digest);
}

static const char *header_of(struct evhttp_request *request, const char *name)
{
    const char *value = evhttp_find_header(evhttp_request_get_input_headers(request), name);
    return value ? value : "";
}

void websocket_take_token(struct evhttp_request *request)
{
    const char *offer = strstr(header_of(request, "Sec-WebSocket-Protocol"), TOKEN_PREFIX);
    char *encoded;
    if (!offer ||
        asprintf(&encoded, "Bearer %.*s", (int)(strcspn(offer, ", ") - strlen(TOKEN_PREFIX)),
                 offer + strlen(TOKEN_PREFIX)) < 0)
        return;
    char *value = evhttp_uridecode(encoded, 0, NULL);
    if (value)
        evhttp_add_header(evhttp_request_get_input_headers(request), "Authorization", value);
    free(value);
    free(encoded);
}

bool websocket_accept(struct evhttp_request *request)
{
    const char *key = header_of(request, "Sec-WebSocket-Key");
    if (strcasecmp(header_of(request, "Upgrade"), "websocket") != 0 || strlen(key) != KEY_BYTES ||
        strcmp(header_of(request, "Sec-WebSocket-Version"), "13") != 0)
        return false;

    char answer[2 * SHA_DIGEST_LENGTH];
    answer_key(key, answer);
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Upgrade", "websocket");
    evhttp_add_header(headers, "Connection", "Upgrade");
    evhttp_add_header(headers, "Sec-WebSocket-Accept", answer);
    if (strstr(header_of(request, "Sec-WebSocket-Protocol"), PROTOCOL))
        evhttp_add_header(headers, "Sec-WebSocket-Protocol", PROTOCOL);
    evhttp_send_reply_start(request, HTTP_SWITCHING, "Switching Protocols");

    /* The headers have gone out. This only keeps libevent from waiting for another request. */
    evhttp_remove_header(headers, "Connection");
    evhttp_add_header(headers, "Connection", "close");
    return true;
}

bool websocket_send(struct evbuffer *output, struct evbuffer *chunk)
{
    uint64_t size = evbuffer_get_length(chunk);
    size_t size_bytes = size < 126 ? 0 : size <= UINT16_MAX ? 2 : 8;
    uint8_t head[10] = {LAST_FRAGMENT | OPCODE_BINARY, (uint8_t)(size_bytes == 0   ? size
                                                                 : size_bytes == 2 ? 126
                                                                                   : 127)};
    for (size_t i = 0; i < size_bytes; i++)
        head[2 + i] = (uint8_t)(size >> 8 * (size_bytes - 1 - i));
    return evbuffer_add(output, head, 2 + size_bytes) == 0 &&
           evbuffer_add_buffer(output, chunk) == 0;
}

void websocket_send_close(struct evbuffer *output)
{
    evbuffer_add(output, (uint8_t[]){LAST_FRAGMENT | OPCODE_CLOSE, 0}, 2);
}
