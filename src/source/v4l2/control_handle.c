/* The operations of source/controls.h for a V4L2 camera. A handle opens the node a second time. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "source/v4l2/controls.h"
#include "source/v4l2/settings.h"

enum { MOST_CHANGES = 512 };

struct camera_handle {
    struct control_handle base;
    struct node node;
    struct {
        char name[CONTROL_NAME_BYTES + 1];
        int64_t old_value;
    } changes[MOST_CHANGES];
    size_t change_count;
};

static struct node *node_of(struct control_handle *handle)
{
    return &((struct camera_handle *)handle)->node;
}

static void close_handle(struct control_handle *handle)
{
    node_close(node_of(handle));
    free(handle);
}

static enum source_result open_handle(const struct source_settings *settings,
                                      struct control_handle **opened, struct error *err)
{
    struct camera_handle *handle = memory_new(1, sizeof *handle, "the camera's controls", err);
    if (!handle)
        return SOURCE_FAILED;
    handle->base.ops = &camera_control_ops;

    const struct camera_settings *own = camera_settings_of(settings);
    uint32_t mark = node_transient_error_mark();
    if (node_open(&handle->node, own->path, own->loads_plugins, err) != SOURCE_OK) {
        close_handle(&handle->base);
        return node_transient_error_since(mark) ? SOURCE_FAILED : SOURCE_AWAY;
    }
    *opened = &handle->base;
    return SOURCE_OK;
}

static enum control_type type_of(uint32_t native_type)
{
    switch (native_type) {
    case V4L2_CTRL_TYPE_BOOLEAN:
        return CONTROL_BOOLEAN;
    case V4L2_CTRL_TYPE_MENU:
    case V4L2_CTRL_TYPE_INTEGER_MENU:
        return CONTROL_MENU;
    case V4L2_CTRL_TYPE_BUTTON:
        return CONTROL_BUTTON;
    case V4L2_CTRL_TYPE_BITMASK:
        return CONTROL_BITMASK;
    case V4L2_CTRL_TYPE_STRING:
        return CONTROL_STRING;
    default:
        return CONTROL_INTEGER;
    }
}

static struct control_info info_of(const struct node *node, const struct control *control)
{
    const struct v4l2_query_ext_ctrl *query = &control->query;
    bool changes_tegra_stream =
        node->is_tegra && words_contain("sensor_mode frame_rate bypass_mode preferred_stride",
                                        slice_of(control->name));
    struct control_info info = {
        .type = type_of(query->type),
        .min = query->minimum,
        .max = query->maximum,
        .default_value = query->default_value,
        .step = MAX(query->step, 1),
        .is_read_only = query->flags & V4L2_CTRL_FLAG_READ_ONLY,
        .is_inactive = query->flags & V4L2_CTRL_FLAG_INACTIVE,
        .needs_restart = query->flags & V4L2_CTRL_FLAG_GRABBED || changes_tegra_stream,
        .id = query->id,
        .native_type = query->type,
    };
    snprintf(info.name, sizeof info.name, "%s", control->name);
    return info;
}

/* Has what is needed to read the control and its menu, and to find the next control. */
static struct control control_of(const struct control_info *info)
{
    return (struct control){
        {.id = info->id, .type = info->native_type, .minimum = info->min, .maximum = info->max}};
}

static bool next(struct control_handle *handle, struct control_info *info)
{
    struct control control = control_of(info);
    if (!control_next(node_of(handle), &control))
        return false;
    *info = info_of(node_of(handle), &control);
    return true;
}

static bool next_menu_item(struct control_handle *handle, const struct control_info *info,
                           struct control_menu_item *item)
{
    struct control control = control_of(info);
    int64_t index = item->is_valid ? item->value + 1 : info->min;
    for (; index <= control_last_item(&control); index++) {
        if (control_name_item(node_of(handle), &control, index, item->name)) {
            item->value = index;
            item->is_valid = true;
            return true;
        }
    }
    return false;
}

static enum source_result find(struct control_handle *handle, const char *name,
                               struct control_info *info, struct error *err)
{
    const struct node *node = node_of(handle);
    struct control control;
    uint32_t mark = node_transient_error_mark();
    if (control_find(node, name, &control)) {
        *info = info_of(node, &control);
        return SOURCE_OK;
    }
    int failure = node_transient_error_since(mark);
    return failure ? node_unavailable(node, failure, "list the controls", err) : SOURCE_FAILED;
}

static bool holds_number(const struct control_info *info)
{
    return info->type != CONTROL_BUTTON && info->type != CONTROL_STRING;
}

static bool get(struct control_handle *handle, const struct control_info *info, int64_t *value)
{
    struct control control = control_of(info);
    return holds_number(info) && control_get(node_of(handle), &control, value) == 0;
}

static enum source_result set(struct control_handle *base, const char *name, const char *text,
                              struct error *err)
{
    struct camera_handle *handle = (struct camera_handle *)base;
    struct control_info info = {0};
    enum source_result found = find(base, name, &info, err);
    if (found == SOURCE_AWAY)
        return found;

    char default_text[24];
    if (!text) {
        if (found != SOURCE_OK || !holds_number(&info))
            return SOURCE_OK;
        snprintf(default_text, sizeof default_text, "%" PRId64, info.default_value);
        text = default_text;
    }

    /* Save the old value even if the call then fails, since the driver may have set another. */
    int64_t value;
    if (found == SOURCE_OK && handle->change_count < MOST_CHANGES && get(base, &info, &value)) {
        memcpy(handle->changes[handle->change_count].name, info.name, CONTROL_NAME_BYTES + 1);
        handle->changes[handle->change_count++].old_value = value;
    }
    return controls_apply_one(&handle->node, name, text, err);
}

static void undo(struct control_handle *base)
{
    struct camera_handle *handle = (struct camera_handle *)base;
    while (handle->change_count > 0) {
        size_t last = --handle->change_count;
        struct control control;
        if (control_find(&handle->node, handle->changes[last].name, &control))
            control_set(&handle->node, &control, &handle->changes[last].old_value);
    }
}

const struct control_ops camera_control_ops = {
    .open = open_handle,
    .close = close_handle,
    .next = next,
    .next_menu_item = next_menu_item,
    .find = find,
    .get = get,
    .set = set,
    .undo = undo,
};
