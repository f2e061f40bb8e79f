/* From a page's samples, of any type, to the values that are measured: 0 to 65,535. */
#pragma once

#include "imageio/stack.h"

/* The samples that are mapped to 0 and to 65,535. All zeros is no mapping. */
struct sample_range {
    double low, high;
};

static inline bool sample_range_is_set(struct sample_range range)
{
    return range.high > range.low;
}

/* What a page's samples were, before any mapping. */
struct value_survey {
    double least, most, mean; /* Of those that are finite. */
    size_t nonfinite_count;
    bool has_fractions;
};

/* Whether the type holds nothing but such values. */
static inline bool page_has_plain_type(const struct page *page)
{
    return page->kind == SAMPLE_UNSIGNED && page->sample_bytes <= 2;
}

/* Writes one value for each pixel, or three for colour, each of `value_bytes`. They are mapped,
 * rounded and clamped; NaN becomes 0. */
struct value_survey values_convert(const struct page *page, const uint8_t *samples,
                                   struct sample_range range, size_t value_bytes, uint8_t *values);

/* What values_accept remembers between the pages of a series. Set `range`, and zero the rest. */
struct value_policy {
    struct sample_range range;
    bool has_exceeded_one, has_logged_rounding, has_logged_clamping;
};

/* Refuses a page that would not keep its values, and logs once what is rounded or clamped. */
MUST_USE bool values_accept(struct value_policy *policy, const struct stack *stack,
                            struct value_survey survey, struct error *err);
