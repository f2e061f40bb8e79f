/* The [correction] section, and the maps that it makes for one frame size. */
#pragma once

#include "imageio/values.h"
#include "roi/measure.h"

struct correction_settings {
    const struct config_section *section;
    const char *dark, *flat, *bad_pixels; /* Paths; NULL when not given. */
    uint32_t pedestal;
    struct sample_range value_range; /* The source's. */
};

extern const struct config_kind correction_config_kind;

MUST_USE bool correction_settings_read(const struct config_section *section,
                                       struct sample_range value_range,
                                       struct correction_settings *settings, struct error *err);

/* All zeros is no correction. */
struct correction {
    struct plane plane; /* Of the corrected frame, which has 16 bits. */
    uint16_t *dark;     /* NULL unless values change. This and `gain` have the plane's rows. */
    uint32_t *gain;
    uint32_t pedestal;
    uint8_t *is_bad; /* 0 or 1, in rows without padding. NULL if there can be none. */
};

/* Free the correction whatever the result of either. The first makes maps of zeros. */
MUST_USE bool correction_allocate(struct correction *correction, const struct plane *frame,
                                  struct error *err);
MUST_USE bool correction_load(const struct correction_settings *settings, const struct plane *frame,
                              uint32_t full_scale, struct correction *correction,
                              struct error *err);
void correction_free(struct correction *correction);

struct correction_maps correction_maps(const struct correction *correction);

/* It runs first. It writes no sums, but the corrected frame that the other passes read. */
extern const struct pass correction_pass;
cpu_kernel vector_correct;
