#include "measure/table.h"

#include <strings.h>

#define MEASURES(ROW)                                                                              \
    ROW(stats)                                                                                     \
    ROW(centroid)                                                                                  \
    ROW(peak)                                                                                      \
    ROW(profile_x)                                                                                 \
    ROW(profile_y)                                                                                 \
    ROW(rgba_line)                                                                                 \
    ROW(ridge)                                                                                     \
    ROW(histogram)                                                                                 \
    ROW(motion)                                                                                    \
    ROW(focus)                                                                                     \
    ROW(pixels)                                                                                    \
    ROW(fit_x)                                                                                     \
    ROW(fit_y)                                                                                     \
    ROW(fwhm)                                                                                      \
    ROW(slopes)                                                                                    \
    ROW(beam)

#define DECLARE(name) extern const struct measure measure_##name;
#define ADDRESS(name) &measure_##name,

MEASURES(DECLARE)
static const struct measure *const measures[] = {MEASURES(ADDRESS)};

const struct measure *measure_at(size_t index)
{
    return index < COUNT_OF(measures) ? measures[index] : NULL;
}

const struct measure *measure_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(measures); i++) {
        if (strcasecmp(measures[i]->name, name) == 0)
            return measures[i];
    }
    return NULL;
}

const struct measure *measure_with_field(const char *name, const struct wire_field **field)
{
    for (size_t i = 0; i < COUNT_OF(measures); i++) {
        for (size_t j = 0; j < measures[i]->field_count; j++) {
            *field = &measures[i]->fields[j];
            if (strcmp((*field)->name, name) == 0)
                return measures[i];
        }
    }
    return NULL;
}
