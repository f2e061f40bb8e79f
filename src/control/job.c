#include "control/job.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "control/misfits.h"
#include "cpu/backend.h"
#include "cuda/backend.h"
#include "measure/fields.h"
#include "output/hub.h"
#include "output/view.h"

struct hello job_hello(const struct settings *settings, const struct backend *backend,
                       const struct source_info *info, const struct job *job)
{
    static const struct wire_layout no_layout = {.record_bytes = sizeof(struct record_header)};

    struct hello hello = {.name = settings->daemon.name,
                          .backend = backend->name,
                          .is_pinned = backend->is_pinned,
                          .layout = &no_layout};
    if (job) {
        hello.timestamp_source = info->timestamp_source;
        hello.format = info->format->name;
        hello.width = info->plane.width;
        hello.height = info->plane.height;
        hello.full_scale = info->full_scale;
        hello.fps = info->fps;
        hello.layout = &job->layout;
        hello.calibration = job->shared->plan->calibration;
        hello.has_same_rois = job->keeps_fields;
        hello.rules = (struct rule_list){job->rules->states, job->rules->count};
    }
    return hello;
}

struct plan *job_compile_plan(const struct settings *settings, const struct source_info *info,
                              struct plan_target target, struct error *err)
{
    struct correction correction;
    if (!correction_load(&settings->correction, &info->plane, info->full_scale, &correction, err)) {
        correction_free(&correction);
        return NULL;
    }
    return plan_compile(&(struct plan_request){.plane = info->plane,
                                               .full_scale = info->full_scale,
                                               .rois = settings->rois,
                                               .roi_count = settings->roi_count,
                                               .correction = correction,
                                               .target = target,
                                               .calibration = settings->calibration,
                                               .colour_format = info->colour_format,
                                               .colorimetry = info->colorimetry},
                        err);
}

static void release_plan(struct shared_plan *shared)
{
    if (!shared || --shared->references > 0)
        return;
    plan_destroy(shared->plan);
    settings_release(shared->settings);
    free(shared);
}

static void share_plan(const struct job *previous, struct job *job)
{
    release_plan(job->shared);
    job->shared = previous->shared;
    job->shared->references++;
    job->keeps_plan = true;
}

/* A mask, a dark frame or a plugin may have changed under its name, so the same keys compile too.
 */
static bool find_plan(const struct job_request *request, uint32_t ring_frames, struct job *job,
                      struct error *err)
{
    if (request->keeps_plan) {
        share_plan(request->previous, job);
        return true;
    }
    struct plan_target target = {pipeline_max_batch(&request->first->pipeline, ring_frames),
                                 request->backend ? request->backend->cuda_stream : NULL};
    if (!(job->shared = memory_new(1, sizeof *job->shared, "the plan", err)))
        return false;
    *job->shared =
        (struct shared_plan){1, job_compile_plan(request->latest, request->info, target, err),
                             settings_hold(request->latest)};
    if (!job->shared->plan)
        return false;

    if (request->has_same_roi_keys &&
        plan_reads_the_same(request->previous->shared->plan, job->shared->plan))
        share_plan(request->previous, job);
    return true;
}

/* Every reader that the job keeps to its end must mark its fields here. The rest are not derived.
 */
static bool compile_derivation(const struct settings *running, struct job *job, struct error *err)
{
    bool *is_read =
        memory_new(job->layout.record_bytes / FIELD_ALIGNMENT, sizeof *is_read, "the plan", err);
    bool is_marked = is_read != NULL;
    if (is_marked)
        program_mark_fields(job->program, is_read);
    for (size_t i = 0; is_marked && i < running->output_count; i++)
        is_marked = view_mark_fields(&running->outputs[i], &job->layout, is_read, err);
    if (is_marked)
        job->derivation = derivation_compile(job->shared->plan, is_read, job->reference.sums, err);
    free(is_read);
    return job->derivation != NULL;
}

/* The reference picture is gray. */
static bool check_reference(const struct job *job, struct error *err)
{
    const struct plan *plan = job->shared->plan;
    const struct plan_section *section = program_refers_to_colour(job->program);
    if (section)
        return config_fail(err, section->settings->section, "channel",
                           "the reference picture has only the luma, so reference() cannot take "
                           "this ROI's fields; compare them with a number");
    for (section = plan->sections;
         job->reference.source != REFERENCE_NONE && section < plan->sections + plan->section_count;
         section++) {
        for (size_t i = 0;
             section->channel != CHANNEL_LUMA && i < section->settings->measurement_count; i++) {
            const struct measure *type = section->settings->measurements[i].type;
            if (type->reads_reference)
                return config_fail(err, section->settings->section, "channel",
                                   "the reference picture has only the luma, so %s cannot be "
                                   "measured against it; remove the key or the reference",
                                   type->name);
        }
    }
    return true;
}

static bool give_reference(const struct source_info *info, struct job *job, struct error *err)
{
    if (!check_reference(job, err))
        return false;
    if (job->reference.source == REFERENCE_NONE)
        return true;
    if (program_refers_to_plugin(job->program)) {
        struct plan *second =
            job_compile_plan(job->shared->settings, info, (struct plan_target){1}, err);
        bool is_added =
            second && reference_add_plugins(&job->reference, job->shared->plan, second, err);
        plan_destroy(second);
        if (!is_added)
            return false;
    }
    program_set_reference(job->program, job->reference.record);
    return true;
}

static bool compile(const struct job_request *request, struct job *job, struct error *err)
{
    const struct source_info *info = request->info;
    struct settings running = settings_in_force(request->first, request->latest);
    struct rules_request rules = {running.rules, running.rule_count,
                                  .format = {info->plane, info->full_scale, info->fps,
                                             info->colorimetry.range == RANGE_LIMITED},
                                  .previous = request->previous ? request->previous->rules : NULL,
                                  .only_checks = !request->backend};
    if (!pipeline_ring_frames(&running.pipeline, &info->plane, &rules.ring_frames, err) ||
        !find_plan(request, rules.ring_frames, job, err) ||
        !reference_measure(&running.reference, request->reference_change, job->shared->plan,
                           &job->reference, err))
        return false;

    /* Only the plan knows the plugins' fields. */
    const struct job *previous = request->previous;
    running.rois = job->shared->plan->settings;
    if ((running.plugin_list.count > 0 && !settings_check_names(&running, err)) ||
        !(job->program = rules.program = program_create(
              job->shared->plan, &running.calcs, previous ? previous->program : NULL, err)) ||
        !(job->rules = rules_compile(&rules, err)) || !give_reference(info, job, err))
        return false;
    job->layout = program_layout(job->program);
    job->layout.number = previous ? previous->layout.number + 1 : 1;
    job->keeps_fields =
        previous && job->keeps_plan &&
        calc_list_compare(&previous->settings->calcs, &running.calcs) != CALC_OTHER_FIELDS;

    /* Only the size of this hello matters, and no back end makes it longer. */
    struct hello hello = job_hello(&running, &(struct backend){.name = "cuda"}, info, job);
    return hub_check(running.outputs, running.output_count, &hello, err) &&
           compile_derivation(&running, job, err);
}

struct job *job_compile(const struct job_request *request, struct error *err)
{
    struct job *job = memory_new(1, sizeof *job, "the job", err);
    if (!job)
        return NULL;
    job->settings = settings_hold(request->latest);
    if (compile(request, job, err))
        return job;
    job_destroy(job);
    return NULL;
}

struct job *job_compile_first(const struct job_request *request, struct error *err)
{
    struct job_request rest = *request;
    const struct settings *fewer = settings_hold(request->latest);
    struct job *job = NULL;
    while (fewer) {
        rest.latest = fewer;
        job = job_compile(&rest, err);
        fewer = job ? NULL : misfits_set_aside(rest.latest, request->info, NULL, err);
        if (!fewer)
            settings_log_misfits(rest.latest);
        settings_release(rest.latest);
    }
    return job;
}

void job_destroy(struct job *job)
{
    if (!job)
        return;
    derivation_destroy(job->derivation);
    rules_destroy(job->rules);
    program_destroy(job->program);
    reference_free(&job->reference);
    release_plan(job->shared);
    settings_release(job->settings);
    free(job);
}

struct pipeline_job job_for_pipeline(const struct job *job)
{
    return (struct pipeline_job){job->shared->plan, job->rules, &job->layout, job->derivation,
                                 job->program};
}

bool job_check(const struct settings *first, const struct settings *latest, bool compiles,
               struct error *err)
{
    struct source_info info = {0};
    const struct source_type *type = source_type_at(first->source.type);
    if (!type->inspect(&first->source, &info, err))
        return false;
    /* An error in the job should not have to wait for a source that takes seconds to open. */
    bool is_slow_to_open = type->slow_open_bytes > 0 && info.plane.bytes > type->slow_open_bytes;
    if (!compiles && !is_slow_to_open)
        return true;
    if (!info.format) {
        if (latest->rois[0].section)
            log_info("the ROIs are checked against the frame when its size is known");
        return true;
    }

    struct job *job = job_compile_first(&(struct job_request){first, latest, &info}, err);
    bool is_compiled = job != NULL;
    job_destroy(job);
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
