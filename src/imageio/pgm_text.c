#include "imageio/pgm_text.h"

#include <ctype.h>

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

/* True after the last. */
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
