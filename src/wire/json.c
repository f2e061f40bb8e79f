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

/* The eight digits of a value below 10^8, the first in the lowest byte. Each step splits all the
 * fields of the word in two at once, dividing by a multiplication that is exact in their range. */
static inline uint64_t eight_digits(uint64_t value)
{
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
    return tens | (twos - tens * 10) << 8 | 0x3030303030303030;
}

static inline char *put_few_digits(char *out, uint64_t value, unsigned count)
{
    uint64_t digits = eight_digits(value) >> (64 - 8 * count);
    memcpy(out, &digits, sizeof digits);
    return out + count;
}

/* A value of up to `count` digits, with leading zeros. A loop over them would be mispredicted. */
static inline char *put_digits(char *out, uint64_t value, unsigned count)
{
    if (count > 16) {
        out = put_few_digits(out, value / powers_of_ten[16], count - 16);
        value %= powers_of_ten[16];
        count = 16;
    }
    if (count <= 8)
        return put_few_digits(out, value, count);
    return put_few_digits(put_few_digits(out, value / powers_of_ten[8], count - 8),
                          value % powers_of_ten[8], 8);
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

    *out = '-';
    out += value < 0;
    out = put_digits(out, whole, count_digits(whole));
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
