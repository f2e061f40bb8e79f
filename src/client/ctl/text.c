#include "client/ctl/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <wchar.h>

#include "base/file.h"
#include "base/utf8.h"

/* The C0 and C1 controls, and the marks that break a line or turn its direction. */
static bool is_control(uint32_t character)
{
    return character < ' ' || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

size_t text_append_cut(struct buffer *out, const char *text, size_t most_columns)
{
    size_t columns = 0;
    for (size_t length; *text; text += MAX(length, 1)) {
        uint32_t character;
        length = utf8_decode(text, &character);
        bool is_shown = length > 0 && !is_control(character);
        int width = is_shown && length > 1 ? wcwidth((wchar_t)character) : 1;
        width = width < 0 ? 1 : width;
        if ((size_t)width > most_columns - columns)
            break;
        columns += (size_t)width;
        if (out)
            buffer_append(out, is_shown ? text : "?", is_shown ? length : 1);
    }
    return columns;
}

PRINTF_LIKE(2, 0)
static void append_line(struct buffer *out, const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0) {
        out->has_failed = true;
        return;
    }
    text_append_cut(out, text, SIZE_MAX);
    buffer_append(out, "\n", 1);
    free(text);
}

void text_append_line(struct buffer *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append_line(out, format, arguments);
    va_end(arguments);
}

void text_warn(const char *format, ...)
{
    struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    append_line(&line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s: %s", program_invocation_short_name, buffer_text(&line));
    buffer_free(&line);
}

/* In valid JSON, a C0 control is white space, and any other stands in a string. */
void text_append_json(struct buffer *out, const char *json)
{
    for (size_t length; *json; json += MAX(length, 1)) {
        uint32_t character;
        length = utf8_decode(json, &character);
        if (length > 0 && !is_control(character))
            buffer_append(out, json, length);
        else if (length == 0 || character >= ' ')
            buffer_printf(out, "\\u%04x", length > 0 ? character : 0xfffd);
    }
    buffer_append(out, "\n", 1);
}

void text_append_built_json(struct buffer *out, struct buffer *json)
{
    if (json->has_failed)
        out->has_failed = true;
    else
        text_append_json(out, buffer_text(json));
    buffer_free(json);
}

bool text_flush(struct buffer *out, struct error *err)
{
    size_t written;
    int failure = out->has_failed
                      ? ENOMEM
                      : io_write_all(STDOUT_FILENO, &(struct iovec){out->data, out->size},
                                     out->size > 0, &written);
    buffer_clear(out);
    return !failure || error_set_errno(err, failure, "cannot write to standard output");
}
