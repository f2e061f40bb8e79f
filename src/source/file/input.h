/* Buffered reading from a file or a pipe, through a waiter. The descriptor's flags are left
 * alone, since standard input is shared with other processes.
 *
 * Each call gives SOURCE_OK, SOURCE_END (the data ran out, or `was_stopped`) or SOURCE_FAILED. */
#pragma once

#include <sys/types.h>

#include "source/source.h"

enum { INPUT_BUFFER_BYTES = 64 * 1024 };

struct input {
    int fd;
    struct waiter *waiter; /* May be NULL for a regular file. */
    bool is_regular, was_stopped;
    off_t start;     /* Where a regular file's data began. */
    size_t at, size; /* The bytes from `at` up to `size` are read but not consumed. */
    size_t capacity;
    uint8_t *buffer;
};

/* `-` is standard input. Close it whatever the result. */
MUST_USE bool input_open(struct input *input, const char *path, struct waiter *waiter,
                         struct error *err);
void input_close(struct input *input);

/* Reads until the buffer has `count` unconsumed bytes. It allocates only if `count` is above both
 * INPUT_BUFFER_BYTES and every earlier `count`. */
MUST_USE enum source_result input_peek(struct input *input, size_t count, struct error *err);

/* Consumes `count` bytes into `out`, or skips them if `out` is NULL. */
MUST_USE enum source_result input_read(struct input *input, uint8_t *out, size_t count,
                                       struct error *err);

/* For regular files only. */
MUST_USE bool input_rewind(struct input *input, struct error *err);
uint64_t input_position(const struct input *input);
uint64_t input_bytes_left(const struct input *input);
bool input_has_shrunk(const struct input *input); /* To less than has been read. */
