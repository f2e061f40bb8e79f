/* What the fuzz targets share. Each fuzz_NAME.c is one program. run.py starts it in an empty
 * temporary folder, and it opens only files that it has put there, and no socket. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "base/common.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *out, size_t room, unsigned seed);

/* A broken promise is a finding, just as a crash is. */
#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: ERROR: %s\n", __FILE__, __LINE__, #condition);                 \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

static inline void fuzz_write_file(const char *name, const void *bytes, size_t count)
{
    FILE *file = fopen(name, "we");
    REQUIRE(file && fwrite(bytes, 1, count, file) == count && fclose(file) == 0);
}
