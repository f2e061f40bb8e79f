#include "wire/json.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/utf8.h"

enum { SIGNIFICANT_DIGITS = 12, MOST_DECIMALS = 17 };

static const uint64_t powers_of_ten[] = {
    1,
    10,
    100,
    1000,
    10000,
    100000,
    1000000,
    10000000,
    100000000,
    1000000000,
    10000000000,
    100000000000,
    1000000000000,
    10000000000000,
    100000000000000,
    1000000000000000,
    10000000000000000,
    100000000000000000,
    1000000000000000000,
    10000000000000000000U,
};

static unsigned count_digits(uint64_t value)
{
    /* 1233 / 4096 is log10(2), so this is the count or one less. */
    unsigned estimate = (unsigned)(64 - __builtin_clzll(value | 1)) * 1233 >> 12;
    return estimate + ((value | 1) >= powers_of_ten[estimate]);
}

/* The last `count` digits of `value`, with leading zeros. */
static char *put_digits(char *out, uint64_t value, unsigned count)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    unsigned left = count;
    for (; left >= 2; left -= 2, value /= 100)
        memcpy(out + left - 2, pairs + value % 100 * 2, 2);
    if (left > 0)
        out[0] = (char)('0' + value % 10);
    return out + count;
}

char *json_put_unsigned(char *out, uint64_t value)
{
    return put_digits(out, value, count_digits(value));
}

char *json_put_signed(char *out, int64_t value)
{
    if (value < 0)
        *out++ = '-';
    return json_put_unsigned(out, value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

static unsigned decimals_for(double magnitude, uint64_t whole)
{
    if (whole > 0)
        return SIGNIFICANT_DIGITS - MIN(count_digits(whole), SIGNIFICANT_DIGITS - 1);
    unsigned decimals = SIGNIFICANT_DIGITS;
    while (decimals < MOST_DECIMALS &&
           magnitude * (double)powers_of_ten[decimals - SIGNIFICANT_DIGITS + 1] < 1)
        decimals++;
    return decimals;
}

char *json_put_real(char *out, double value)
{
    if (!isfinite(value))
        return mempcpy(out, "null", 4);

    double magnitude = fabs(value);
    if (magnitude >= 1e15 || (magnitude < 1e-5 && magnitude != 0)) {
        char text[32];
        int length = snprintf(text, sizeof text, "%.*e", SIGNIFICANT_DIGITS - 1, value);
        return mempcpy(out, text, (size_t)length);
    }

    uint64_t whole = (uint64_t)(int64_t)magnitude;
    unsigned decimals = decimals_for(magnitude, whole);
    double scaled = (magnitude - (double)whole) * (double)powers_of_ten[decimals];
    uint64_t fraction = (uint64_t)(int64_t)(scaled + 0.5);
    if (fraction == powers_of_ten[decimals]) {
        whole++;
        fraction = 0;
    }

    if (value < 0)
        *out++ = '-';
    out = json_put_unsigned(out, whole);
    *out++ = '.';
    out = put_digits(out, fraction, fraction == 0 ? 1 : decimals);
    while (out[-1] == '0' && out[-2] != '.')
        out--;
    return out;
}

size_t json_base64_bytes(size_t count)
{
    return (count + 2) / 3 * 4 + 2;
}

char *json_put_base64(char *out, const uint8_t *bytes, size_t count)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    *out++ = '"';
    for (size_t i = 0; i < count; i += 3, out += 4) {
        uint32_t group = (uint32_t)bytes[i] << 16 |
                         (i + 1 < count ? (uint32_t)bytes[i + 1] << 8 : 0) |
                         (i + 2 < count ? bytes[i + 2] : 0U);
        out[0] = alphabet[group >> 18];
        out[1] = alphabet[group >> 12 & 63];
        out[2] = alphabet[group >> 6 & 63];
        out[3] = alphabet[group & 63];
    }
    size_t padding = (3 - count % 3) % 3;
    memset(out - padding, '=', padding);
    *out++ = '"';
    return out;
}

void json_append_string(struct buffer *out, const char *text)
{
    if (!text) {
        buffer_printf(out, "null");
        return;
    }

    buffer_append(out, "\"", 1);
    while (*text) {
        uint32_t character;
        size_t length = utf8_decode(text, &character);
        if (length == 0)
            buffer_printf(out, "\\ufffd");
        else if (character == '"' || character == '\\')
            buffer_printf(out, "\\%c", *text);
        else if (character < ' ')
            buffer_printf(out, "\\u%04x", character);
        else
            buffer_append(out, text, length);
        text += MAX(length, 1);
    }
    buffer_append(out, "\"", 1);
}
