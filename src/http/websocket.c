#include "http/websocket.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "wire/json.h"

#define PROTOCOL "roicast"
#define TOKEN_PREFIX "bearer."
#define KEY_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

enum { KEY_BYTES = 24, DIGEST_BYTES = 20, BLOCK_BYTES = 64, HTTP_SWITCHING = 101 };
enum { LAST_FRAGMENT = 0x80, OPCODE_BINARY = 2, OPCODE_CLOSE = 8 };

static uint32_t rotate(uint32_t word, unsigned bits)
{
    return word << bits | word >> (32 - bits);
}

static void sha1_add_block(uint32_t hash[5], const uint8_t *block)
{
    uint32_t words[80] = {0}, a = hash[0], b = hash[1], c = hash[2], d = hash[3], e = hash[4];
    for (size_t i = 0; i < BLOCK_BYTES; i++)
        words[i / 4] = words[i / 4] << 8 | block[i];
    for (size_t i = 0; i < 80; i++) {
        if (i >= 16)
            words[i] = rotate(words[i - 3] ^ words[i - 8] ^ words[i - 14] ^ words[i - 16], 1);
        uint32_t mixed = i < 20   ? ((b & c) | (~b & d)) + 0x5a827999
                         : i < 40 ? (b ^ c ^ d) + 0x6ed9eba1
                         : i < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc
                                  : (b ^ c ^ d) + 0xca62c1d6;
        uint32_t next = rotate(a, 5) + mixed + e + words[i];
        e = d;
        d = c;
        c = rotate(b, 30);
        b = a;
        a = next;
    }
    const uint32_t sums[] = {a, b, c, d, e};
    for (size_t i = 0; i < 5; i++)
        hash[i] += sums[i];
}

/* The SHA-1 of the key and the suffix, in base64. It shows only that the server knows the
 * protocol, and protects nothing. */
static void answer_key(const char *key, char *answer)
{
    uint8_t padded[2 * BLOCK_BYTES] = {0}, digest[DIGEST_BYTES];
    int bits = 8 * (snprintf((char *)padded, sizeof padded, "%.24s" KEY_SUFFIX "\x80", key) - 1);
    padded[sizeof padded - 2] = (uint8_t)(bits >> 8);
    padded[sizeof padded - 1] = (uint8_t)bits;
    uint32_t hash[] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
    sha1_add_block(hash, padded);
    sha1_add_block(hash, padded + BLOCK_BYTES);
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        digest[i] = (uint8_t)(hash[i / 4] >> (24 - 8 * (i % 4)));
    char quoted[2 * DIGEST_BYTES];
    size_t length = (size_t)(json_put_base64(quoted, digest, sizeof digest) - quoted) - 2;
    memcpy(answer, quoted + 1, length);
    answer[length] = '\0';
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

    char answer[2 * DIGEST_BYTES];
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
