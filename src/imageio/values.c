#include "imageio/values.h"

#include <math.h>

#include "base/log.h"

enum { PIECE_PIXELS = 512, MOST_CHANNELS = 4 };

static double value_of_half(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31  ? (fraction ? NAN : INFINITY)
                  : exponent == 0 ? ldexp(fraction, -24)
                                  : ldexp(fraction + 1024, exponent - 25);
    return bits >> 15 ? -size : size;
}

#define TYPE(kind, bytes) ((kind)*16 + (bytes))
#define LOAD(kind, type, convert)                                                                  \
    case TYPE(kind, sizeof(type)):                                                                 \
        for (size_t i = 0; i < count; i++)                                                         \
            out[i] = convert(((const type *)samples)[i]);                                          \
        break

static void load(const struct page *page, const uint8_t *samples, size_t count, double *out)
{
    switch (TYPE(page->kind, page->sample_bytes)) {
        LOAD(SAMPLE_UNSIGNED, uint8_t, (double));
        LOAD(SAMPLE_UNSIGNED, uint16_t, (double));
        LOAD(SAMPLE_UNSIGNED, uint32_t, (double));
        LOAD(SAMPLE_UNSIGNED, uint64_t, (double));
        LOAD(SAMPLE_SIGNED, int8_t, (double));
        LOAD(SAMPLE_SIGNED, int16_t, (double));
        LOAD(SAMPLE_SIGNED, int32_t, (double));
        LOAD(SAMPLE_SIGNED, int64_t, (double));
        LOAD(SAMPLE_FLOAT, uint16_t, value_of_half);
        LOAD(SAMPLE_FLOAT, float, (double));
        LOAD(SAMPLE_FLOAT, double, (double));
    default:
        __builtin_unreachable();
    }
}

/* Returns the number of samples that are left. */
static size_t drop_alpha(double *samples, size_t pixel_count, size_t channels)
{
    size_t kept = (channels - 1) | 1;
    for (size_t pixel = 0; kept < channels && pixel < pixel_count; pixel++) {
        for (size_t i = 0; i < kept; i++)
            samples[pixel * kept + i] = samples[pixel * channels + i];
    }
    return pixel_count * kept;
}

/* The addition rounds to the nearest whole number, a tie to the even one, and needs no call. */
static double round_to_whole(double value)
{
    return value + 0x1.8p52 - 0x1.8p52;
}

struct value_survey values_convert(const struct page *page, const uint8_t *samples,
                                   struct sample_range range, size_t value_bytes, uint8_t *values)
{
    struct value_survey survey = {INFINITY, -INFINITY};
    size_t pixel_count = (size_t)page->width * page->height, done = 0;
    double piece[PIECE_PIXELS * MOST_CHANNELS] = {0}, sum = 0;
    for (size_t first = 0; first < pixel_count; first += PIECE_PIXELS) {
        size_t pixels = MIN(pixel_count - first, PIECE_PIXELS);
        load(page, samples + first * page_pixel_bytes(page), pixels * page->channels, piece);
        size_t count = drop_alpha(piece, pixels, page->channels);
        for (size_t i = 0; i < count; i++, done++) {
            double value = piece[i];
            if (isfinite(value)) {
                survey.least = MIN(survey.least, value);
                survey.most = MAX(survey.most, value);
                survey.has_fractions |= value != round_to_whole(value);
                sum += value;
            } else {
                survey.nonfinite_count++;
            }
            if (sample_range_is_set(range))
                value = (value - range.low) / (range.high - range.low) * UINT16_MAX;
            value = value > 0 ? round_to_whole(MIN(value, UINT16_MAX)) : 0;
            if (value_bytes == 2)
                ((uint16_t *)values)[done] = (uint16_t)value;
            else
                values[done] = (uint8_t)value;
        }
    }
    survey.mean = sum / (double)MAX(done - survey.nonfinite_count, 1);
    return survey;
}

static const char *advice_for(enum image_use use)
{
    if (image_use_marks(use))
        return "save it with whole numbers from 0 to 65535";
    return use == IMAGE_AS_SOURCE
               ? "set [source] value_range = low, high to map that range onto 0..65535"
               : "with a file source, [source] value_range = low, high maps both the frames and "
                 "this picture onto 0..65535";
}

static void log_clamping(struct value_policy *policy, const char *path, struct value_survey survey)
{
    if (policy->has_logged_clamping ||
        (survey.least >= policy->range.low && survey.most <= policy->range.high &&
         survey.nonfinite_count == 0))
        return;
    policy->has_logged_clamping = true;
    log_once(LOG_LEVEL_WARNING,
             "%s: its values run from %.10g to %.10g%s; those outside source.value_range become "
             "0 or 65535",
             path, survey.least, survey.most,
             survey.nonfinite_count > 0 ? ", and some are NaN or infinite" : "");
}

bool values_accept(struct value_policy *policy, const struct stack *stack,
                   struct value_survey survey, struct error *err)
{
    if (sample_range_is_set(policy->range)) {
        log_clamping(policy, stack->path, survey);
        return true;
    }

    const char *advice = advice_for(stack->use);
    if (survey.least < 0 || survey.most > UINT16_MAX)
        return error_set_config(err, "its values run from %.10g to %.10g, outside 0..65535; %s",
                                survey.least, survey.most, advice);
    if (survey.nonfinite_count > 0)
        return error_set_config(err, "%zu of its values are NaN, blank or infinite; %s",
                                survey.nonfinite_count, advice);
    /* A dark frame among brighter ones is in their units. */
    policy->has_exceeded_one = policy->has_exceeded_one || survey.most > 1;
    if (survey.has_fractions && !policy->has_exceeded_one)
        return error_set_config(err, "its values are fractions from %.10g to %.10g; %s",
                                survey.least, survey.most, advice);

    if (survey.has_fractions && !policy->has_logged_rounding)
        log_once(LOG_LEVEL_INFO, "%s: its values are rounded to whole numbers", stack->path);
    policy->has_logged_rounding = policy->has_logged_rounding || survey.has_fractions;
    return true;
}
