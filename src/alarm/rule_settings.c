#include "alarm/rule_settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "measure/table.h"
#include "roi/layout.h"

enum { MOST_CLIP_FRAMES = 30000 };

static bool copy_slice(char *out, size_t room, const char *start, const char *end)
{
    snprintf(out, room, "%.*s", (int)(end - start), start);
    return (size_t)(end - start) < room;
}

static bool parse_subject(struct slice subject, struct condition *when)
{
    const char *end = subject.start + subject.length;
    const char *first = memchr(subject.start, '.', subject.length);
    const char *last = memrchr(subject.start, '.', subject.length);
    if (!first || first == subject.start || last + 1 == end ||
        !copy_slice(when->section, sizeof when->section, subject.start, first) ||
        !copy_slice(when->suffix, sizeof when->suffix, first, last) ||
        !copy_slice(when->field, sizeof when->field, last + 1, end))
        return false;
    for (char *letter = when->field; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return true;
}

static bool parse_when(const struct config_key *key, const char *text, void *field,
                       struct error *err)
{
    struct condition *when = field;
    const char *sign = strpbrk(text, "<>");
    if (!sign || (sign > text && sign[-1] == '=') ||
        !parse_subject(slice_trim((struct slice){text, (size_t)(sign - text)}), when))
        return error_set_config(err,
                                "'%.60s' is not ROI.FIELD, then <, <=, > or >=, then a number, "
                                "such as beam.max > 60000",
                                text);
    when->is_above = *sign == '>';
    when->includes_limit = sign[1] == '=';

    const char *limit = slice_trim(slice_of(sign + 1 + when->includes_limit)).start;
    if (strpbrk(limit, "<>"))
        return error_set_config(err, "a rule has one comparison; write a rule for each");
    if (!config_parse_real(key, limit, &when->limit, err))
        return false;
    snprintf(when->text, sizeof when->text, "%s%s.%s %c%s %s", when->section, when->suffix,
             when->field, *sign, when->includes_limit ? "=" : "", limit);
    return true;
}

static const struct config_key keys[] = {
    {
        .name = "enabled",
        KEY_BOOL(struct rule_settings, is_enabled),
        .fallback = "yes",
        .help = "With no, this section is left out.",
    },
    {
        .name = "when",
        CONFIG_FIELD(struct rule_settings, when, struct condition, parse_when),
        .min = -1e30,
        .max = 1e30,
        .help = "ROI.FIELD, then <, <=, > or >=, then a number, such as beam.max > 60000.",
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
    if (!config_is_given(section, "when"))
        return config_fail(err, section, NULL, "has no condition; add when = beam.max > 60000");
    settings->clip.is_wanted =
        config_is_given(section, "clip_before") || config_is_given(section, "clip_after");
    if (settings->clip.folder && !settings->clip.is_wanted)
        config_warn(section, "clip_dir", "has no effect without clip_before or clip_after");
    return true;
}

static bool is_cell(const struct shape *shape, const char *suffix)
{
    char *end, spelt[WIRE_SUFFIX_BYTES];
    unsigned long row = strtoul(suffix + (suffix[0] != '\0'), &end, 10);
    unsigned long column = strtoul(end + (end[0] != '\0'), NULL, 10);
    if (row >= shape->grid.height || column >= shape->grid.width)
        return false;
    layout_name_roi(shape, (uint32_t)(row * shape->grid.width + column), spelt);
    return strcmp(spelt, suffix) == 0;
}

static bool check_suffix(const struct condition *when, const struct shape *shape, struct error *err)
{
    const char *name = when->section;
    if (shape->grid.width > 0)
        return is_cell(shape, when->suffix) ||
               error_set_config(err, "%s is a grid; name one cell, from %s.0.0 to %s.%u.%u", name,
                                name, name, shape->grid.height - 1, shape->grid.width - 1);
    if (shape->type->trace_each)
        return when->suffix[0] || error_set_config(err, "%s has labels; name one, as in %s.1.%s",
                                                   name, name, when->field);
    return !when->suffix[0] ||
           error_set_config(err, "%s has no cells or labels; write %s.%s", name, name, when->field);
}

static bool is_measured(const struct roi_settings *roi, const struct measure *type)
{
    for (size_t i = 0; i < roi->measurement_count; i++) {
        if (roi->measurements[i].type == type)
            return true;
    }
    return false;
}

static bool refuse_array(const char *name, struct error *err)
{
    return error_set_config(err, "%s is an array, and a rule compares one number", name);
}

static bool check_field(const struct condition *when, const struct roi_settings *roi,
                        struct error *err)
{
    struct wire_field fields[WIRE_MAX_FIELDS];
    bool is_complete;
    size_t count = roi_settings_list_all_fields(roi, fields, &is_complete), number_count = 0;
    const char *numbers[WIRE_MAX_FIELDS + 1];
    for (size_t i = 0; i < count; i++) {
        if (strcmp(fields[i].name, when->field) == 0)
            return !wire_is_array(&fields[i]) || refuse_array(when->field, err);
        if (!wire_is_array(&fields[i]))
            numbers[number_count++] = fields[i].name;
    }
    numbers[number_count] = NULL;
    if (!is_complete)
        return true;

    const struct wire_field *field;
    const struct measure *owner = measure_with_field(when->field, &field);
    uint32_t index;
    if (!owner)
        return words_choose(&(struct config_words){.list = numbers}, slice_of(when->field), "field",
                            &index, err);
    if (wire_is_array(field))
        return refuse_array(when->field, err);
    if (is_measured(roi, owner))
        return error_set_config(err, "%s has %s only with a background; give it one", roi->name,
                                when->field);
    return error_set_config(err, "%s does not measure %s; add %s to its measure", roi->name,
                            when->field, owner->name);
}

bool rule_settings_check_names(const struct rule_settings *settings,
                               const struct roi_settings *rois, size_t roi_count,
                               const struct registry *roi_names, struct error *err)
{
    const struct condition *when = &settings->when;
    const struct roi_settings *named = registry_find(roi_names, when->section), *alike = rois;
    if (named)
        return (check_suffix(when, &named->shape, err) && check_field(when, named, err)) ||
               config_blame(err, settings->section, "when");
    for (const struct roi_settings *roi = rois; roi < rois + roi_count; roi++) {
        if (slice_is(slice_of(roi->name), when->section))
            alike = roi;
    }
    return config_fail(err, settings->section, "when",
                       "there is no enabled [roi %s]; name one that there is, such as %s",
                       when->section, alike->name);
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
