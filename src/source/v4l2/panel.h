/* The controls of a camera that is in use. They are reached through a descriptor of their own,
 * since a call may take many frame periods, which the capture thread cannot spare.
 *
 * Threads: any one. Every call may block. */
#pragma once

#include "source/v4l2/control.h"

enum { PANEL_MOST_CHANGES = 512 };

struct panel {
    struct node node;
    struct {
        char name[CONTROL_NAME_BYTES + 1];
        int64_t value;
    } before[PANEL_MOST_CHANGES];
    size_t change_count;
};

/* Anything but SOURCE_OK means that there is no camera now. Close the panel whatever the result. */
MUST_USE enum source_result panel_open(struct panel *panel, const struct source_settings *settings,
                                       struct error *err);
void panel_close(struct panel *panel);

/* SOURCE_FAILED, with `err` untouched, means that the camera has no such control. */
MUST_USE enum source_result panel_find(const struct panel *panel, const char *name,
                                       struct control *control, struct error *err);

/* Whether a change of that control would change the stream, and so has to wait for a start. */
bool panel_needs_restart(const struct panel *panel, const struct control *control);

/* As a line of [controls] does. With `text` NULL, to the driver's default. */
MUST_USE enum source_result panel_set(struct panel *panel, const char *name, const char *text,
                                      struct error *err);

/* Puts back all that was set, as far as the camera lets it. */
void panel_undo(struct panel *panel);
