#include "roi/settings.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"

bool roi_settings_add(struct roi_settings *settings, const struct measure *type, struct error *err)
{
    struct measurement *list =
        realloc(settings->measurements, (settings->measurement_count + 1) * sizeof *list);
    if (!list)
        return error_set_errno(err, ENOMEM, "cannot keep an ROI's measurements");
    settings->measurements = list;
    struct measurement *added = &list[settings->measurement_count++];
    *added = (struct measurement){type};
    return type->keys.settings_bytes == 0 ||
           (added->settings = config_bind_table(settings->section, &type->keys, err));
}

bool roi_settings_copy(const struct roi_settings *from, struct roi_settings *copy,
                       struct error *err)
{
    const char *what = "an ROI's measurements";
    *copy = *from;
    copy->measurement_count = 0;
    copy->measurements = memory_new(from->measurement_count, sizeof *copy->measurements, what, err);
    for (size_t i = 0; copy->measurements && i < from->measurement_count; i++) {
        struct measurement *own = &copy->measurements[copy->measurement_count++];
        own->type = from->measurements[i].type;
        size_t bytes = own->type->keys.settings_bytes;
        if (bytes == 0)
            continue;
        if (!(own->settings = memory_new(1, bytes, what, err)))
            return false;
        memcpy(own->settings, from->measurements[i].settings, bytes);
    }
    return copy->measurements != NULL;
}

void roi_settings_free(struct roi_settings *settings)
{
    for (size_t i = 0; i < settings->measurement_count; i++)
        free(settings->measurements[i].settings);
    free(settings->measurements);
    settings->measurements = NULL;
    settings->measurement_count = 0;
}

size_t roi_settings_list_fields(const struct roi_settings *settings, size_t measurement,
                                struct wire_field fields[WIRE_MAX_FIELDS])
{
    const struct measurement *own = &settings->measurements[measurement];
    const struct measure *type = own->type;
    for (size_t i = 0; i < type->field_count; i++)
        fields[i] = type->fields[i];
    return type->adapt_fields ? type->adapt_fields(fields, settings, own->settings)
                              : type->field_count;
}

size_t roi_settings_list_all_fields(const struct roi_settings *settings,
                                    struct wire_field fields[WIRE_MAX_FIELDS], bool *is_complete)
{
    size_t count = 0;
    *is_complete = true;
    for (size_t i = 0; i < settings->measurement_count; i++) {
        struct wire_field own[WIRE_MAX_FIELDS];
        size_t own_count = roi_settings_list_fields(settings, i, own);
        *is_complete = *is_complete && own_count > 0;
        for (size_t j = 0; j < own_count && count < WIRE_MAX_FIELDS; j++)
            fields[count++] = own[j];
    }
    return count;
}
