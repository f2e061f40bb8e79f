#include "source/synthetic/pattern.h"

#include <math.h>

enum { SPOT_PITCH = 16 };

static double bell(double distance, double sigma)
{
    return fabs(distance) > 9 * sigma ? 0 : exp(-distance * distance / (2 * sigma * sigma));
}

static void scale(const double *columns, size_t count, double factor, double *levels)
{
    for (size_t x = 0; x < count; x++)
        levels[x] = columns[x] * factor;
}

static double beam_column(double x, struct config_size frame)
{
    return bell(x - (frame.width - 1) / 2.0, frame.width / 20.0);
}

static void beam_row(double y, struct config_size frame, const double *columns, size_t count,
                     double *levels)
{
    scale(columns, count, bell(y - (frame.height - 1) / 2.0, frame.height / 24.0), levels);
}

/* Each spot is off its cell's centre by up to a pixel, as a lens that is out of focus puts it. */
static double spot_at(double place, uint32_t extent)
{
    double centre = floor(place / SPOT_PITCH) * SPOT_PITCH + (SPOT_PITCH - 1) / 2.0;
    return bell(place - centre - (2 * centre / extent - 1), 2);
}

static double spots_column(double x, struct config_size frame)
{
    return spot_at(x, frame.width);
}

static void spots_row(double y, struct config_size frame, const double *columns, size_t count,
                      double *levels)
{
    scale(columns, count, spot_at(y, frame.height), levels);
}

/* The line's height: it passes over a bump. */
static double line_column(double x, struct config_size frame)
{
    return frame.height * (0.6 - 0.2 * bell(x - frame.width / 2.0, frame.width / 6.0));
}

static void line_row(double y, struct config_size frame, const double *columns, size_t count,
                     double *levels)
{
    (void)frame;
    for (size_t x = 0; x < count; x++)
        levels[x] = bell(y - columns[x], 2);
}

static double leds_column(double x, struct config_size frame)
{
    return bell(fabs(x - frame.width / 2.0) - frame.width / 4.0, frame.width / 32.0);
}

/* Red on the left and green on the right, with the same luma. */
static const double *leds_tint(double x, struct config_size frame)
{
    static const double red[] = {1, 0.1, 0.1}, green[] = {0.1, 0.562, 0.1};
    return x < frame.width / 2.0 ? red : green;
}

static const struct pattern patterns[] = {
    {"beam", false, beam_column, beam_row},
    {"spots", true, spots_column, spots_row},
    {"line", false, line_column, line_row},
    {"leds", true, leds_column, beam_row, leds_tint},
};

const struct pattern *pattern_at(size_t index)
{
    return index < COUNT_OF(patterns) ? &patterns[index] : NULL;
}
