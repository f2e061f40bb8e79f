#include "source/v4l2/panel.h"

#include <inttypes.h>
#include <string.h>

#include "source/v4l2/controls.h"

enum source_result panel_open(struct panel *panel, const struct source_settings *settings,
                              struct error *err)
{
    panel->change_count = 0;
    return node_open(&panel->node, settings->path, settings->loads_plugins, err);
}

void panel_close(struct panel *panel)
{
    node_close(&panel->node);
}

enum source_result panel_find(const struct panel *panel, const char *name, struct control *control,
                              struct error *err)
{
    uint32_t mark = node_stumble_mark();
    if (control_find(&panel->node, name, control))
        return SOURCE_OK;
    return node_stumble_since(mark)
               ? node_away(&panel->node, node_stumble_since(mark), "list the controls", err)
               : SOURCE_FAILED;
}

bool panel_needs_restart(const struct panel *panel, const struct control *control)
{
    return control->query.flags & V4L2_CTRL_FLAG_GRABBED ||
           (panel->node.is_tegra &&
            words_contain("sensor_mode frame_rate bypass_mode preferred_stride",
                          slice_of(control->name)));
}

enum source_result panel_set(struct panel *panel, const char *name, const char *text,
                             struct error *err)
{
    struct control control;
    char fallback[24];
    int64_t value;
    enum source_result found = panel_find(panel, name, &control, err);
    if (found == SOURCE_AWAY)
        return found;
    bool holds_number = found == SOURCE_OK && control.query.type != V4L2_CTRL_TYPE_BUTTON &&
                        control.query.type != V4L2_CTRL_TYPE_STRING;
    bool has_value = holds_number && control_get(&panel->node, &control, &value) == 0;
    if (!text && !holds_number)
        return SOURCE_OK;
    if (!text) {
        snprintf(fallback, sizeof fallback, "%" PRId64, (int64_t)control.query.default_value);
        text = fallback;
    }

    /* Also before a failure, since a driver may take another value than the one it was given. */
    if (has_value && panel->change_count < PANEL_MOST_CHANGES) {
        memcpy(panel->before[panel->change_count].name, control.name, sizeof control.name);
        panel->before[panel->change_count++].value = value;
    }
    return controls_apply_one(&panel->node, name, text, err);
}

void panel_undo(struct panel *panel)
{
    for (; panel->change_count > 0; panel->change_count--) {
        struct control control;
        if (control_find(&panel->node, panel->before[panel->change_count - 1].name, &control))
            control_set(&panel->node, &control, &panel->before[panel->change_count - 1].value);
    }
}
