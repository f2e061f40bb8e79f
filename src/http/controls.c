/* The routes of the camera's controls. */
#include <inttypes.h>
#include <math.h>

#include "http/routes.h"
#include "source/controls.h"
#include "wire/json.h"

static const char *const type_names[] = {
    [CONTROL_INTEGER] = "integer", [CONTROL_BOOLEAN] = "boolean", [CONTROL_MENU] = "menu",
    [CONTROL_BUTTON] = "button",   [CONTROL_BITMASK] = "bitmask", [CONTROL_STRING] = "string",
    [CONTROL_FLOAT] = "float",
};

/* Names have only letters, digits, _ and -, so they need no escaping. */
static void append_menu(struct buffer *out, struct control_handle *handle,
                        const struct control_info *control)
{
    struct control_menu_item item = {0};
    buffer_printf(out, ",\"menu\":[");
    for (const char *separator = ""; handle->ops->next_menu_item(handle, control, &item);
         separator = ",")
        buffer_printf(out, "%s{\"value\":%" PRId64 ",\"name\":\"%s\"}", separator, item.value,
                      item.name);
    buffer_printf(out, "]");
}

static void append_real(struct buffer *out, const char *key, double value)
{
    char text[JSON_NUMBER_BYTES + JSON_SLACK_BYTES];
    buffer_printf(out, ",\"%s\":%.*s", key, (int)(json_put_real(text, value) - text), text);
}

static void append_reals(struct buffer *out, struct control_handle *handle,
                         const struct control_info *control)
{
    double value;
    append_real(out, "value", handle->ops->get_real(handle, control, &value) ? value : NAN);
    append_real(out, "default", control->real.default_value);
    append_real(out, "min", control->real.min);
    append_real(out, "max", control->real.max);
    buffer_printf(out, ",\"step\":0");
}

static void append_integers(struct buffer *out, struct control_handle *handle,
                            const struct control_info *control)
{
    int64_t value;
    if (handle->ops->get(handle, control, &value))
        buffer_printf(out, ",\"value\":%" PRId64, value);
    else
        buffer_printf(out, ",\"value\":null");
    buffer_printf(
        out, ",\"default\":%" PRId64 ",\"min\":%" PRId64 ",\"max\":%" PRId64 ",\"step\":%" PRIu64,
        control->default_value, control->min, control->max, control->step);
}

static void append_control(struct buffer *out, struct control_handle *handle,
                           const struct control_info *control)
{
    buffer_printf(out, "{\"name\":\"%s\",\"type\":\"%s\"", control->name,
                  type_names[control->type]);
    (control->type == CONTROL_FLOAT ? append_reals : append_integers)(out, handle, control);
    buffer_printf(out, ",\"read_only\":%s,\"inactive\":%s",
                  control->is_read_only || control->needs_restart ? "true" : "false",
                  control->is_inactive ? "true" : "false");
    if (control->type == CONTROL_MENU)
        append_menu(out, handle, control);
    buffer_printf(out, "}");
}

/* In this function and the next, `handle` is NULL for a source without controls. */
static void describe_all(struct task *task, struct control_handle *handle)
{
    struct control_info control = {0};
    buffer_printf(&task->answer, "{\"controls\":[");
    for (const char *separator = ""; handle && handle->ops->next(handle, &control);
         separator = ",") {
        buffer_printf(&task->answer, "%s", separator);
        append_control(&task->answer, handle, &control);
    }
    buffer_printf(&task->answer, "]}\n");
}

static void describe_one(struct task *task, struct control_handle *handle)
{
    struct control_info control;
    if (!handle || handle->ops->find(handle, task->name, &control, &task->error) != SOURCE_OK) {
        task_fail(task, TASK_NOT_FOUND, "there is no control '%s'", task->name);
        return;
    }
    append_control(&task->answer, handle, &control);
    buffer_printf(&task->answer, "\n");
}

static void describe(struct task *task, const struct loaded *loaded)
{
    const struct control_ops *ops = source_type_at(loaded->source->type)->controls;
    struct control_handle *handle = NULL;
    if (ops && ops->open(loaded->source, &handle, &task->error) != SOURCE_OK) {
        task->outcome = TASK_UNAVAILABLE;
        return;
    }
    if (task->name[0])
        describe_one(task, handle);
    else
        describe_all(task, handle);
    if (handle && handle->is_away)
        task_fail(task, TASK_UNAVAILABLE, "the camera does not answer");
    if (handle)
        ops->close(handle);
}

void get_controls(const struct call *call)
{
    submit_task(call, TASK_LOOK, describe);
}

void put_control(const struct call *call)
{
    submit_task(call, TASK_SET_CONTROL, NULL);
}
