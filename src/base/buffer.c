#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_clear(struct buffer *buffer)
{
    buffer->size = 0;
    buffer->has_failed = false;
}

char *buffer_reserve(struct buffer *buffer, size_t bytes)
{
    if (buffer->has_failed)
        return NULL;

    struct error unused;
    char *data =
        memory_grow(buffer->data, &buffer->capacity, buffer->size + bytes + 1, 1, "text", &unused);
    buffer->has_failed = !data;
    if (!data)
        return NULL;
    buffer->data = data;
    return data + buffer->size;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t count)
{
    char *end = buffer_reserve(buffer, count);
    if (!end)
        return;
    memcpy(end, bytes, count);
    end[count] = '\0';
    buffer->size += count;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t count = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    char *end = buffer_reserve(buffer, count);
    if (!end)
        return;
    va_start(arguments, format);
    vsnprintf(end, count + 1, format, arguments);
    va_end(arguments);
    buffer->size += count;
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->size > 0 ? buffer->data : "";
}

static ssize_t append(void *buffer, const char *bytes, size_t count)
{
    buffer_append(buffer, bytes, count);
    return (ssize_t)count;
}

void buffer_print_with(struct buffer *buffer, void (*print)(const void *subject, FILE *out),
                       const void *subject)
{
    FILE *stream = fopencookie(buffer, "w", (cookie_io_functions_t){.write = append});
    if (stream)
        print(subject, stream);
    if (!stream || fclose(stream) != 0)
        buffer->has_failed = true;
}
