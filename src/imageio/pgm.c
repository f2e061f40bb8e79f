/* A PGM's header is "P5", or "P2" for a plain one, then the width, the height and the largest
 * value. White space and comments separate them, and one white-space character precedes the pixels.
 */
#include "imageio/pgm.h"

#include <ctype.h>
#include <string.h>

struct cursor {
    const uint8_t *at, *end;
};

static void skip_comment(struct cursor *cursor)
{
    if (cursor->at == cursor->end || *cursor->at != '#')
        return;
    while (cursor->at < cursor->end && *cursor->at != '\n' && *cursor->at != '\r')
        cursor->at++;
}

/* Stops on the white-space character that ends the number. */
static enum parse_result read_number(struct cursor *cursor, const char *name, unsigned long *value,
                                     struct error *err)
{
    for (skip_comment(cursor); cursor->at < cursor->end && isspace(*cursor->at);) {
        cursor->at++;
        skip_comment(cursor);
    }

    const uint8_t *start = cursor->at;
    for (*value = 0; cursor->at < cursor->end && isdigit(*cursor->at) && *value <= UINT32_MAX;)
        *value = *value * 10 + (unsigned long)(*cursor->at++ - '0');
    bool has_digits = cursor->at > start;
    skip_comment(cursor);

    if (cursor->at == cursor->end)
        return PARSE_NEEDS_MORE;
    if (has_digits && isspace(*cursor->at))
        return PARSE_DONE;
    error_set_config(err, "the PGM header has no valid %s", name);
    return PARSE_FAILED;
}

/* The length of the magic number with which `bytes` start, or will once there are more; or 0. */
static size_t magic_length(const uint8_t *bytes, size_t count)
{
    static const char *const magics[] = {"P5", "P2", PGM_MARKED_MAGIC};
    for (size_t i = 0; i < COUNT_OF(magics); i++) {
        if (memcmp(bytes, magics[i], MIN(count, strlen(magics[i]))) == 0)
            return strlen(magics[i]);
    }
    return 0;
}

enum parse_result pgm_parse_header(const uint8_t *bytes, size_t count, struct image_header *header,
                                   size_t *used, struct error *err)
{
    static const char *const names[] = {"width", "height", "largest value"};
    size_t magic = magic_length(bytes, count);
    if (magic == 0) {
        error_set_config(err, "something other than a PGM header follows the pixels; the size in "
                              "the header may be wrong, or the file was saved as text");
        return PARSE_FAILED;
    }

    struct cursor cursor = {bytes + MIN(count, magic), bytes + count};
    unsigned long numbers[3];
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        enum parse_result result = read_number(&cursor, names[i], &numbers[i], err);
        if (result != PARSE_DONE)
            return result;
    }

    /* A header written with CRLF throughout ends in two characters. Otherwise a line feed after
     * a carriage return is the first pixel. */
    if (*cursor.at == '\r' && memmem(bytes, (size_t)(cursor.at - bytes), "\r\n", 2)) {
        if (cursor.at + 1 == cursor.end)
            return PARSE_NEEDS_MORE;
        cursor.at += cursor.at[1] == '\n';
    }

    if (numbers[2] < 1 || numbers[2] > UINT16_MAX) {
        error_set_config(err, "the PGM header's largest value is %lu, outside 1..65535",
                         numbers[2]);
        return PARSE_FAILED;
    }
    bool is_wide = numbers[2] > UINT8_MAX;
    *header = (struct image_header){.max_value = (uint32_t)numbers[2],
                                    .format = format_named(is_wide ? "Y16" : "GREY"),
                                    .storage = format_named(is_wide ? "Y16_BE" : "GREY"),
                                    .is_text = bytes[magic - 1] == '2'};
    *used = (size_t)(cursor.at + 1 - bytes);
    return image_set_size(header, numbers[0], numbers[1], err) ? PARSE_DONE : PARSE_FAILED;
}

size_t pgm_text_skip(struct pgm_text *text, const uint8_t *bytes, size_t count)
{
    size_t at = 0;
    for (; at < count && (text->is_in_comment || bytes[at] == '#' || isspace(bytes[at])); at++)
        text->is_in_comment =
            bytes[at] == '#' || (text->is_in_comment && bytes[at] != '\n' && bytes[at] != '\r');
    return at;
}

static enum parse_result refuse_pixel(const struct pgm_text *text, struct error *err)
{
    const struct image_header *header = text->header;
    error_set_config(
        err, "the pixel at %zu, %zu is not a whole number from 0 to %u, the header's largest value",
        text->count % header->width, text->count / header->width, header->max_value);
    return PARSE_FAILED;
}

/* Stores the number. Returns true if it was the last pixel. */
static bool end_number(struct pgm_text *text)
{
    text->values[text->count++] = (uint16_t)text->number;
    text->number = 0;
    text->has_digits = false;
    return text->count == (size_t)text->header->width * text->header->height;
}

enum parse_result pgm_text_read(struct pgm_text *text, const uint8_t *bytes, size_t count,
                                size_t *used, struct error *err)
{
    *used = 0;
    if (count == 0)
        return text->has_digits && end_number(text) ? PARSE_DONE : PARSE_NEEDS_MORE;

    while (*used < count) {
        uint8_t byte = bytes[*used];
        if (text->is_in_comment || byte == '#' || isspace(byte)) {
            if (text->has_digits && end_number(text))
                return PARSE_DONE;
            *used += pgm_text_skip(text, bytes + *used, count - *used);
            continue;
        }
        if (!isdigit(byte))
            return refuse_pixel(text, err);
        text->number = text->number * 10 + (uint32_t)(byte - '0');
        if (text->number > text->header->max_value)
            return refuse_pixel(text, err);
        text->has_digits = true;
        ++*used;
    }
    return PARSE_NEEDS_MORE;
}
