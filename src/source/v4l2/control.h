/* One V4L2 control: finding it by name, reading, writing and describing it. */
#pragma once

#include "base/buffer.h"
#include "source/v4l2/node.h"

enum { CONTROL_NAME_BYTES = 32 };

struct control {
    struct v4l2_query_ext_ctrl query;
    char name[CONTROL_NAME_BYTES + 1]; /* As v4l2-ctl -l prints it. */
};

/* Steps through the controls that hold one value. Start from all zeros. */
MUST_USE bool control_next(const struct node *node, struct control *control);
MUST_USE bool control_find(const struct node *node, const char *name, struct control *control);

/* These return 0 or an errno. `control_set` leaves in `value` what the driver made of it. */
int control_get(const struct node *node, const struct control *control, int64_t *value);
int control_set(const struct node *node, const struct control *control, int64_t *value);
int control_set_text(const struct node *node, const struct control *control, const char *text);

/* A number, yes or no for a switch, or the name of a menu's item. False unless it is allowed. */
MUST_USE bool control_parse(const struct node *node, const struct control *control,
                            const char *text, int64_t *value);

/* A menu's items go from its minimum to this. The name is false where the menu has a hole. */
int64_t control_last_item(const struct control *control);
MUST_USE bool control_name_item(const struct node *node, const struct control *control,
                                int64_t index, char name[CONTROL_NAME_BYTES + 1]);

/* The values that it takes. */
void control_describe(const struct node *node, const struct control *control, struct buffer *out);
