#include "client/lib/scan.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DEPTH = 64, KEY_BYTES = 64, NUMBER_BYTES = 128, EXACT_DIGITS = 15 };

struct number {
    const char *start;
    uint64_t digits; /* All of them, without the point. It wraps past 19. */
    size_t digit_count, decimals;
    bool is_negative, has_exponent;
};

struct scan scan_start(const char *text, size_t size)
{
    return (struct scan){text, text + size};
}

static bool fail(struct scan *scan)
{
    scan->has_failed = true;
    scan->at = scan->end;
    return false;
}

/* The next character that is not white space, or NUL at the end. */
static inline char peek(struct scan *scan)
{
    for (; scan->at < scan->end; scan->at++) {
        char next = *scan->at;
        if (next > ' ' || (next != ' ' && next != '\n' && next != '\r' && next != '\t'))
            return next;
    }
    return '\0';
}

static inline bool take_adjacent(struct scan *scan, char character)
{
    bool is_there = scan->at < scan->end && *scan->at == character;
    scan->at += is_there;
    return is_there;
}

static inline bool take(struct scan *scan, char character)
{
    return peek(scan) == character && take_adjacent(scan, character);
}

static bool take_word(struct scan *scan, const char *word)
{
    size_t length = strlen(word);
    if (peek(scan) != word[0] || (size_t)(scan->end - scan->at) < length ||
        memcmp(scan->at, word, length) != 0)
        return false;
    scan->at += length;
    return true;
}

bool scan_null(struct scan *scan)
{
    return take_word(scan, "null");
}

bool scan_enter(struct scan *scan, char bracket)
{
    scan->is_first = true;
    return take(scan, bracket) || fail(scan);
}

static bool has_more(struct scan *scan, char closing)
{
    bool is_first = scan->is_first;
    scan->is_first = false;
    if (scan->has_failed || take(scan, closing))
        return false;
    return is_first || take(scan, ',') || fail(scan);
}

bool scan_item(struct scan *scan)
{
    return has_more(scan, ']');
}

bool scan_member(struct scan *scan, char *key, size_t key_size)
{
    if (!has_more(scan, '}'))
        return false;
    scan_string(scan, key, key_size);
    return take(scan, ':') || fail(scan);
}

static size_t take_digits(struct scan *scan, uint64_t *value)
{
    const char *start = scan->at, *at = start;
    uint64_t sum = *value;
    for (; at < scan->end && *at >= '0' && *at <= '9'; at++)
        sum = sum * 10 + (uint64_t)(*at - '0');
    *value = sum;
    scan->at = at;
    return (size_t)(at - start);
}

static bool take_number(struct scan *scan, struct number *number)
{
    peek(scan);
    *number = (struct number){scan->at};
    number->is_negative = take_adjacent(scan, '-');
    size_t whole = take_digits(scan, &number->digits);
    if (whole == 0 || (whole > 1 && number->start[number->is_negative] == '0'))
        return fail(scan);
    if (take_adjacent(scan, '.') && (number->decimals = take_digits(scan, &number->digits)) == 0)
        return fail(scan);
    number->digit_count = whole + number->decimals;

    number->has_exponent = take_adjacent(scan, 'e') || take_adjacent(scan, 'E');
    if (!number->has_exponent)
        return true;
    uint64_t exponent = 0;
    if (!take_adjacent(scan, '-'))
        take_adjacent(scan, '+');
    return take_digits(scan, &exponent) > 0 || fail(scan);
}

bool scan_integer(struct scan *scan, int64_t *value)
{
    struct number number;
    if (!take_number(scan, &number) || number.decimals > 0 || number.has_exponent ||
        number.digit_count > 19 || number.digits > INT64_MAX)
        return fail(scan);
    *value = number.is_negative ? -(int64_t)number.digits : (int64_t)number.digits;
    return true;
}

/* The program's own locale may write a comma for the point. */
static bool convert_slowly(const char *start, size_t length, double *value)
{
    char text[NUMBER_BYTES];
    locale_t plain = length < sizeof text ? newlocale(LC_ALL_MASK, "C", (locale_t)0) : NULL;
    if (!plain)
        return false;
    *(char *)mempcpy(text, start, length) = '\0';
    *value = strtod_l(text, NULL, plain);
    freelocale(plain);
    return true;
}

bool scan_real(struct scan *scan, double *value)
{
    static const double powers[EXACT_DIGITS] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                                1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
    struct number number;
    if (!take_number(scan, &number))
        return false;
    if (number.has_exponent || number.digit_count > EXACT_DIGITS)
        return convert_slowly(number.start, (size_t)(scan->at - number.start), value) || fail(scan);

    /* Both are exact, so their quotient is rounded as strtod would round. */
    double magnitude = (double)number.digits / powers[number.decimals];
    *value = number.is_negative ? -magnitude : magnitude;
    return true;
}

static uint32_t take_hexadecimal(struct scan *scan)
{
    char digits[5] = "";
    if (scan->end - scan->at >= 4)
        memcpy(digits, scan->at, 4);
    if (strspn(digits, "0123456789abcdefABCDEF") != 4)
        return fail(scan);
    scan->at += 4;
    return (uint32_t)strtoul(digits, NULL, 16);
}

/* What follows a backslash. Half of a surrogate pair is U+FFFD. */
static uint32_t take_escape(struct scan *scan)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    for (size_t i = 0; letters[i]; i++) {
        if (take_adjacent(scan, letters[i]))
            return (uint32_t)meanings[i];
    }
    uint32_t high = take_adjacent(scan, 'u') ? take_hexadecimal(scan) : fail(scan);
    if (high < 0xd800 || high > 0xdfff)
        return high;

    struct scan ahead = *scan;
    uint32_t low =
        take_adjacent(&ahead, '\\') && take_adjacent(&ahead, 'u') ? take_hexadecimal(&ahead) : 0;
    if (high > 0xdbff || low < 0xdc00 || low > 0xdfff)
        return 0xfffd;
    *scan = ahead;
    return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}

static size_t encode_utf8(uint32_t character, char bytes[4])
{
    static const uint8_t marks[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t length = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, character >>= 6)
        bytes[i] = (char)(0x80 | (character & 0x3f));
    bytes[0] = (char)(marks[length] | character);
    return length;
}

/* The next stretch of a string: plain text, or one escape decoded into `escaped`. Returns its
 * length, which is 0 at the closing quote or a fault. */
static inline size_t take_stretch(struct scan *scan, char escaped[4], const char **stretch)
{
    const char *at = *stretch = scan->at;
    while (at < scan->end && (uint8_t)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    scan->at = at;
    if (at > *stretch)
        return (size_t)(at - *stretch);
    if (take_adjacent(scan, '"'))
        return 0;
    *stretch = escaped;
    size_t length =
        encode_utf8(take_adjacent(scan, '\\') ? take_escape(scan) : fail(scan), escaped);
    return scan->has_failed ? 0 : length;
}

bool scan_string(struct scan *scan, char *text, size_t size)
{
    char escaped[4];
    const char *stretch;
    size_t used = 0;
    bool fits = (take(scan, '"') || fail(scan)) && size > 0;
    for (size_t length; (length = take_stretch(scan, escaped, &stretch)) > 0; used += length) {
        fits = fits && length < size - used && stretch[0] != '\0';
        if (fits)
            memcpy(text + used, stretch, length);
    }
    fits = fits && !scan->has_failed;
    if (size > 0)
        text[fits ? used : 0] = '\0';
    return fits;
}

static int base64_value(char letter)
{
    return letter >= 'A' && letter <= 'Z'   ? letter - 'A'
           : letter >= 'a' && letter <= 'z' ? letter - 'a' + 26
           : letter >= '0' && letter <= '9' ? letter - '0' + 52
           : letter == '+'                  ? 62
           : letter == '/'                  ? 63
                                            : -1;
}

bool scan_base64(struct scan *scan, uint8_t *bytes, size_t size)
{
    char escaped[4];
    const char *stretch;
    uint32_t bits = 0, bit_count = 0;
    size_t used = 0;
    if (!take(scan, '"'))
        return fail(scan);
    for (size_t length; (length = take_stretch(scan, escaped, &stretch)) > 0;) {
        for (size_t i = 0; i < length && stretch[i] != '='; i++) {
            int value = base64_value(stretch[i]);
            if (value < 0)
                return fail(scan);
            bits = bits << 6 | (uint32_t)value;
            bit_count += 6;
            if (bit_count >= 8 && used < size)
                bytes[used++] = (uint8_t)(bits >> (bit_count - 8));
            bit_count %= 8;
        }
    }
    return !scan->has_failed;
}

static void skip_value(struct scan *scan, unsigned depth)
{
    struct number number;
    char next = peek(scan);
    if (next == '"') {
        scan_string(scan, NULL, 0);
    } else if ((next == '{' || next == '[') && depth < MOST_DEPTH) {
        scan_enter(scan, next);
        while (next == '{' ? scan_member(scan, NULL, 0) : scan_item(scan))
            skip_value(scan, depth + 1);
    } else if (!scan_null(scan) && !take_word(scan, "true") && !take_word(scan, "false")) {
        take_number(scan, &number);
    }
}

bool scan_skip(struct scan *scan)
{
    skip_value(scan, 0);
    return !scan->has_failed;
}

bool scan_is_valid(struct scan scan)
{
    return scan_skip(&scan) && peek(&scan) == '\0' && scan.at == scan.end;
}

static bool find_member(struct scan *scan, const char *name, size_t length)
{
    char key[KEY_BYTES];
    scan_enter(scan, '{');
    for (; scan_member(scan, key, sizeof key); scan_skip(scan)) {
        if (length > 0 && strncmp(key, name, length) == 0 && key[length] == '\0')
            return peek(scan) != '\0';
    }
    return fail(scan);
}

struct scan scan_find(struct scan scan, const char *path)
{
    for (size_t length;; path += length + 1) {
        length = strcspn(path, ".");
        if (!find_member(&scan, path, length) || path[length] == '\0')
            return scan;
    }
}

bool scan_integer_at(struct scan scan, const char *path, int64_t low, int64_t high, int64_t *value)
{
    int64_t found;
    scan = scan_find(scan, path);
    if (!scan_integer(&scan, &found) || found < low || found > high)
        return false;
    *value = found;
    return true;
}

bool scan_string_at(struct scan scan, const char *path, char *text, size_t size)
{
    scan = scan_find(scan, path);
    return scan_string(&scan, text, size);
}
