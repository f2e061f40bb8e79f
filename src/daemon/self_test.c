#include "daemon/self_test.h"

#include <unistd.h>

#include "base/random.h"
#include "control/job.h"
#include "cpu/backend.h"
#include "cuda/backend.h"
#include "daemon/selftest_case.h"
#include "measure/table.h"

enum { MOST_ROIS = 40, PLUGIN_FRAMES = 16 };

struct candidate {
    bool is_cuda;
    struct cuda_options options;
    bool repeats_kernels; /* It differs from an earlier one only in how the data travels. */
};

static const struct candidate candidates[] = {
    {.is_cuda = false},
    {true, {.is_mapped = false, .download = CUDA_DOWNLOAD_BY_COPY}},
    {true, {.is_mapped = false, .download = CUDA_DOWNLOAD_BY_KERNEL}, .repeats_kernels = true},
    {true, {.is_mapped = true, .download = CUDA_DOWNLOAD_BY_COPY}, .repeats_kernels = true},
    {true, {.is_mapped = true, .download = CUDA_DOWNLOAD_BY_KERNEL}, .repeats_kernels = true},
};

static const struct scene {
    const char *name;
    uint32_t width, height, sample_bytes;
    uint32_t roi_count; /* The first is the whole frame, unless `is_narrow`. */
    uint32_t frame_count;
    bool is_narrow; /* ROIs of a few columns, over all the rows. */
    bool corrects;
    bool is_about_kernels; /* Then once is enough for each set of kernels. */
    uint32_t shift;
    bool is_about_order; /* Then it runs just two passes, of which one reads the previous frame. */
} scenes[] = {
    /* Every kernel: tiles of all sizes at all alignments, and the extremes of each sum. */
    {.name = "one pixel", 1, 1, 2, .roi_count = 1, .frame_count = 8},
    {.name = "odd size, 8 bits",
     531,
     67,
     1,
     .roi_count = MOST_ROIS,
     .frame_count = 8,
     .is_about_kernels = true},
    {.name = "odd size, 16 bits",
     531,
     67,
     2,
     .roi_count = MOST_ROIS,
     .frame_count = 8,
     .is_about_kernels = true},
    {.name = "full tiles, 8 bits",
     1040,
     270,
     1,
     .roi_count = 4,
     .frame_count = 5,
     .is_about_kernels = true},
    {.name = "full tiles, 16 bits",
     1040,
     270,
     2,
     .roi_count = 4,
     .frame_count = 5,
     .is_about_kernels = true},
    {.name = "corrected, 8 bits", 301, 37, 1, .roi_count = 4, .frame_count = 8, .corrects = true},
    {.name = "corrected, 16 bits", 301, 37, 2, .roi_count = 4, .frame_count = 8, .corrects = true},
    {.name = "shifted", 301, 37, 2, .roi_count = 4, .frame_count = 16, .shift = 4},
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

static int32_t random_length(uint64_t *random, uint32_t most)
{
    uint32_t bound = random_below(random, 2) ? most : MIN(most, 20);
    return (int32_t)random_below(random, bound) + 1;
}

static struct shape random_rect(const struct scene *scene, uint32_t index, uint64_t *random)
{
    if (index == 0 && !scene->is_narrow)
        return rect_make(0, 0, (int32_t)scene->width, (int32_t)scene->height);
    int32_t width = random_length(random, scene->is_narrow ? 8 : scene->width);
    int32_t height =
        scene->is_narrow ? (int32_t)scene->height : random_length(random, scene->height);
    int32_t x = (int32_t)random_below(random, scene->width - (uint32_t)width + 1);
    int32_t y = (int32_t)random_below(random, scene->height - (uint32_t)height + 1);
    return rect_make(x, y, width, height);
}

/* As bits for selftest_fill_roi. The first ROI has all, and every ROI at least one. */
static uint64_t choose_measures(const struct scene *scene, uint32_t index, uint64_t *random)
{
    uint64_t all = 0;
    for (size_t i = 0; measure_at(i); i++) {
        if (!scene->is_about_order || words_contain("stats motion", slice_of(measure_at(i)->name)))
            all |= UINT64_C(1) << i;
    }
    return index == 0 || scene->is_about_order ? all : random_next(random) % MAX(all, 1) + 1;
}

static struct plan *make_plan(const struct scene *scene, uint64_t random, struct error *err)
{
    struct roi_settings rois[MOST_ROIS] = {0};
    uint32_t top = (1U << 8 * scene->sample_bytes) - 1;
    struct plan_request request = {plane_make(scene->width, scene->height, scene->sample_bytes),
                                   top - 8, rois, scene->roi_count};
    bool is_made = true;
    for (uint32_t i = 0; is_made && i < scene->roi_count; i++) {
        rois[i].shape = random_rect(scene, i, &random);
        rois[i].background.border = i % 3 == 0 && !scene->is_about_order ? 2 : 0;
        is_made =
            selftest_fill_roi(&rois[i], choose_measures(scene, i, &random), top, &random, err);
    }

    struct plan *plan = NULL;
    if (is_made && (!scene->corrects ||
                    selftest_make_correction(&request.correction, &request.plane, &random, err)))
        plan = plan_compile(&request, err);
    else
        correction_free(&request.correction);
    for (uint32_t i = 0; i < scene->roi_count; i++)
        roi_settings_free(&rois[i]);
    return plan;
}

/* A broken back end cannot be destroyed, and neither can what it uses. */
static void report_failure(const struct backend *backend, const char *what, const char *name,
                           const struct error *err, FILE *out)
{
    fprintf(out, "FAILED   %s: %s: %s\n", what, name, err->text);
    fflush(out);
    if (backend && backend->is_broken)
        _exit(ERROR_FAILURE);
}

static bool test_candidate(const struct candidate *candidate, FILE *out)
{
    char description[sizeof((struct backend *)0)->description] = "cuda";
    uint32_t frame_count = 0;
    for (size_t i = 0; i < COUNT_OF(scenes); i++) {
        if (scenes[i].is_about_kernels && candidate->repeats_kernels)
            continue;
        struct error err;
        struct backend *backend = candidate->is_cuda
                                      ? cuda_backend_create(&candidate->options, &err)
                                      : cpu_backend_create(true, &err);
        if (backend)
            snprintf(description, sizeof description, "%s", backend->description);

        struct plan *plan = backend ? make_plan(&scenes[i], i + 1, &err) : NULL;
        struct selftest_case test = {plan,       plan,  scenes[i].frame_count,
                                     UINT16_MAX, i + 1, scenes[i].shift};
        bool has_passed = plan && selftest_case_run(&test, backend, &err);
        if (!has_passed)
            report_failure(backend, description, scenes[i].name, &err, out);
        plan_destroy(plan);
        if (backend)
            backend->ops->destroy(backend);
        if (!has_passed)
            return false;
        frame_count += test.frame_count;
    }
    fprintf(out, "passed   %s: %u frames equal to scalar\n", description, frame_count);
    fflush(out);
    return true;
}

/* The self-test opens no camera and reads no pipe. */
static bool describe_frames(const struct settings *settings, struct source_info *info,
                            struct error *err)
{
    const struct source_settings *source = &settings->source;
    return source_type_at(source->type)->inspect(source, info, err) &&
           (info->format ||
            error_set(err, "the frame's size is not known without opening the source; add "
                           "-s source.type=synthetic -s source.size=WIDTHxHEIGHT"));
}

static bool has_task_of(const struct task_list *list, const struct measure *plugin)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->tasks[i].type == plugin)
            return true;
    }
    return false;
}

static void report_plugins(const struct plugin_list *plugins, const struct plan *plan, FILE *out)
{
    for (size_t i = 0; i < plugins->count; i++) {
        const struct measure *plugin = plugins->measures[i];
        if (has_task_of(&plan->gpu_tasks, plugin))
            fprintf(out, "passed   plugin %s: %d frames on the GPU agree with the host\n",
                    plugin->name, PLUGIN_FRAMES);
        else
            fprintf(out, "skipped  plugin %s: %s\n", plugin->name,
                    !has_task_of(&plan->host_tasks, plugin) ? "no ROI measures it"
                    : plan->target.cuda_stream              ? "it runs on the host"
                                                            : "there is no GPU to compare with");
    }
}

/* Without a GPU they still run, on the host. */
static bool test_plugins(const struct settings *settings, FILE *out)
{
    struct error err;
    struct source_info info = {0};
    struct plan *plan = NULL, *reference = NULL;
    struct backend *backend = cuda_is_expected()
                                  ? cuda_backend_create(&(struct cuda_options){0}, &err)
                                  : cpu_backend_create(true, &err);
    bool has_passed =
        backend && describe_frames(settings, &info, &err) &&
        (plan = job_compile_plan(settings, &info,
                                 (struct plan_target){SELFTEST_MAX_BATCH, backend->cuda_stream},
                                 &err)) &&
        (reference =
             job_compile_plan(settings, &info, (struct plan_target){SELFTEST_MAX_BATCH}, &err));

    uint16_t value_mask = UINT16_MAX;
    while (info.plane.sample_bytes == 2 && value_mask / 2 >= info.full_scale && value_mask > 1)
        value_mask /= 2;
    has_passed = has_passed && selftest_case_run(&(struct selftest_case){plan, reference,
                                                                         PLUGIN_FRAMES, value_mask},
                                                 backend, &err);
    if (has_passed)
        report_plugins(&settings->plugin_list, plan, out);
    else
        report_failure(backend, "plugins", settings->daemon.name, &err, out);
    plan_destroy(reference);
    plan_destroy(plan);
    if (backend)
        backend->ops->destroy(backend);
    return has_passed;
}

bool self_test_run(const struct settings *settings, FILE *out)
{
    bool has_passed = true;
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        if (!candidates[i].is_cuda || cuda_is_expected())
            has_passed = test_candidate(&candidates[i], out) && has_passed;
    }
    if (!cuda_is_expected())
        fprintf(out, "skipped  cuda: %s\n",
                cuda_is_built() ? "no NVIDIA driver is installed" : "built without nvcc");
    return (settings->plugin_list.count == 0 || test_plugins(settings, out)) && has_passed;
}
