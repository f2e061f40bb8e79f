#include "client/epics/names.h"

#include <stdio.h>
#include <string.h>

#include "base/utf8.h"

#define KEPT "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-:"
#define OTHERS_IN_PREFIX "+[]{}<>;"

bool name_check_prefix(const char *prefix, struct error *err)
{
    size_t length = strspn(prefix, KEPT OTHERS_IN_PREFIX);
    if (prefix[length] || length > NAME_MOST_PREFIX_BYTES || strchr("-+[{", prefix[0]))
        return error_set_usage(err,
                               "--prefix takes 1 to %d of the characters A-Z a-z 0-9 _-:%s, and "
                               "cannot start with one of -+[{; '%s' will not do",
                               NAME_MOST_PREFIX_BYTES, OTHERS_IN_PREFIX, prefix);
    return true;
}

static uint32_t fnv1a(const char *text)
{
    uint32_t hash = 2166136261U;
    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * 16777619U;
    return hash;
}

struct pv_name name_map(const char *prefix, const char *name)
{
    char whole[NAME_MOST_BYTES + sizeof "u10FFFF"];
    int length = sprintf(whole, "%s", prefix);
    for (const char *at = name; *at && length <= NAME_MOST_BYTES;) {
        uint32_t character = 0;
        size_t bytes = utf8_decode(at, &character);
        length += bytes > 1 ? sprintf(whole + length, "u%04X", character)
                            : sprintf(whole + length, "%c", strchr(KEPT, *at) ? *at : '_');
        at += MAX(bytes, 1);
    }
    struct pv_name mapped;
    if (length <= NAME_MOST_BYTES)
        snprintf(mapped.text, sizeof mapped.text, "%s", whole);
    else
        snprintf(mapped.text, sizeof mapped.text, "%.*s_%08X", NAME_MOST_BYTES - 9, whole,
                 fnv1a(name));
    return mapped;
}
