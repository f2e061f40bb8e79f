#include "daemon/job.h"

#include "base/log.h"
#include "cpu/backend.h"
#include "cuda/backend.h"
#include "output/hub.h"

struct hello job_hello(const struct settings *settings, const struct backend *backend,
                       const struct source_info *info, const struct plan *plan)
{
    static const struct wire_layout no_layout = {.record_bytes = sizeof(struct record_header)};

    struct hello hello = {.name = settings->daemon.name,
                          .backend = backend->name,
                          .is_pinned = backend->is_pinned,
                          .layout = &no_layout};
    if (plan) {
        hello.timestamp_source = info->timestamp_source;
        hello.format = info->format->name;
        hello.width = info->plane.width;
        hello.height = info->plane.height;
        hello.full_scale = info->full_scale;
        hello.fps = info->fps;
        hello.layout = &plan->layout;
    }
    return hello;
}

struct plan *job_compile(const struct settings *settings, const struct source_info *info,
                         uint32_t number, struct error *err)
{
    uint32_t ring_frames;
    if (!pipeline_ring_frames(&settings->pipeline, &info->plane, &ring_frames, err))
        return NULL;

    struct correction correction;
    if (!correction_load(&settings->correction, &info->plane, info->full_scale, &correction, err)) {
        correction_free(&correction);
        return NULL;
    }
    struct plan *plan = plan_compile(&(struct plan_request){.number = number,
                                                            .plane = info->plane,
                                                            .full_scale = info->full_scale,
                                                            .rois = settings->rois,
                                                            .roi_count = settings->roi_count,
                                                            .correction = correction},
                                     err);
    if (!plan)
        return NULL;

    /* Only the size of this hello matters, and no back end makes it longer. */
    struct hello hello = job_hello(settings, &(struct backend){.name = "cuda"}, info, plan);
    if (hub_check(settings->outputs, settings->output_count, &hello, err))
        return plan;
    plan_destroy(plan);
    return NULL;
}

bool job_check(const struct settings *settings, bool compiles, struct error *err)
{
    struct source_info info = {0};
    if (!source_type_at(settings->source.type)->inspect(&settings->source, &info, err))
        return false;
    if (!compiles)
        return true;
    if (!info.format) {
        if (settings->rois[0].section)
            log_info("the ROIs are checked against the frame when its size is known");
        return true;
    }

    struct plan *plan = job_compile(settings, &info, 1, err);
    plan_destroy(plan);
    return plan != NULL;
}

struct backend *job_create_backend(const struct pipeline_settings *settings, struct error *err)
{
    struct backend *backend = NULL;
    struct error no_gpu;
    if (settings->backend != BACKEND_CPU)
        backend = cuda_backend_create(
            &(struct cuda_options){.is_mapped = settings->memory == MEMORY_MAPPED}, &no_gpu);

    if (backend) {
        log_info("back end: %s%s", backend->description,
                 settings->backend == BACKEND_AUTO ? ", because the GPU works" : "");
    } else if (settings->backend == BACKEND_CUDA) {
        error_set(err, "the cuda back end cannot run: %s", no_gpu.text);
        config_place_error(err, settings->section, "backend");
    } else if ((backend = cpu_backend_create(settings->use_simd, err))) {
        if (settings->backend == BACKEND_CPU)
            log_info("back end: %s", backend->description);
        else
            log_line(cuda_is_expected() ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
                     "back end: %s, because %s", backend->description, no_gpu.text);
    }
    return backend;
}
