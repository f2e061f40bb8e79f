#include "calc/settings.h"

#include <stdlib.h>

#include "base/memory.h"
#include "wire/message.h"

static const struct config_key keys[] = {
    {
        .name = "enabled",
        KEY_BOOL(struct calc_settings, is_enabled),
        .fallback = "yes",
        .help = "With no, this section is left out.",
    },
};

const struct config_kind calc_config_kind = {
    .name = "calc",
    .is_named = true,
    .keys = keys,
    .key_count = COUNT_OF(keys),
    .free_keys_help = "Any other key is a field with its expression, as in share = a.sum / b.sum.",
};

_Static_assert((int)CONFIG_MAX_PAIRS <= WIRE_MAX_FIELDS && (int)CONFIG_NAME_BYTES < WIRE_NAME_BYTES,
               "every key can be a field");

bool calc_settings_read(const struct config_section *section, struct calc_settings *settings,
                        struct error *err)
{
    *settings = (struct calc_settings){0};
    if (!config_bind(section, settings, err))
        return false;
    if (!settings->is_enabled)
        return true;
    size_t room = section->pair_count + 1;
    if (!(settings->fields = memory_new(room, sizeof *settings->fields, "a [calc]", err)) ||
        !(settings->expressions = memory_new(room, sizeof *settings->expressions, "a [calc]", err)))
        return false;

    for (size_t i = 0; i < section->pair_count; i++) {
        const char *key = section->pairs[i].key;
        if (!section->pairs[i].entry.value)
            continue;
        if (wire_is_first_array_name(key))
            return config_fail(err, section, key,
                               "clients take a field of this name for an array; choose another");
        struct wire_field *field = &settings->fields[settings->count];
        *field = (struct wire_field){.type = FIELD_REAL,
                                     .offset = (uint32_t)(settings->count++ * sizeof(double)),
                                     .length = 1,
                                     .name_length = (uint32_t)strlen(key)};
        memcpy(field->name, key, field->name_length);
    }
    settings->measure = (struct measure){
        .name = section->name, .fields = settings->fields, .field_count = settings->count};
    settings->measurement.type = &settings->measure;
    settings->roi =
        (struct roi_settings){section, section->name, .is_enabled = true,
                              .measurements = &settings->measurement, .measurement_count = 1};
    return settings->count > 0 ||
           config_fail(err, section, NULL, "has no key; add one, such as share = a.sum / b.sum");
}

bool calc_settings_parse(struct calc_settings *settings, const struct registry *section_names,
                         struct error *err)
{
    for (size_t i = 0; i < settings->count; i++) {
        if (!expression_parse(settings->roi.section, settings->fields[i].name, section_names,
                              &settings->expressions[i], err))
            return false;
    }
    return true;
}

void calc_settings_free(struct calc_settings *settings)
{
    for (size_t i = 0; i < settings->count; i++)
        expression_free(&settings->expressions[i]);
    free(settings->expressions);
    free(settings->fields);
}

enum calc_likeness calc_list_compare(const struct calc_list *first, const struct calc_list *second)
{
    enum calc_likeness likeness = CALC_SAME_EXPRESSIONS;
    if (first->count != second->count)
        return CALC_OTHER_FIELDS;
    for (size_t i = 0; i < first->count; i++) {
        const struct calc_settings *a = &first->sections[i], *b = &second->sections[i];
        if (a->count != b->count || strcmp(a->roi.name, b->roi.name) != 0)
            return CALC_OTHER_FIELDS;
        for (size_t j = 0; j < a->count; j++) {
            if (strcmp(a->fields[j].name, b->fields[j].name) != 0)
                return CALC_OTHER_FIELDS;
            if (strcmp(a->expressions[j].text, b->expressions[j].text) != 0)
                likeness = CALC_SAME_FIELDS;
        }
    }
    return likeness;
}
