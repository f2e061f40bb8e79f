/* Sources of frames. Each type is a folder here and a row in source.c. It has its own keys, and a
 * camera also has its own controls and listing.
 *
 * A source is written as plain blocking code, but it sleeps only through its `waiter`. That is
 * how the capture thread keeps its heartbeat, and stops, while a source waits for data.
 *
 * Threads: `inspect` and `list_cameras` run on any. The rest run on the capture thread, or
 * `acquire` on the process thread in its place. `acquire` allocates nothing while frames flow,
 * except inside the libraries that receive or decode them. */
#pragma once

#include <stdio.h>

#include "frame/frame_ref.h"
#include "frame/ring.h"
#include "source/settings.h"

enum source_result {
    SOURCE_OK,
    SOURCE_END,     /* No more frames, or the waiter said to stop. */
    SOURCE_STALLED, /* A camera has gone silent: close it and open it again. */
    SOURCE_AWAY,    /* A camera is missing, and may come back. `err` says why. */
    SOURCE_FAILED,  /* See `err`. */
};

enum wait_result { WAIT_READY, WAIT_TIMED_OUT, WAIT_STOPPED };

struct waiter {
    /* Sleeps until `fd` (-1 for none) can be read or has failed, or until the deadline. */
    enum wait_result (*wait)(struct waiter *waiter, int fd, int64_t deadline_ns);
    bool awaits_trigger; /* Set by a camera that knows it, so that its silence is no stall. */
};

/* The frames that a source delivers. */
struct source_info {
    const struct pixel_format *format; /* NULL while it is not known. */
    struct plane plane;
    uint32_t shift, full_scale;
    /* Its `model` and `order` describe the frames' colour. It is `format`, unless that names only
     * the luma, as for a Y4M. */
    const struct pixel_format *colour_format;
    struct colorimetry colorimetry;
    bool fills_slots;     /* A driver puts the frames in the ring's slots, without the shift. */
    double fps;           /* As granted; 0 if there is no set rate. */
    uint64_t frame_count; /* Of a file, roughly, for showing progress. 0 if it is not known. */
    const char *timestamp_source;
    bool is_stream;      /* A pipe: it sets its own pace, and passing over a frame saves no time. */
    bool is_recording;   /* Its type is a camera's, but it is to be read as a file is. */
    bool has_file_times; /* Each frame's `stored` or `file_ns` gives its capture time. */
};

/* Tells a source whether a frame is wanted, and offers the ring's next slot as a place for it. */
struct slot_provider {
    /* A source calls this once for each frame, when the frame has come and before its pixels are
     * read or decoded. A camera first sets `mono_ns`, `lost_before` and `is_damaged`. For other
     * sources this call sets them, and waits until the frame is due.
     *
     * `slot` becomes NULL if the frame will be dropped; the source then skips its pixels. Returns
     * false if the capture is stopping, and `acquire` must then return SOURCE_END. */
    bool (*offer)(struct slot_provider *provider, struct frame_ref *frame, uint8_t **slot);
};

struct source {
    struct source_info info;
    struct ring *ring; /* Set before the first `acquire`. */
    /* How many frames may be held in the source's memory during an `acquire`, counting the one
     * that was last returned. Such a frame has PLANE_ALIGNMENT readable bytes after its first
     * plane. The others are copied and released at once. `acquire` may change it. */
    uint32_t max_held;
    uint32_t max_waiting; /* So many frames can wait for an `acquire` without loss. 0 if unknown. */
    /* NULL, or the type to which `open` has handed over. That type's functions serve it then. */
    const struct source_type *delegate;
};

struct control_ops;

struct source_type {
    const char *name;
    struct config_table keys; /* Its own keys, which fill `source_settings.own`. */
    /* It is in the module of the same name, which exports the type's functions as a second
     * source_type, `module_source`. Until source_type_load, only the name and the keys are set. */
    bool is_module;
    bool is_camera; /* It sets its own pace, stamps its frames, and has `reopen`. */
    /* With frames of more bytes than this, `open` takes seconds, so the job is checked before it.
     * 0 if the size does not matter. */
    size_t slow_open_bytes;

    /* Checks what can be checked without opening a device or consuming a stream. */
    bool (*inspect)(const struct source_settings *settings, struct source_info *info,
                    struct error *err);
    /* Sets `source` even on failure, if there is anything to close. */
    enum source_result (*open)(const struct source_settings *settings, struct waiter *waiter,
                               struct source **source, struct error *err);
    /* Replaces `open` after a camera's first attempt. It asks for frames like those of `before`,
     * which is NULL if no attempt has succeeded yet. */
    enum source_result (*reopen)(const struct source_settings *settings,
                                 const struct source_info *before, struct waiter *waiter,
                                 struct source **source, struct error *err);
    /* Waits for the next frame and fills `frame`, which starts as zeros. A source that has the
     * frame in memory refers to it there. One that must read or decode it may put unpacked values
     * in the offered slot, and refer to that. There is a reference to release only after SOURCE_OK.
     * A camera whose wait was stopped may be called again, and must then have lost nothing. */
    enum source_result (*acquire)(struct source *source, struct slot_provider *slots,
                                  struct frame_ref *frame, struct error *err);
    /* All references must have been released. */
    void (*close)(struct source *source);

    const struct control_ops *controls; /* See controls.h. NULL if it has no controls. */
    /* Describes the camera at `path`, or all of this type if `path` is NULL. May be NULL. */
    bool (*list_cameras)(const char *path, FILE *out, struct error *err);
};

/* The table, to its end at NULL. */
const struct source_type *source_type_at(size_t index);

/* Completes a type that is in a module. source_settings_read does so for the type that it reads. */
MUST_USE bool source_type_load(size_t index, struct error *err);

/* For --list-cameras: describes the camera that source.path names, or else all of the given
 * type, or else all but those of modules, which might search a network. */
MUST_USE bool source_list_cameras(const struct source_settings *settings, FILE *out,
                                  struct error *err);

/* Whether the source sets its own pace and stamps its frames. `info` is zeros until it is open. */
static inline bool source_is_live(const struct source_type *type, const struct source_info *info)
{
    return type->is_camera && !info->is_recording;
}

/* For the sources: fills `info`, applying shift, full_scale and fps. `max_value` is the largest
 * sample before the shift where a file states it, and otherwise 0. */
MUST_USE bool source_describe(const struct source_settings *settings,
                              const struct pixel_format *format, struct config_size size,
                              uint32_t max_value, struct source_info *info, struct error *err);

/* For the sources, after source_describe: states what the device or the file says. color_matrix and
 * color_range override it. */
void source_state_colorimetry(const struct source_settings *settings, enum yuv_matrix matrix,
                              enum video_range range, struct source_info *info);

/* Says where black and white are, unless the values use the full range. */
void source_log_colorimetry(const struct source_info *info);
