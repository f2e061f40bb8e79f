#include "control/edits.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "alarm/rule_settings.h"
#include "base/buffer.h"
#include "base/file.h"
#include "calc/settings.h"
#include "config/document.h"
#include "config/reader.h"
#include "measure/roi_section.h"

struct edits_header {
    uint32_t version;
};

static bool parse_version(const struct config_key *key, const char *text, void *field,
                          struct error *err)
{
    return config_parse_whole(key, text, field, err) ||
           error_set_config(
               err, "a newer roicast has written these edits; use that, or remove the file");
}

static const struct config_key header_keys[] = {
    {"version", CONFIG_FIELD(struct edits_header, version, uint32_t, parse_version), .min = 1,
     .max = 1}};
static const struct config_kind header_kind = {"edits", false, header_keys, COUNT_OF(header_keys)};
static const struct config_kind *const kinds[] = {
    &header_kind, &controls_config_kind, &roi_config_kind, &calc_config_kind, &rule_config_kind};
static const struct config_schema schema = {kinds, COUNT_OF(kinds)};

static const char header[] =
    "; Changes made on roicast's page or through its API. They win over the configuration.\n"
    "; The daemon rewrites this file. To discard them, remove it and reload.\n"
    "[edits]\nversion = 1\n\n";

struct config *edits_read(const char *path, struct buffer *text, struct error *err)
{
    struct config *edits = config_create(&schema, err);
    bool is_none =
        text ? text->size == 0
             : !path[0] || (access(path, F_OK) != 0 &&
                            (errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG));
    struct edits_header read;
    if (!edits || is_none ||
        ((text ? config_read_text(edits, path, text, err) : config_read(edits, path, err)) &&
         config_bind(config_find(edits, &header_kind), &read, err)))
        return edits;
    config_destroy(edits);
    return NULL;
}

bool edits_are_empty(const struct config *edits)
{
    return edits->layer_count == 0;
}

/* The key that gives the section's shape, or NULL. */
static const struct config_key *shape_of(const struct config_section *section)
{
    for (size_t i = 0; section && i < section->kind->key_count; i++) {
        if (section->kind->keys[i].is_shape && section->entries[i].value)
            return &section->kind->keys[i];
    }
    return NULL;
}

static bool is_drawn_in_a_file(const struct config_section *section)
{
    return shape_of(section) && shape_of(section)->is_input_path;
}

/* Output paths stay too, since no edit can give them. */
static void clear_keys(struct config_section *section, const struct config_key *kept)
{
    for (size_t i = 0; i < section->kind->key_count; i++) {
        if (&section->kind->keys[i] == kept || section->kind->keys[i].is_output_path)
            continue;
        free(section->entries[i].value);
        section->entries[i] = (struct config_entry){0};
    }
    while (section->pair_count > 0)
        free(section->pairs[--section->pair_count].entry.value);
}

static bool apply_section(const struct config_section *edit, struct config_origin layer,
                          struct config *config, struct error *err)
{
    bool replaces = edit->kind->is_named && config_is_enabled(edit);
    if (replaces && edit->kind == &roi_config_kind && !shape_of(edit) &&
        !is_drawn_in_a_file(config_find_named(config, edit->kind, edit->name))) {
        config_warn(edit, NULL, "is left out, since the files give it no mask or labels any more");
        return true;
    }
    layer.line = edit->origin.line;
    struct config_section *section =
        config_open_section(config, slice_of(edit->kind->name), slice_of(edit->name), layer, err);
    if (section && replaces)
        clear_keys(section, shape_of(edit) ? NULL : shape_of(section));
    return section && config_copy_keys(section, edit, layer, err);
}

bool edits_apply(const struct config *edits, char *const *misfits, const char *path,
                 struct config *config, struct error *err)
{
    struct config_origin layer;
    if (!config_begin_layer(config, path, &layer, err))
        return false;
    layer.is_saved = true;
    for (size_t i = 0; i < edits->section_count; i++) {
        if (edits->sections[i]->kind != &header_kind && !(misfits && misfits[i]) &&
            !apply_section(edits->sections[i], layer, config, err))
            return false;
    }
    return true;
}

static bool set_key(struct config *edits, struct config_section *section, const char *key,
                    const char *value, struct error *err)
{
    struct config_origin origin = {.layer = ++edits->layer_count, .is_saved = true};
    return config_set(section, slice_of(key), slice_trim(slice_of(value)), origin, err);
}

static bool is_output_path(const struct config_kind *kind, const char *key)
{
    for (size_t i = 0; i < kind->key_count; i++) {
        if (kind->keys[i].is_output_path && slice_is(slice_of(key), kind->keys[i].name))
            return true;
    }
    return false;
}

static bool put_section(struct config *edits, struct config_section *section,
                        const struct config_section *in_files, struct task *task)
{
    clear_keys(section, NULL);
    if (!set_key(edits, section, "enabled", "yes", &task->error))
        return false;
    const char *end = buffer_text(&task->keys) + task->keys.size, *value;
    for (const char *key = buffer_text(&task->keys); key < end; key = value + strlen(value) + 1) {
        const struct config_key *shape_before = shape_of(section);
        value = key + strlen(key) + 1;
        if (is_output_path(section->kind, key))
            return error_set(&task->error, "%s names a folder, which only the configuration can",
                             key);
        if (!set_key(edits, section, key, value, &task->error))
            return false;
        if (is_drawn_in_a_file(section))
            return error_set(&task->error, "%s names a file, which only the configuration can",
                             shape_of(section)->name);
        if (shape_before && shape_before != shape_of(section))
            return error_set(&task->error, "an ROI has one shape; give %s or %s",
                             shape_before->name, key);
    }
    return section->kind != &roi_config_kind || shape_of(section) || is_drawn_in_a_file(in_files) ||
           !config_is_enabled(section) ||
           error_set(&task->error, "roi.%s has no shape; give rect, ellipse, ring or polygon",
                     section->name);
}

static void remove_pair(struct config_section *section, const char *key)
{
    size_t kept = 0;
    for (size_t i = 0; i < section->pair_count; i++) {
        if (slice_is(slice_of(key), section->pairs[i].key))
            free(section->pairs[i].entry.value);
        else
            section->pairs[kept++] = section->pairs[i];
    }
    section->pair_count = kept;
}

static bool change(struct config *edits, const struct config *files, struct task *task)
{
    bool is_control = !task->section_kind;
    struct config_section *section = config_open_section(
        edits, slice_of(is_control ? "controls" : task->section_kind->name),
        slice_of(is_control ? "" : task->name), (struct config_origin){0}, &task->error);
    if (!section)
        return false;
    if (task->kind == TASK_DISCARD_EDITS) {
        if (is_control)
            remove_pair(section, task->name);
        else
            clear_keys(section, NULL);
        return true;
    }
    if (is_control)
        return set_key(edits, section, task->name, task->keys.data + sizeof "value", &task->error);

    const struct config_section *in_files = config_find_named(files, section->kind, task->name);
    if (task->kind == TASK_PUT_SECTION)
        return put_section(edits, section, in_files, task);
    clear_keys(section, NULL);
    return !config_is_enabled(in_files) || set_key(edits, section, "enabled", "no", &task->error);
}

static void print_sections(const void *argument, FILE *out)
{
    const struct config *edits = argument;
    for (size_t i = 0; i < edits->section_count; i++) {
        if (edits->sections[i]->kind != &header_kind)
            config_print_given(edits->sections[i], out);
    }
}

static bool print(const struct config *edits, struct buffer *text)
{
    struct buffer sections = {0};
    buffer_print_with(&sections, print_sections, edits);
    if (sections.size > 0)
        buffer_printf(text, "%s%s", header, sections.data);
    bool is_printed = !sections.has_failed && !text->has_failed;
    buffer_free(&sections);
    return is_printed;
}

bool edits_write(const struct config *edits, const struct config *files, struct task *task,
                 struct buffer *text)
{
    struct config *changed = config_clone(edits, NULL, &task->error);
    if (!changed)
        task->outcome = TASK_FAILED;
    else if (task->kind != TASK_LOOK && !change(changed, files, task))
        task->outcome = task->error.errnum ? TASK_FAILED : TASK_REFUSED;
    else if (!print(changed, text))
        task_fail(task, TASK_FAILED, "there is no memory left for the edits");
    config_destroy(changed);
    return task->outcome == TASK_DONE;
}

bool edits_save(const char *path, const char *text, struct error *err)
{
    int failure = text[0] ? file_replace(path, text, 0644) : file_remove(path);
    return !failure || error_set_errno(err, failure, "cannot save the edits in %s", path);
}
