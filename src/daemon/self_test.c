#include "daemon/self_test.h"

#include <unistd.h>

#include "cpu/backend.h"
#include "cuda/backend.h"
#include "daemon/trial.h"

struct candidate {
    bool is_cuda;
    struct cuda_options options;
};

static const struct candidate candidates[] = {
    {.is_cuda = false},
    {true, {.is_mapped = false, .download = CUDA_DOWNLOAD_BY_COPY}},
    {true, {.is_mapped = false, .download = CUDA_DOWNLOAD_BY_KERNEL}},
    {true, {.is_mapped = true, .download = CUDA_DOWNLOAD_BY_COPY}},
    {true, {.is_mapped = true, .download = CUDA_DOWNLOAD_BY_KERNEL}},
};

static const struct trial trials[] = {
    /* Every kernel: tiles of all sizes at all alignments, and the extremes of each sum. */
    {.name = "one pixel", 1, 1, 2, .roi_count = 1, .frame_count = 8},
    {.name = "odd size, 8 bits", 531, 67, 1, .roi_count = 40, .frame_count = 8},
    {.name = "odd size, 16 bits", 531, 67, 2, .roi_count = 40, .frame_count = 8},
    {.name = "full tiles, 8 bits", 1040, 270, 1, .roi_count = 4, .frame_count = 5},
    {.name = "full tiles, 16 bits", 1040, 270, 2, .roi_count = 4, .frame_count = 5},
    {.name = "corrected, 8 bits", 301, 37, 1, .roi_count = 4, .frame_count = 8, .corrects = true},
    {.name = "corrected, 16 bits", 301, 37, 2, .roi_count = 4, .frame_count = 8, .corrects = true},
    /* The order of the streams: every slot is refilled as soon as it is free, so a stage that
     * runs early meets another frame's data. With large frames the copies take longest. */
    {.name = "many batches", 96, 24, 2, .roi_count = 6, .frame_count = 600, .is_about_order = true},
    {.name = "long copies",
     4096,
     512,
     2,
     .roi_count = 3,
     .frame_count = 30,
     .is_narrow = true,
     .is_about_order = true},
};

static bool test_candidate(const struct candidate *candidate, FILE *out)
{
    char description[sizeof((struct backend *)0)->description] = "cuda";
    uint32_t frame_count = 0;
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        struct error err;
        struct backend *backend = candidate->is_cuda
                                      ? cuda_backend_create(&candidate->options, &err)
                                      : cpu_backend_create(true, &err);
        if (backend)
            snprintf(description, sizeof description, "%s", backend->description);

        bool is_broken = false;
        if (!backend || !trial_run(&trials[i], backend, i + 1, &is_broken, &err)) {
            fprintf(out, "FAILED   %s: %s: %s\n", description, trials[i].name, err.text);
            fflush(out);
            if (is_broken)
                _exit(ERROR_FAILURE);
            return false;
        }
        frame_count += trials[i].frame_count;
    }
    fprintf(out, "passed   %s: %u frames equal to scalar\n", description, frame_count);
    fflush(out);
    return true;
}

bool self_test_run(FILE *out)
{
    bool has_passed = true;
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        if (!candidates[i].is_cuda || cuda_is_expected())
            has_passed = test_candidate(&candidates[i], out) && has_passed;
    }
    if (!cuda_is_expected())
        fprintf(out, "skipped  cuda: %s\n",
                cuda_is_built() ? "no NVIDIA driver is installed" : "built without nvcc");
    return has_passed;
}
