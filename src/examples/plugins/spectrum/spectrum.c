/* A roicast plugin that gives the magnitudes of each row's DFT, averaged over the ROI's rows, as
 * numbers and as an RGBA line. `range = low, high` gives the magnitudes that are black and white.
 *
 * This file sets it up and has the CPU part. spectrum.cu has the CUDA part. */
#include <fftw3.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "spectrum.h"

struct state {
    struct spectrum spectrum; /* First, so that the CUDA part can take the state for this. */
    double *row, *sums;
    fftw_complex *transform;
    fftw_plan plan;
};

static int read_range(struct spectrum *spectrum, struct roicast_setup *setup)
{
    const char *range = setup->setting(setup, "range");
    spectrum->high = setup->full_scale;
    if (!range)
        return 0;

    char *end;
    spectrum->low = strtod(range, &end);
    const char *second = end + strspn(end, ", ");
    spectrum->high = strtod(second, &end);
    if (end == second || *end || !isfinite(spectrum->high - spectrum->low) ||
        spectrum->low >= spectrum->high)
        return setup->refuse(setup, "range must be low, high with low below high, as in 0, 50000");
    return 0;
}

static int create(struct roicast_setup *setup)
{
    uint32_t width = setup->width, bins = width / 2 + 1;
    if (setup->pixel_count != width * setup->height)
        return setup->refuse(setup, "it needs a rect, without bad pixels");
    if (width < 2 || (width & (width - 1)) != 0)
        return setup->refuse(setup, "the width must be a power of two from 2 up, and is %u", width);

    struct state *state = setup->state = calloc(1, sizeof *state);
    if (!state)
        return setup->refuse(setup, "out of memory");
    struct spectrum *spectrum = &state->spectrum;
    if (read_range(spectrum, setup) != 0)
        return -1;
    spectrum->bins = bins;
    spectrum->magnitudes_field = roicast_add_field(
        setup, (struct roicast_field_spec){
                   .name = "spectrum", .dtype = ROICAST_F64, .shape = {bins}, .tolerance = 1e-12});
    spectrum->rgba_field =
        roicast_add_field(setup, (struct roicast_field_spec){.name = "spectrum_rgba",
                                                             .dtype = ROICAST_U8,
                                                             .shape = {bins, 4},
                                                             .tolerance = 1.5 / 255});

    state->row = fftw_alloc_real(width);
    state->sums = fftw_alloc_real(bins);
    state->transform = fftw_alloc_complex(bins);
    if (!state->row || !state->sums || !state->transform)
        return setup->refuse(setup, "out of memory");
    state->plan = fftw_plan_dft_r2c_1d((int)width, state->row, state->transform, FFTW_ESTIMATE);
#ifdef WITH_CUDA
    if (setup->cuda_stream)
        return spectrum_cuda_create(spectrum, setup);
#endif
    return 0;
}

static void measure(void *own, const struct roicast_batch *batch)
{
    const struct state *state = own;
    uint32_t bins = state->spectrum.bins;
    for (uint32_t frame = 0; frame < batch->frame_count; frame++) {
        memset(state->sums, 0, bins * sizeof state->sums[0]);
        for (uint32_t y = 0; y < batch->height; y++) {
            for (uint32_t x = 0; x < batch->width; x++)
                state->row[x] = roicast_pixel(batch, frame, x, y);
            fftw_execute(state->plan);
            for (uint32_t bin = 0; bin < bins; bin++) {
                const double *value = state->transform[bin];
                state->sums[bin] += sqrt(value[0] * value[0] + value[1] * value[1]);
            }
        }
        for (uint32_t bin = 0; bin < bins; bin++)
            spectrum_store(&state->spectrum, batch, frame, bin, state->sums[bin]);
    }
}

static void destroy(void *own)
{
    struct state *state = own;
#ifdef WITH_CUDA
    spectrum_cuda_destroy(&state->spectrum);
#endif
    if (state->plan)
        fftw_destroy_plan(state->plan);
    fftw_free(state->row);
    fftw_free(state->sums);
    fftw_free(state->transform);
    free(state);
}

const struct roicast_plugin roicast_plugin = {
    .size = sizeof roicast_plugin,
    .abi = ROICAST_PLUGIN_ABI,
    .create = create,
    .measure = measure,
#ifdef WITH_CUDA
    .enqueue = spectrum_cuda_enqueue,
#endif
    .destroy = destroy,
};
