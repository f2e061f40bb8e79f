#include "base/buffer_stream.h"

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
