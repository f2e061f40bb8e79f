#include "control/replay.h"

#include <stdlib.h>
#include <string.h>

#include "control/settings.h"
#include "source/source.h"

bool replay_is_late_option(const char *option)
{
    struct slice kind = slice_trim((struct slice){option, strcspn(option, ".")});
    return slice_is(kind, roi_config_kind.name) || slice_is(kind, calc_config_kind.name) ||
           slice_is(kind, rule_config_kind.name);
}

/* Unsets those of the space-separated keys that a file gave; with NULL, all that files gave.
 * Returns whether the section has any key left. */
static bool forget(const struct config_section *section, const char *keys)
{
    bool has_keys = false;
    for (size_t i = 0; i < section->kind->key_count; i++) {
        struct config_entry *entry = (struct config_entry *)&section->entries[i];
        if (entry->origin.file &&
            (!keys || words_contain(keys, slice_of(section->kind->keys[i].name)))) {
            free(entry->value);
            *entry = (struct config_entry){0};
        }
        has_keys = has_keys || entry->value;
    }
    return has_keys;
}

/* As the daemon's own doing, so that no error blames a -s option for it. */
static bool set(struct config *config, const struct config_section *section, const char *key,
                const char *value, struct error *err)
{
    struct config_origin origin = {.layer = ++config->layer_count, .is_saved = true};
    return config_set((struct config_section *)section, slice_of(key), slice_of(value), origin,
                      err);
}

/* Whether the file can be read without those keys. A stream does not say before it is read. */
static bool is_readable_without(const struct config *config, const char *keys)
{
    struct error unused;
    struct config *copy = config_clone(config, &source_config_kind, &unused);
    struct source_settings source = {0};
    struct source_info info = {0};
    if (copy) {
        const struct config_section *section = config_find(copy, &source_config_kind);
        forget(section, keys);
        if (!source_settings_read(section, config_find(copy, &controls_config_kind), &source,
                                  &unused) ||
            !source_type_at(source.type)->inspect(&source, &info, &unused))
            info.format = NULL;
    }
    source_settings_free(&source);
    config_destroy(copy);
    return info.format != NULL;
}

/* The job's size and format describe its own source, so they are kept only for raw frames. The
 * format is also kept where it does no harm, since a clip of a mosaic needs its order. A camera's
 * shift has been applied to any picture that was saved from it. */
static bool replace_source(struct config *config, const char *path, struct error *err)
{
    const struct config_section *section = config_find(config, &source_config_kind);
    const char *type = config_given_text(section, "type");
    bool was_file = type && slice_is(slice_of(type), "file");
    forget(section, "fps frames loop timestamps");
    if (!set(config, section, "type", "file", err) || !set(config, section, "path", path, err))
        return false;

    const char *const choices[] = {was_file ? "size stride" : "size stride shift",
                                   was_file ? "size stride format" : "size stride shift format",
                                   "size stride shift format"};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        if (is_readable_without(config, choices[i])) {
            forget(section, choices[i]);
            break;
        }
    }
    return true;
}

static bool detach_output(struct config *config, const struct config_section *section,
                          struct error *err)
{
    bool is_the_jobs = section->origin.file != NULL;
    if (!forget(section, NULL))
        return set(config, section, "enabled", "no", err);
    return !is_the_jobs || !config_is_enabled(section) || config_is_given(section, "type") ||
           config_fail(err, section, NULL,
                       "a replay opens none of the job's outputs; add one of its own, such as -s "
                       "output.again.type=file -s output.again.path=again.jsonl");
}

bool replay_detach(struct config *config, const char *path, struct error *err)
{
    /* A replay runs flat out, and must not do so at the daemon's priority or on its CPUs. */
    const struct config_section *daemon = config_find(config, &daemon_config_kind);
    forget(daemon, "trace_file realtime_priority cpus latency_log_s");
    forget(config_find(config, &pipeline_config_kind), "busy_poll");

    const struct config_section *http = config_find(config, &http_config_kind);
    if (forget(http, NULL) && config_is_enabled(http))
        return config_fail(err, http, NULL,
                           "a replay serves no page, which would use the job's state_dir; to watch "
                           "a file, make it the source of another job");
    if (!set(config, http, "enabled", "no", err) ||
        (!config_is_given(daemon, "latency_log_s") &&
         !set(config, daemon, "latency_log_s", "0", err)))
        return false;

    for (size_t i = 0; i < config->section_count; i++) {
        if (config->sections[i]->kind == &output_config_kind &&
            !detach_output(config, config->sections[i], err))
            return false;
    }
    return replace_source(config, path, err);
}

bool replay_drop_clips(struct config *config, struct error *err)
{
    for (size_t i = 0; i < config->section_count; i++) {
        const struct config_section *rule = config->sections[i];
        if (rule->kind != &rule_config_kind)
            continue;
        forget(rule, "clip_before clip_after clip_dir");
        if ((config_is_given(rule, "clip_before") || config_is_given(rule, "clip_after")) &&
            !config_is_given(rule, "clip_dir"))
            return config_fail(err, rule, NULL,
                               "a replay's clips need a folder of their own; add -s "
                               "rule.%s.clip_dir=FOLDER",
                               rule->name);
    }
    return true;
}
