/* The controls of a V4L2 device: finding, reading, setting and describing them, and applying the
 * [controls] section.
 *
 * Threads: any. Every call may block. */
#pragma once

#include "base/buffer.h"
#include "source/controls.h"
#include "source/v4l2/node.h"

enum { CONTROL_NAME_BYTES = 32 };

struct control {
    struct v4l2_query_ext_ctrl query;
    char name[CONTROL_NAME_BYTES + 1]; /* As v4l2-ctl -l prints it. */
};

/* Steps through the controls that hold one value. Start from all zeros. */
MUST_USE bool control_next(const struct node *node, struct control *control);
MUST_USE bool control_find(const struct node *node, const char *name, struct control *control);

/* These return 0 or an errno. `control_set` leaves in `value` the value that the driver chose. */
int control_get(const struct node *node, const struct control *control, int64_t *value);
int control_set(const struct node *node, const struct control *control, int64_t *value);

/* A number, yes or no for a switch, or the name of a menu's item. False unless it is allowed. */
MUST_USE bool control_parse(const struct node *node, const struct control *control,
                            const char *text, int64_t *value);

/* A menu's indices go from its minimum to control_last_item. control_name_item returns false for
 * an index that the menu skips. */
int64_t control_last_item(const struct control *control);
MUST_USE bool control_name_item(const struct node *node, const struct control *control,
                                int64_t index, char name[CONTROL_NAME_BYTES + 1]);

/* Appends a description of the values that the control accepts. */
void control_describe(const struct node *node, const struct control *control, struct buffer *out);

/* Applies the section in the order written. With `only`, applies just the control of that name. */
MUST_USE enum source_result controls_apply(const struct node *node,
                                           const struct config_section *section, const char *only,
                                           struct error *err);

/* Applies one value. The error does not name a file or a line. */
MUST_USE enum source_result controls_apply_one(const struct node *node, const char *name,
                                               const char *text, struct error *err);

/* The same controls for the rest of the daemon; see control_handle.c. */
extern const struct control_ops camera_control_ops;
