/* Sources of frames. Each is a file here and a row in source.c.
 *
 * A source is written as plain blocking code, but it sleeps only through its `waiter`. That is
 * how the capture thread keeps its heartbeat, and stops, while a source waits for data.
 *
 * Threads: `inspect` runs on any; all else on the capture thread. `next` and `take` allocate
 *          nothing while frames flow, except inside the libraries that decode them. */
#pragma once

#include "frame/ring.h"
#include "source/settings.h"

enum source_result {
    SOURCE_OK,
    SOURCE_END,     /* No more frames, or the waiter said to stop. */
    SOURCE_DAMAGED, /* From `take`: this frame cannot be decoded. */
    SOURCE_STALLED, /* A camera has gone silent: close it and open it again. */
    SOURCE_AWAY,    /* A camera is missing, and may come back. `err` says why. */
    SOURCE_FAILED,  /* See `err`. */
};

enum wait_result { WAIT_READY, WAIT_TIMED_OUT, WAIT_STOPPED };

struct waiter {
    /* Sleeps until `fd` (-1 for none) can be read or has failed, or until the deadline. */
    enum wait_result (*wait)(struct waiter *waiter, int fd, int64_t deadline_ns);
};

/* The frames that a source delivers. */
struct source_info {
    const struct pixel_format *format; /* NULL while it is not known. */
    struct plane plane;
    uint32_t shift, full_scale;
    double fps; /* As granted; 0 if there is no set rate. */
    const char *timestamp_source;
    bool is_stream; /* A pipe: it sets its own pace, and passing over a frame saves no time. */
};

/* What a camera knows about a frame. Other sources leave it as it is, all zeros. */
struct source_frame {
    int64_t mono_ns;
    uint64_t lost_before; /* Frames that never arrived since the previous one. */
    bool is_damaged;
};

struct source {
    struct source_info info;
    const struct ring *ring; /* Set before the first `next`. `take` is given its head slot. */
};

struct source_type {
    const char *name;
    bool is_camera;
    /* Checks what can be checked without opening a device or consuming a stream. */
    bool (*inspect)(const struct source_settings *settings, struct source_info *info,
                    struct error *err);
    /* Sets `source` even on failure, if there is anything to close. */
    enum source_result (*open)(const struct source_settings *settings, struct waiter *waiter,
                               struct source **source, struct error *err);
    /* A camera's `open` after the first, which asks for the same frames as `before`, unless that is
     * NULL because there have been none. */
    enum source_result (*reopen)(const struct source_settings *settings,
                                 const struct source_info *before, struct waiter *waiter,
                                 struct source **source, struct error *err);
    /* Waits for the next frame. Each SOURCE_OK must be followed by one `take`. */
    enum source_result (*next)(struct source *source, struct source_frame *frame,
                               struct error *err);
    /* Unpacks that frame into `pixels`, or with NULL passes over it. */
    enum source_result (*take)(struct source *source, uint8_t *pixels, struct error *err);
    void (*close)(struct source *source);
};

extern const struct source_type source_v4l2, source_file, source_synthetic;

/* The table, to its end at NULL. */
const struct source_type *source_type_at(size_t index);

/* For the sources: fills `info`, applying shift, full_scale and fps. `max_value` is the largest
 * sample before the shift where a file states it, and otherwise 0. */
MUST_USE bool source_describe(const struct source_settings *settings,
                              const struct pixel_format *format, struct config_size size,
                              uint32_t max_value, struct source_info *info, struct error *err);
