/* A PGM's header: "P5", or for a plain one "P2", then the width, the height and the largest value,
 * with white space and comments between them, and one white-space character before the pixels. */
#include <ctype.h>
#include <string.h>

#include "imageio/image_header.h"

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
