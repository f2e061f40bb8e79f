/* A client without a link, whose decoder the tests feed by hand. Start with all zeros. */
#pragma once

#include "client/lib/client.h"
#include "test/unit/unit.h"

struct rig {
    struct roicast client;
    /* A word for each message: hello, frame:SEQ, gap:SEQ+COUNT:CAUSE, damaged, and so on. */
    struct buffer story;
};

void rig_free(struct rig *rig);

/* Bytes of a stream, or one datagram. Everything that they give is read through roicast.h. */
void rig_feed(struct rig *rig, const void *bytes, size_t size);

/* The same for a line of JSON, in which ' stands for ". */
PRINTF_LIKE(2, 3) void rig_say(struct rig *rig, const char *format, ...);

void rig_end(struct rig *rig);

/* What has come since the last time. */
#define assert_story(rig, expected)                                                                \
    do {                                                                                           \
        assert_string_equal(buffer_text(&(rig)->story), expected);                                 \
        buffer_clear(&(rig)->story);                                                               \
    } while (0)

/* One of test/golden/v1. The tests run from the top of the repository. */
struct buffer rig_load_golden(const char *name);
