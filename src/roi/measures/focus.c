#include "roi/measure.h"

static const struct wire_field fields[] = {{"focus", FIELD_REAL}};

static void derive(const struct reading *reading, void *out)
{
    int64_t count = 0, sum = 0;
    wide_int squares = 0;
    struct tile_reading part;
    for (uint32_t i = 0; (part = tile_at(reading, PASS_FOCUS, i)).tile; i++) {
        const struct tile_focus *tile = part.sums;
        count += part.tile->pixel_count;
        sum += tile->sum;
        squares += tile->squares;
    }
    *(double *)out = count > 0 ? spread_of(squares, sum, count) / (double)(count * count) : NAN;
}

const struct measure measure_focus = {
    .name = "focus",
    .passes = PASS_BIT(PASS_FOCUS),
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
