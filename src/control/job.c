#include "control/job.h"

#include "base/log.h"
#include "cpu/backend.h"
#include "cuda/backend.h"
#include "output/hub.h"

struct hello job_hello(const struct settings *settings, const struct backend *backend,
                       const struct source_info *info, struct job job)
{
    static const struct wire_layout no_layout = {.record_bytes = sizeof(struct record_header)};

    struct hello hello = {.name = settings->daemon.name,
                          .backend = backend->name,
                          .is_pinned = backend->is_pinned,
                          .layout = &no_layout};
    if (job.plan) {
        hello.timestamp_source = info->timestamp_source;
        hello.format = info->format->name;
        hello.width = info->plane.width;
        hello.height = info->plane.height;
        hello.full_scale = info->full_scale;
        hello.fps = info->fps;
        hello.layout = &job.plan->layout;
        hello.has_same_rois = job.has_same_rois;
        hello.rules = (struct rule_list){job.rules->states, job.rules->count};
    }
    return hello;
}

static struct plan *compile_plan(const struct settings *settings, const struct source_info *info,
                                 uint32_t number, struct error *err)
{
    struct correction correction;
    if (!correction_load(&settings->correction, &info->plane, info->full_scale, &correction, err)) {
        correction_free(&correction);
        return NULL;
    }
    return plan_compile(&(struct plan_request){.number = number,
                                               .plane = info->plane,
                                               .full_scale = info->full_scale,
                                               .rois = settings->rois,
                                               .roi_count = settings->roi_count,
                                               .correction = correction},
                        err);
}

static bool compile(const struct settings *settings, const struct source_info *info,
                    struct job previous, bool is_trial, struct job *job, struct error *err)
{
    struct rules_request request = {settings->rules, settings->rule_count,
                                    .format = {info->plane, info->full_scale, info->fps},
                                    .previous = previous.rules, .is_trial = is_trial};
    uint32_t number = previous.plan ? previous.plan->layout.number + 1 : 1;
    *job = (struct job){0};
    if (!pipeline_ring_frames(&settings->pipeline, &info->plane, &request.ring_frames, err) ||
        !(job->plan = compile_plan(settings, info, number, err)))
        return false;

    request.layout = &job->plan->layout;
    if ((job->rules = rules_compile(&request, err))) {
        /* Only the size of this hello matters, and no back end makes it longer. */
        struct hello hello = job_hello(settings, &(struct backend){.name = "cuda"}, info, *job);
        if (hub_check(settings->outputs, settings->output_count, &hello, err))
            return true;
    }
    job_free(job);
    return false;
}

bool job_compile(const struct settings *settings, const struct source_info *info,
                 struct job previous, struct job *job, struct error *err)
{
    return compile(settings, info, previous, false, job, err);
}

void job_free(struct job *job)
{
    rules_destroy(job->rules);
    plan_destroy(job->plan);
    *job = (struct job){0};
}

bool job_check(const struct settings *settings, bool compiles, struct error *err)
{
    struct source_info info = {0};
    const struct source_type *type = source_type_at(settings->source.type);
    if (!type->inspect(&settings->source, &info, err))
        return false;
    /* An error in the job should not have to wait for a source that takes seconds to open. */
    bool is_slow_to_open = type->slow_open_bytes > 0 && info.plane.bytes > type->slow_open_bytes;
    if (!compiles && !is_slow_to_open)
        return true;
    if (!info.format) {
        if (settings->rois[0].section)
            log_info("the ROIs are checked against the frame when its size is known");
        return true;
    }

    struct job job;
    bool is_compiled = compile(settings, &info, (struct job){0}, true, &job, err);
    job_free(&job);
    return is_compiled;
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
