/* What the CPU part and the CUDA part of the spectrum plugin share. */
#pragma once

#include <roicast/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

struct spectrum {
    uint32_t bins;    /* Half the width, plus one. */
    double low, high; /* The magnitudes that are black and white. */
    size_t magnitudes_field, rgba_field;
    double *partial_sums; /* The CUDA part's, in device memory. */
};

/* Writes one bin of both fields. */
ROICAST_INLINE void spectrum_store(const struct spectrum *spectrum,
                                   const struct roicast_batch *batch, uint32_t frame, uint32_t bin,
                                   double sum_over_rows)
{
    double magnitude = sum_over_rows / batch->height;
    ((double *)roicast_result(batch, frame, spectrum->magnitudes_field))[bin] = magnitude;

    double level = 255 * (magnitude - spectrum->low) / (spectrum->high - spectrum->low);
    uint8_t *rgba = (uint8_t *)roicast_result(batch, frame, spectrum->rgba_field) + (size_t)4 * bin;
    rgba[0] = rgba[1] = rgba[2] = (uint8_t)(level < 0 ? 0 : level > 255 ? 255 : level);
    rgba[3] = 255;
}

/* In spectrum.cu. */
int spectrum_cuda_create(struct spectrum *state, struct roicast_setup *setup);
int spectrum_cuda_enqueue(void *own, const struct roicast_batch *batch);
void spectrum_cuda_destroy(struct spectrum *state);

#ifdef __cplusplus
}
#endif
