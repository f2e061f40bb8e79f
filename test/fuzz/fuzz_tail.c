/* The end of a file of results. The input is what the file held: it is repaired as at a start, and
 * a run is appended. Whatever lies before that run, no later start may cut into its whole records.
 */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "output/file/tail.h"
#include "test/fuzz/fuzz.h"
#include "test/support/results_file.h"

enum { HEAD_BYTES = 4096 }; /* A file is ours if a run starts within these. */

static struct tail tail_of(const void *bytes, size_t size)
{
    int fd = memfd_create("results", 0);
    struct tail tail;
    REQUIRE(write(fd, bytes, size) == (ssize_t)size && tail_examine(fd, (off_t)size, &tail) == 0);
    REQUIRE(tail.torn_bytes <= size && !(tail.torn_bytes > 0 && tail.lacks_line_feed));
    close(fd);
    return tail;
}

static void append_and_cut(const uint8_t *data, size_t size, bool lacks_line_feed,
                           enum encoding encoding)
{
    struct buffer file = {0};
    buffer_append(&file, data, size);
    if (size > 0 && data[size - 1] != '\n' && (lacks_line_feed || encoding != ENCODING_BINARY))
        buffer_append(&file, "\n", 1);
    results_file_add(&file, encoding, MESSAGE_HELLO, SMALL_RECORD_BYTES, NULL);
    results_file_add(&file, encoding, MESSAGE_FRAME, SMALL_RECORD_BYTES, NULL);
    size_t whole = file.size;
    REQUIRE(tail_of(file.data, whole).torn_bytes == 0);

    results_file_add(&file, encoding, MESSAGE_FRAME, SMALL_RECORD_BYTES, NULL);
    size_t part = size % (file.size - whole), torn = tail_of(file.data, whole + part).torn_bytes;
    REQUIRE(torn <= part);
    /* A damaged binary record may claim bytes of this run, which are then left alone. */
    if (file.size <= HEAD_BYTES && !memmem(file.data, size, "ROIC", 4))
        REQUIRE(torn == part || results_file_is_open(&file, whole, whole + part, encoding));
    buffer_free(&file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct tail tail = tail_of(data, size);
    for (enum encoding encoding = 0; encoding <= ENCODING_CSV; encoding++)
        append_and_cut(data, size - tail.torn_bytes, tail.lacks_line_feed, encoding);
    return 0;
}
