#include "test/support/shapes.h"

#include <math.h>

#include "base/random.h"

static bool trace_disc(const struct shape *disc, struct span_list *list, struct error *err)
{
    double radius = disc->width / 2.0, centre = (disc->width - 1) / 2.0;
    for (int32_t row = 0; row < disc->height; row++) {
        double reach = sqrt(radius * radius - (row - centre) * (row - centre));
        if (!span_list_add(list, disc->y + row, disc->x + (int32_t)ceil(centre - reach),
                           disc->x + (int32_t)floor(centre + reach) + 1, err))
            return false;
    }
    return true;
}

struct shape disc_make(int32_t x, int32_t y, int32_t diameter)
{
    static const struct shape_type type = {"disc", trace_disc};
    return (struct shape){&type, x, y, diameter, diameter};
}

static bool trace_speckle(const struct shape *box, struct span_list *list, struct error *err)
{
    uint64_t random = (uint64_t)box->x << 32 | (uint32_t)box->width;
    for (int32_t y = box->y; y < box->y + box->height; y++) {
        int32_t x = box->x + (y == box->y ? 0 : (int32_t)random_below(&random, 60));
        while (x < box->x + box->width) {
            int32_t end = x + 1 + (int32_t)random_below(&random, 40);
            if (!span_list_add(list, y, x, MIN(end, box->x + box->width), err))
                return false;
            x = end + 1 + (int32_t)random_below(&random, 50);
        }
    }
    return true;
}

struct shape speckle_make(int32_t x, int32_t y, int32_t width, int32_t height)
{
    static const struct shape_type type = {"speckle", trace_speckle};
    return (struct shape){&type, x, y, width, height};
}
