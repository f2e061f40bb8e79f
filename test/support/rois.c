#include "test/support/rois.h"

#include <stdlib.h>

#include "base/memory.h"
#include "measure/table.h"

/* So that a leak checker finds them. */
static struct roi_settings *made;
static size_t made_count, made_capacity;

struct roi_settings roi_make(struct shape shape, const char *measures)
{
    struct error err;
    struct roi_settings roi = {.name = "roi", .shape = shape};
    for (size_t i = 0; measure_at(i); i++) {
        if ((!measures || words_contain(measures, slice_of(measure_at(i)->name))) &&
            !roi_settings_add(&roi, measure_at(i), &err))
            abort();
    }
    if (!(made = memory_grow(made, &made_capacity, made_count + 1, sizeof roi, "ROIs", &err)))
        abort();
    return made[made_count++] = roi;
}

void roi_set(const struct roi_settings *roi, const char *key, uint32_t value)
{
    for (size_t i = 0; i < roi->measurement_count; i++) {
        const struct config_table *table = &roi->measurements[i].type->keys;
        for (size_t j = 0; j < table->key_count; j++) {
            if (strcmp(table->keys[j].name, key) == 0)
                memcpy((char *)roi->measurements[i].settings + table->keys[j].offset, &value,
                       sizeof value);
        }
    }
}

const struct plan_pass *plan_pass_named(const struct plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->pass_count; i++) {
        if (strcmp(plan->passes[i].type->name, name) == 0)
            return &plan->passes[i];
    }
    return NULL;
}
