/* What the daemon tells its clients, and its encodings. docs/reference/protocol.md is the contract.
 */
#pragma once

#include "base/buffer.h"
#include "wire/record.h"

enum { WIRE_VERSION = 1, WIRE_HEADER_BYTES = 16 };

enum encoding { ENCODING_JSON, ENCODING_BINARY, ENCODING_CSV };

enum gap_cause {
    CAUSE_CAMERA,
    CAUSE_RING_FULL,
    CAUSE_SLOW_CLIENT,
    CAUSE_OUTPUT_ERROR,
    CAUSE_COUNT
};

extern const char *const cause_names[CAUSE_COUNT];

/* The causes before this one lose a frame for everybody, and the others for one reader. */
enum { CAPTURE_CAUSE_COUNT = CAUSE_SLOW_CLIENT };

struct rule_state {
    const char *name, *when;
    bool is_raised;
    uint64_t raises; /* Since the start. */
};

struct rule_list {
    const struct rule_state *states;
    size_t count;
};

static inline const char *rule_state_name(bool is_raised)
{
    return is_raised ? "raised" : "cleared";
}

struct hello {
    const char *name, *backend, *timestamp_source;
    bool is_pinned;
    const char *format; /* NULL while no camera has been seen; the size is then null too. */
    uint32_t width, height, full_scale;
    double fps;     /* 0 when there is no set rate. */
    uint32_t every; /* The output's; 0 reads as 1. */
    const struct wire_layout *layout;
    struct calibration calibration;
    struct rule_list rules;
    /* If the message would be longer than this, it leaves out the shapes and units of the first
     * release's fields. 0 means the most that roicastctl reads over HTTP. Not sent. */
    size_t max_bytes;
    bool has_same_rois; /* The layout before has the same fields. Not sent. */
};

struct frame_record {
    const struct wire_layout *layout;
    const struct record_header *header; /* The fields follow it. */
    int64_t ahead_ns; /* How far a file's own time is ahead of when it was read. Not sent. */
};

struct gap {
    uint64_t seq, count;
    enum gap_cause cause;
};

struct rule_event {
    const char *rule;
    bool is_raised;
    uint64_t seq;
    int64_t time_us;
    double value;
    bool is_integer;
};

struct stage_latency {
    const char *stage;
    int64_t p50_us, p99_us, p999_us, max_us;
};

struct status {
    const char *source;
    uint64_t frames, late, early, timing_skipped, plugin_errors;
    uint64_t dropped[CAUSE_COUNT];
    struct rule_list rules;
    uint64_t clips_saved, clips_lost;
    const struct stage_latency *latencies;
    size_t latency_count;
};

struct end {
    uint64_t frames;
    const char *error; /* NULL after a clean run. */
};

enum message_type {
    MESSAGE_HELLO,
    MESSAGE_FRAME,
    MESSAGE_GAP,
    MESSAGE_EVENT,
    MESSAGE_STATUS,
    MESSAGE_END
};

/* By type, to the end at NULL. */
extern const char *const message_names[];

struct message {
    enum message_type type;
    union {
        struct hello hello;
        struct frame_record frame;
        struct gap gap;
        struct rule_event event;
        struct status status;
        struct end end;
    };
};

/* Clients of the first release take a field of such a name for a built-in array. */
bool wire_is_first_array_name(const char *name);

/* Whether the field has the same shape in all the section's ROIs. Otherwise it is flat. */
bool wire_has_one_shape(const struct wire_field *field, const struct wire_section *section);

/* Roughly the size of a hello with this layout, without encoding it. */
size_t hello_estimate_bytes(const struct wire_layout *layout);

/* Appends one whole message, in JSON or binary. Check `out->has_failed` afterwards. */
void message_encode(const struct message *message, enum encoding encoding, uint32_t run,
                    struct buffer *out);
