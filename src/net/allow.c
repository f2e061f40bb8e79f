#include "net/allow.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/words.h"

/* An IPv4 address is stored in its IPv4-mapped form, in ::ffff:0:0/96. */
struct range {
    uint8_t bytes[16];
    size_t bits;
};

static const struct range all_of_ipv4 = {{[10] = 0xff, 0xff}, 96};

static bool read_range(struct slice item, struct range *range)
{
    char text[INET6_ADDRSTRLEN + 8];
    if (item.length >= sizeof text)
        return false;
    snprintf(text, sizeof text, "%.*s", (int)item.length, item.start);
    char *slash = strchr(text, '/');
    if (slash)
        *slash = '\0';

    *range = all_of_ipv4;
    size_t skipped = inet_pton(AF_INET, text, range->bytes + 12) == 1 ? all_of_ipv4.bits : 0;
    if (skipped == 0 && inet_pton(AF_INET6, text, range->bytes) != 1)
        return false;
    range->bits = 128;
    if (!slash)
        return true;
    char *end;
    size_t length = strtoul(slash + 1, &end, 10);
    range->bits = skipped + length;
    return isdigit((unsigned char)slash[1]) && *end == '\0' && length <= 128 - skipped;
}

bool allow_parse(const struct config_key *key, const char *text, void *field, struct error *err)
{
    (void)key;
    const char *rest = text;
    *(const char **)field = slice_is(slice_of(text), "any") ? NULL : text;
    if (!*(const char **)field)
        return true;
    struct slice item = list_next(&rest);
    do {
        struct range range;
        if (!read_range(item, &range))
            return error_set_config(
                err,
                "'%.*s' is not an address or a range, such as 10.0.0.7, 192.168.1.0/24 or fd00::/8",
                SHOW_SLICE(item));
    } while ((item = list_next(&rest)).length > 0);
    return true;
}

static bool holds(const struct range *range, const uint8_t bytes[16])
{
    for (size_t bit = 0; bit < range->bits; bit++) {
        if ((range->bytes[bit / 8] ^ bytes[bit / 8]) & 0x80 >> bit % 8)
            return false;
    }
    return true;
}

bool allow_admits(const char *ranges, const struct sockaddr *peer)
{
    struct range own = all_of_ipv4, range;
    if (!ranges)
        return true;
    if (peer->sa_family == AF_INET)
        memcpy(own.bytes + 12, &((const struct sockaddr_in *)peer)->sin_addr, 4);
    else if (peer->sa_family == AF_INET6)
        memcpy(own.bytes, &((const struct sockaddr_in6 *)peer)->sin6_addr, 16);
    else
        return false;

    /* An IPv6 range such as ::/0 does not admit IPv4 peers. */
    bool is_ipv4 = holds(&all_of_ipv4, own.bytes);
    for (struct slice item; (item = list_next(&ranges)).length > 0;) {
        if (read_range(item, &range) && holds(&range, own.bytes) &&
            (!is_ipv4 || range.bits >= all_of_ipv4.bits))
            return true;
    }
    return false;
}
