#include "roi/measure.h"

static const struct measure_field fields[] = {{"profile_x", FIELD_REAL, 1}};

static void derive(const struct plan_roi *roi, const struct roi_totals *totals, void *out)
{
    double *means = out;
    for (size_t x = 0; x < roi->section->widest; x++) {
        uint16_t count = x < roi->box.width ? roi->column_counts[x] : 0;
        means[x] = count > 0 ? (double)totals->column_sums[x] / count : NAN;
    }
}

const struct measure measure_profile_x = {
    .name = "profile_x",
    .pass = PASS_COLUMNS,
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
