/* The controls of a source, such as a camera's exposure and gain.
 *
 * They are reached through a handle of their own and not through the open source, because a call
 * may take many frame periods and must not hold up the capture thread.
 *
 * Threads: one at a time for each handle. Every call may block. */
#pragma once

#include "source/source.h"

enum control_type {
    CONTROL_INTEGER,
    CONTROL_BOOLEAN,
    CONTROL_MENU,
    CONTROL_BUTTON,
    CONTROL_BITMASK,
    CONTROL_STRING,
    CONTROL_FLOAT,
};

/* Names of controls and of menu items have only letters, digits, _ and -. */
enum { CONTROL_NAME_SIZE = 64 };

struct control_info {
    char name[CONTROL_NAME_SIZE];
    enum control_type type;
    int64_t min, max, default_value;
    uint64_t step;
    bool is_read_only;
    bool is_inactive;         /* It is ignored for now, mostly because an automatic mode is on. */
    bool needs_restart;       /* A change would alter the stream, so it must wait for a start. */
    uint32_t id, native_type; /* For the source type's own use. */
    struct {
        double min, max, default_value;
    } real; /* Of a float, in place of the whole numbers. */
};

struct control_menu_item {
    int64_t value;
    char name[CONTROL_NAME_SIZE];
    uint32_t position; /* For the source type's own use. */
    bool is_valid;     /* False before the first item. */
};

/* The first member of each source type's own handle. */
struct control_handle {
    const struct control_ops *ops;
    bool is_away; /* A call got no answer from the camera, so what was read is incomplete. */
};

struct control_ops {
    /* Sets `handle` only on SOURCE_OK. SOURCE_AWAY means that the camera is missing. SOURCE_FAILED
     * means a transient error, after which the camera may still be streaming. */
    enum source_result (*open)(const struct source_settings *settings,
                               struct control_handle **handle, struct error *err);
    void (*close)(struct control_handle *handle);

    /* Replaces `control` with the next one, or returns false. Start from all zeros. */
    bool (*next)(struct control_handle *handle, struct control_info *control);
    /* The same for the items of a menu. May be NULL if no control is a menu. */
    bool (*next_menu_item)(struct control_handle *handle, const struct control_info *control,
                           struct control_menu_item *item);
    /* SOURCE_FAILED, with `err` untouched, means that there is no such control. */
    enum source_result (*find)(struct control_handle *handle, const char *name,
                               struct control_info *control, struct error *err);

    /* False if the control has no number, or if it cannot be read. */
    bool (*get)(struct control_handle *handle, const struct control_info *control, int64_t *value);
    /* In place of `get`, for a float. May be NULL if no control is one. */
    bool (*get_real)(struct control_handle *handle, const struct control_info *control,
                     double *value);
    /* Takes `text` as a line of [controls] gives it, or NULL for the default. SOURCE_FAILED means
     * that the name or the value is refused. */
    enum source_result (*set)(struct control_handle *handle, const char *name, const char *text,
                              struct error *err);
    /* Restores every control that was set through this handle, as far as the camera allows. */
    void (*undo)(struct control_handle *handle);
};
