#include "config/text_file.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <string.h>

#include "base/utf8.h"

/* Without a byte-order mark, UTF-16 shows by the zero half of its first, ASCII, character. */
static const char *utf16_flavour(const struct buffer *text)
{
    if (text->size < 2)
        return NULL;
    uint8_t first = (uint8_t)text->data[0], second = (uint8_t)text->data[1];
    if ((first == 0xff && second == 0xfe) || (first != 0 && second == 0))
        return "UTF-16LE";
    if ((first == 0xfe && second == 0xff) || (first == 0 && second != 0))
        return "UTF-16BE";
    return NULL;
}

/* Returns 0, EILSEQ if it is no such text, or ENOMEM, which iconv_open does not tell apart from a
 * missing converter. */
static int convert_to_utf8(struct buffer *text, const char *flavour)
{
    iconv_t converter = iconv_open("UTF-8", flavour);
    if ((intptr_t)converter == -1)
        return ENOMEM;

    struct buffer converted = {0};
    char *in = text->data;
    size_t in_left = text->size, out_left = text->size * 2;
    char *out = buffer_reserve(&converted, out_left);
    bool is_done = out && iconv(converter, &in, &in_left, &out, &out_left) != (size_t)-1;
    iconv_close(converter);

    if (is_done) {
        converted.size = (size_t)(out - converted.data);
        *out = '\0';
    }
    buffer_free(text);
    *text = converted;
    return is_done ? 0 : converted.has_failed ? ENOMEM : EILSEQ;
}

bool text_file_load(const char *path, size_t max_bytes, struct buffer *text, struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set_config_errno(err, errno, "%s: cannot open the file", path);

    char chunk[16 * KIB];
    size_t count;
    do {
        count = fread(chunk, 1, sizeof chunk, file);
        buffer_append(text, chunk, count);
    } while (count == sizeof chunk && text->size <= max_bytes && !text->has_failed);
    int failure = ferror(file) ? errno : text->has_failed ? ENOMEM : 0;
    fclose(file);
    if (failure)
        return error_set_config_errno(err, failure, "%s: cannot read the file", path);
    if (text->size > max_bytes)
        return true;

    const char *flavour = utf16_flavour(text);
    failure = flavour ? convert_to_utf8(text, flavour) : 0;
    if (failure == ENOMEM)
        return error_set(
            err, "%s: memory or the C library's converter for UTF-16 is lacking; save it as UTF-8",
            path);
    if (failure || strlen(buffer_text(text)) != text->size)
        return error_set_config(err, "%s:1: this is not a text file; save it as plain UTF-8", path);
    return true;
}

void text_file_blame_encoding(struct slice text, struct error *err)
{
    uint32_t character;
    for (size_t at = 0, length; at < text.length; at += length) {
        if (!(length = utf8_decode(text.start + at, &character))) {
            error_prepend(err, "this is not UTF-8, so save the file as UTF-8");
            return;
        }
    }
}
