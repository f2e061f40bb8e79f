/* The routes of the configuration and of its ROIs, calcs and rules. */
#include <string.h>

#include "base/buffer.h"
#include "config/difference.h"
#include "http/routes.h"
#include "measure/table.h"
#include "wire/json.h"

/* The comma before a member or an item, unless it is the first. */
static const char *separator(const struct buffer *out)
{
    return out->size == 0 || strchr("[{", out->data[out->size - 1]) ? "" : ",";
}

static void append_member(struct buffer *out, const char *name, const char *text)
{
    buffer_printf(out, "%s\"%s\":", separator(out), name);
    json_append_string(out, text);
}

static void append_edit(void *context, const struct config_difference *edit)
{
    struct buffer *out = context, place = {0};
    const struct config_section *section = edit->section;
    buffer_printf(out, "%s{\"section\":\"%s%s%s\"", separator(out), section->kind->name,
                  section->name[0] ? " " : "", section->name);
    append_member(out, "key", edit->key);
    append_member(out, "value", edit->after ? edit->after->value : NULL);
    append_member(out, "replaces", edit->before ? edit->before->value : NULL);
    if (edit->before && edit->before->origin.file)
        buffer_printf(&place, "%s:%u", edit->before->origin.file, edit->before->origin.line);
    append_member(out, "place", !edit->before ? NULL : place.size > 0 ? place.data : "-s");
    buffer_printf(out, "}");
    buffer_free(&place);
}

static void append_text(struct buffer *out, const struct loaded *loaded)
{
    struct buffer text = {0};
    buffer_print_with(&text, loaded->print, loaded->settings);
    append_member(out, "text", buffer_text(&text));
    out->has_failed = out->has_failed || text.has_failed;
    buffer_free(&text);
}

static void describe_config(struct task *task, const struct loaded *loaded)
{
    struct buffer *out = &task->answer;
    buffer_printf(out, "{");
    append_config_state(out, loaded);
    append_member(out, "name", loaded->name);
    static const char *const sources[] = {[REFERENCE_FILE] = "file", [REFERENCE_LIVE] = "live"};
    append_member(out, "reference", sources[loaded->reference]);
    buffer_printf(out, ",\"measures\":[");
    for (size_t i = 0; measure_at(i); i++)
        buffer_printf(out, "%s\"%s\"", separator(out), measure_at(i)->name);
    for (size_t i = 0; i < loaded->plugins->count; i++)
        buffer_printf(out, ",\"%s\"", loaded->plugins->measures[i]->name);
    buffer_printf(out, "],\"channels\":[");
    for (size_t i = 0; i < (loaded->has_colour ? CHANNEL_COUNT : 1); i++)
        buffer_printf(out, "%s\"%s\"", separator(out), channel_names[i]);
    buffer_printf(out, "],\"edits\":[");
    config_compare(loaded->files, loaded->merged, append_edit, out);
    buffer_printf(out, "],\"set_aside\":[");
    for (size_t i = 0; loaded->misfits && i < loaded->edits->section_count; i++) {
        const struct config_section *edit = loaded->edits->sections[i];
        if (!loaded->misfits[i])
            continue;
        buffer_printf(out, "%s{\"section\":\"%s %s\"", separator(out), edit->kind->name,
                      edit->name);
        append_member(out, "reason", loaded->misfits[i]);
        buffer_printf(out, "}");
    }
    buffer_printf(out, "]");
    append_text(out, loaded);
    buffer_printf(out, "}\n");
}

static void append_section(struct buffer *out, const struct config_section *section)
{
    buffer_printf(out, "{");
    for (size_t i = 0; i < section->kind->key_count; i++) {
        const struct config_key *key = &section->kind->keys[i];
        if (section->entries[i].value && !key->is_input_path && !key->is_output_path &&
            strcmp(key->name, "enabled") != 0)
            append_member(out, key->name, section->entries[i].value);
    }
    for (size_t i = 0; i < section->pair_count; i++) {
        if (section->pairs[i].entry.value)
            append_member(out, section->pairs[i].key, section->pairs[i].entry.value);
    }
    buffer_printf(out, "}");
}

static void describe_sections(struct task *task, const struct loaded *loaded)
{
    struct buffer *out = &task->answer;
    buffer_printf(out, "{");
    for (size_t i = 0; i < loaded->merged->section_count; i++) {
        const struct config_section *section = loaded->merged->sections[i];
        if (section->kind != task->section_kind || !config_is_enabled(section))
            continue;
        buffer_printf(out, "%s\"%s\":", separator(out), section->name);
        append_section(out, section);
    }
    buffer_printf(out, "}\n");
}

static const struct config_section *find_section(const struct task *task,
                                                 const struct loaded *loaded)
{
    return config_find_named(loaded->merged, task->section_kind, task->name);
}

static void answer_with_section(struct task *task, const struct config_section *section)
{
    if (!section) {
        task_fail(task, TASK_NOT_FOUND, "there is no [%s %s]", task->section_kind->name,
                  task->name);
        return;
    }
    append_section(&task->answer, section);
    buffer_printf(&task->answer, "\n");
}

static void describe_any_section(struct task *task, const struct loaded *loaded)
{
    answer_with_section(task, find_section(task, loaded));
}

static void describe_section(struct task *task, const struct loaded *loaded)
{
    const struct config_section *section = find_section(task, loaded);
    answer_with_section(task, config_is_enabled(section) ? section : NULL);
}

void get_config(const struct call *call)
{
    submit_task(call, TASK_LOOK, describe_config);
}

void post_reload(const struct call *call)
{
    submit_task(call, TASK_RELOAD, NULL);
}

void delete_edits(const struct call *call)
{
    submit_task(call, TASK_DISCARD_EDITS, NULL);
}

void delete_reference(const struct call *call)
{
    submit_task(call, TASK_CLEAR_REFERENCE, NULL);
}

void get_sections(const struct call *call)
{
    submit_task(call, TASK_LOOK, describe_sections);
}

void get_section(const struct call *call)
{
    uint32_t takes_disabled = 0;
    if (query_whole(call->query, "disabled", 0, 1, &takes_disabled))
        submit_task(call, TASK_LOOK, takes_disabled ? describe_any_section : describe_section);
}

void put_section(const struct call *call)
{
    submit_task(call, TASK_PUT_SECTION, NULL);
}

void delete_section(const struct call *call)
{
    submit_task(call, TASK_DELETE_SECTION, NULL);
}
