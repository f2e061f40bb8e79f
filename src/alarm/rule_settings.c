#include "alarm/rule_settings.h"

#include <string.h>

#include "base/file.h"

enum { MOST_CLIP_FRAMES = 30000 };

static const struct config_key keys[] = {
    {
        .name = "enabled",
        KEY_BOOL(struct rule_settings, is_enabled),
        .fallback = "yes",
        .help = "With no, this section is left out.",
    },
    {
        .name = "when",
        KEY_TEXT(struct rule_settings, given_when),
        .help = "The condition that raises the rule, such as beam.max > 60000 or isnull(beam.x).",
    },
    {
        .name = "clear_when",
        KEY_TEXT(struct rule_settings, given_clear_when),
        .help = "If it is given, only this condition clears the rule.",
    },
    {
        .name = "for_frames",
        KEY_WHOLE(struct rule_settings, for_frames),
        .fallback = "1",
        .min = 1,
        .max = 1e9,
        .help = "So many measured frames in a row raise the rule, and as many clear it.",
    },
    {
        .name = "clip_before",
        KEY_WHOLE(struct rule_settings, clip.before),
        .max = MOST_CLIP_FRAMES,
        .help = "Save the frame that raises the rule as a clip, with this many before it.",
    },
    {
        .name = "clip_after",
        KEY_WHOLE(struct rule_settings, clip.after),
        .max = MOST_CLIP_FRAMES,
        .help = "The same, with this many after it.",
    },
    {
        .name = "clip_dir",
        KEY_TEXT(struct rule_settings, clip.folder),
        .max = 3800,
        .is_output_path = true,
        .help = "The folder for the clips. By default clips/NAME.",
    },
    {
        .name = "clip_quota_mb",
        KEY_WHOLE(struct rule_settings, clip.quota_mb),
        .fallback = "1024",
        .min = 1,
        .max = 1e9,
        .help = "The most that the clips in that folder take. The oldest are deleted to make room.",
    },
};

const struct config_kind rule_config_kind = {
    .name = "rule",
    .is_named = true,
    .keys = keys,
    .key_count = COUNT_OF(keys),
};

bool rule_settings_read(const struct config_section *section, struct rule_settings *settings,
                        struct error *err)
{
    *settings = (struct rule_settings){.section = section, .name = section->name};
    if (!config_bind(section, settings, err))
        return false;
    if (!settings->is_enabled)
        return true;
    if (!settings->given_when)
        return config_fail(err, section, NULL, "has no condition; add when = beam.max > 60000");
    settings->clip.is_wanted =
        config_is_given(section, "clip_before") || config_is_given(section, "clip_after");
    if (settings->clip.folder && !settings->clip.is_wanted)
        config_warn(section, "clip_dir", "has no effect without clip_before or clip_after");
    return true;
}

bool rule_settings_parse(struct rule_settings *settings, const struct registry *section_names,
                         struct error *err)
{
    return expression_parse(settings->section, "when", section_names, &settings->when, err) &&
           (!settings->given_clear_when ||
            expression_parse(settings->section, "clear_when", section_names, &settings->clear_when,
                             err));
}

void rule_settings_free(struct rule_settings *settings)
{
    expression_free(&settings->when);
    expression_free(&settings->clear_when);
}

bool rule_conditions_are_same(const struct rule_settings *first, const struct rule_settings *second)
{
    const char *a = first->clear_when.text, *b = second->clear_when.text;
    return strcmp(first->when.text, second->when.text) == 0 && strcmp(a ? a : "", b ? b : "") == 0;
}

void rule_clip_folder(const struct rule_settings *settings, char folder[PATH_MAX])
{
    if (settings->clip.folder)
        snprintf(folder, PATH_MAX, "%s", settings->clip.folder);
    else
        snprintf(folder, PATH_MAX, "clips/%s", settings->name);
}

bool rule_settings_claim(const struct rule_settings *settings, struct registry *folders,
                         struct error *err)
{
    if (!settings->clip.is_wanted)
        return true;
    char path[PATH_MAX];
    rule_clip_folder(settings, path);
    struct path_identity folder = path_identify(path);
    const struct rule_settings *earlier = registry_find(folders, folder.text);
    if (!earlier)
        return registry_add(folders, folder.text, settings, err);
    return settings->clip.quota_mb == earlier->clip.quota_mb ||
           config_fail(err, settings->section, "clip_quota_mb",
                       "rule %s keeps the same folder within %u MiB; give both one quota, or each "
                       "its own clip_dir",
                       earlier->name, earlier->clip.quota_mb);
}
