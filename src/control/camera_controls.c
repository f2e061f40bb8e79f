#include "control/camera_controls.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "config/difference.h"

/* NULL if the source has no controls. */
static const struct control_ops *ops_of(const struct config_change *change)
{
    return source_type_at(change->active->first->source.type)->controls;
}

static enum source_result open_controls(struct config_change *change)
{
    return ops_of(change)->open(&change->active->first->source, &change->camera,
                                &change->task->error);
}

/* Returns whether `result` is a success. */
static bool set_outcome(struct task *task, enum source_result result)
{
    task->outcome = result == SOURCE_OK     ? TASK_DONE
                    : result == SOURCE_AWAY ? TASK_UNAVAILABLE
                                            : TASK_REFUSED;
    return result == SOURCE_OK;
}

bool camera_controls_set_one(struct config_change *change, bool *is_kept)
{
    struct task *task = change->task;
    const char *key = buffer_text(&task->keys);
    if (strcmp(key, "value") != 0 ||
        sizeof "value" + strlen(key + sizeof "value") + 1 != task->keys.size)
        return task_fail(task, TASK_REFUSED, "the body must be {\"value\": VALUE}");
    if (!ops_of(change))
        return task_fail(task, TASK_NOT_FOUND, "the source is no camera, and has no controls");
    if (open_controls(change) != SOURCE_OK)
        return set_outcome(task, SOURCE_AWAY);

    struct control_handle *camera = change->camera;
    struct control_info control;
    enum source_result found = camera->ops->find(camera, task->name, &control, &task->error);
    if (found == SOURCE_AWAY)
        return set_outcome(task, found);
    if (found != SOURCE_OK)
        return task_fail(task, TASK_NOT_FOUND, "there is no control '%s'", task->name);
    if (control.needs_restart)
        return task_fail(task, TASK_REFUSED,
                         "%s changes the stream; set it in [controls], and restart", control.name);
    *is_kept = control.type != CONTROL_BUTTON;
    return set_outcome(task,
                       camera->ops->set(camera, task->name, key + sizeof "value", &task->error)) ||
           error_add_context(&task->error, "%s", control.name);
}

static bool has_value(const struct config_section *controls, const struct config_pair *pair)
{
    const struct config_entry *entry = config_entry_of(controls, pair->key);
    return entry && strcmp(entry->value, pair->entry.value) == 0;
}

/* Only a changed control can fail the task, since the camera already runs with the others. */
static bool set_control(struct config_change *change, const struct config_section *before,
                        const struct config_section *after, const struct config_pair *pair)
{
    struct task *task = change->task;
    struct control_handle *camera = change->camera;
    struct control_info control;
    enum source_result found = camera->ops->find(camera, pair->key, &control, &task->error);
    bool is_new = !has_value(before, pair), is_known = found == SOURCE_OK;
    if (is_new && found == SOURCE_AWAY)
        return set_outcome(task, found);
    if (is_known && control.needs_restart) {
        if (!has_value(change->active->first->source.controls, pair))
            buffer_printf(&change->restart_needed, " controls.%s", pair->key);
        return true;
    }
    if (!is_new && (!is_known || control.type == CONTROL_BUTTON))
        return true;
    enum source_result result =
        camera->ops->set(camera, pair->key, pair->entry.value, &task->error);
    return !is_new || set_outcome(task, result) || config_blame(&task->error, after, pair->key);
}

static void note_change(void *has_changed, const struct config_difference *difference)
{
    (void)difference;
    *(bool *)has_changed = true;
}

bool camera_controls_apply(struct config_change *change)
{
    enum task_kind kind = change->task->kind;
    const struct config_section *before = change->active->latest->source.controls;
    const struct config_section *after = change->settings->source.controls;
    struct task *task = change->task;
    if ((kind != TASK_RELOAD && kind != TASK_DISCARD_EDITS) || !ops_of(change) ||
        before->pair_count + after->pair_count == 0 || !change->active->job)
        return true;

    if (change->settings->source.type != change->active->first->source.type)
        return true; /* They are for the source that a restart will bring. */

    /* A camera that is away gets the controls when it returns. After a transient error it may still
     * be streaming with the old values, so a change must fail. */
    enum source_result opened = open_controls(change);
    if (opened != SOURCE_OK) {
        bool has_changed = false;
        config_compare_sections(before, after, note_change, &has_changed);
        return !has_changed || opened == SOURCE_AWAY || set_outcome(task, SOURCE_AWAY);
    }
    change->has_asked_controls = true;

    /* Backwards, so that a manual value is reset before its automatic mode returns. */
    for (size_t i = before->pair_count; i-- > 0;) {
        const struct config_pair *pair = &before->pairs[i];
        /* A refusal is ignored, since the control may be inactive or gone. */
        if (pair->entry.origin.is_saved && !config_entry_of(after, pair->key) &&
            change->camera->ops->set(change->camera, pair->key, NULL, &task->error) == SOURCE_AWAY)
            return set_outcome(task, SOURCE_AWAY);
    }
    for (size_t i = 0; i < after->pair_count; i++) {
        if (after->pairs[i].entry.value && !set_control(change, before, after, &after->pairs[i]))
            return false;
    }
    return true;
}

static bool restore_first_value(struct config_change *change, struct slice key, struct error *err)
{
    struct config_section *section = config_open_section(
        change->controls, slice_of("controls"), slice_of(""), (struct config_origin){0}, err);
    struct config_pair *pair = section ? config_open_pair(section, key, err) : NULL;
    if (!pair)
        return false;
    const struct config_entry *first =
        config_entry_of(change->active->first->source.controls, pair->key);
    free(pair->entry.value);
    pair->entry.value = first ? strdup(first->value) : NULL;
    return !first || pair->entry.value || error_set_errno(err, ENOMEM, "cannot keep the controls");
}

bool camera_controls_defer(struct config_change *change, struct error *err)
{
    static const char prefix[] = "controls.";
    size_t skipped = strlen(prefix);
    /* Only the camera knows which controls need a restart. If it was not asked, keep the old list.
     */
    bool was_asked = change->has_asked_controls;
    const char *rest =
        buffer_text(was_asked ? &change->restart_needed : &change->active->restart_needed);
    for (struct slice name; (name = list_next(&rest)).length > 0;) {
        if (strncmp(name.start, prefix, skipped) != 0)
            continue;
        if (!restore_first_value(change,
                                 (struct slice){name.start + skipped, name.length - skipped}, err))
            return false;
        if (!was_asked)
            buffer_printf(&change->restart_needed, " %.*s", (int)name.length, name.start);
    }
    return true;
}
