/* The routes of the camera's controls. */
#include <inttypes.h>

#include "http/routes.h"
#include "source/v4l2/panel.h"

static const char *type_name(uint32_t type)
{
    switch (type) {
    case V4L2_CTRL_TYPE_BOOLEAN:
        return "boolean";
    case V4L2_CTRL_TYPE_MENU:
    case V4L2_CTRL_TYPE_INTEGER_MENU:
        return "menu";
    case V4L2_CTRL_TYPE_BUTTON:
        return "button";
    case V4L2_CTRL_TYPE_BITMASK:
        return "bitmask";
    case V4L2_CTRL_TYPE_STRING:
        return "string";
    default:
        return "integer";
    }
}

/* Names have only letters, digits, _ and -, so they need no escaping. */
static void append_menu(struct buffer *out, const struct node *node, const struct control *control)
{
    const char *separator = "";
    char name[CONTROL_NAME_BYTES + 1];
    buffer_printf(out, ",\"menu\":[");
    for (int64_t index = control->query.minimum; index <= control_last_item(control); index++) {
        if (!control_name_item(node, control, index, name))
            continue;
        buffer_printf(out, "%s{\"value\":%" PRId64 ",\"name\":\"%s\"}", separator, index, name);
        separator = ",";
    }
    buffer_printf(out, "]");
}

static void append_control(struct buffer *out, const struct panel *panel,
                           const struct control *control)
{
    const struct v4l2_query_ext_ctrl *query = &control->query;
    int64_t value;
    buffer_printf(out, "{\"name\":\"%s\",\"type\":\"%s\",\"value\":", control->name,
                  type_name(query->type));
    if (query->type != V4L2_CTRL_TYPE_BUTTON && control_get(&panel->node, control, &value) == 0)
        buffer_printf(out, "%" PRId64, value);
    else
        buffer_printf(out, "null");

    bool is_fixed = query->flags & V4L2_CTRL_FLAG_READ_ONLY || panel_needs_restart(panel, control);
    buffer_printf(out,
                  ",\"default\":%" PRId64 ",\"min\":%" PRId64 ",\"max\":%" PRId64
                  ",\"step\":%" PRIu64 ",\"read_only\":%s,\"inactive\":%s",
                  (int64_t)query->default_value, (int64_t)query->minimum, (int64_t)query->maximum,
                  (uint64_t)MAX(query->step, 1), is_fixed ? "true" : "false",
                  query->flags & V4L2_CTRL_FLAG_INACTIVE ? "true" : "false");
    if (query->type == V4L2_CTRL_TYPE_MENU || query->type == V4L2_CTRL_TYPE_INTEGER_MENU)
        append_menu(out, &panel->node, control);
    buffer_printf(out, "}");
}

static void describe_all(struct task *task, const struct panel *panel)
{
    struct control control = {0};
    buffer_printf(&task->answer, "{\"controls\":[");
    for (const char *separator = ""; panel && control_next(&panel->node, &control);
         separator = ",") {
        buffer_printf(&task->answer, "%s", separator);
        append_control(&task->answer, panel, &control);
    }
    buffer_printf(&task->answer, "]}\n");
}

static void describe_one(struct task *task, const struct panel *panel)
{
    struct control control;
    if (!panel || !control_find(&panel->node, task->name, &control)) {
        task_fail(task, TASK_NOT_FOUND, "there is no control '%s'", task->name);
        return;
    }
    append_control(&task->answer, panel, &control);
    buffer_printf(&task->answer, "\n");
}

static void describe(struct task *task, const struct loaded *loaded)
{
    void (*describe_with)(struct task *, const struct panel *) =
        task->name[0] ? describe_one : describe_all;
    if (!source_type_at(loaded->source->type)->is_camera) {
        describe_with(task, NULL);
        return;
    }
    struct panel panel;
    if (panel_open(&panel, loaded->source, &task->error) == SOURCE_OK)
        describe_with(task, &panel);
    else
        task->outcome = TASK_UNAVAILABLE;
    panel_close(&panel);
}

void get_controls(const struct call *call)
{
    submit_task(call, TASK_LOOK, describe);
}

void put_control(const struct call *call)
{
    submit_task(call, TASK_SET_CONTROL, NULL);
}
