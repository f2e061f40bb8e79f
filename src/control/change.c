#include "control/change.h"

#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/memory.h"
#include "config/difference.h"
#include "config/document.h"
#include "config/words.h"
#include "control/camera_controls.h"
#include "control/edits.h"
#include "control/misfits.h"
#include "output/hub.h"

static bool refuse(struct task *task)
{
    task->outcome = task->error.code == ERROR_CONFIG ? TASK_REFUSED : TASK_FAILED;
    return false;
}

/* Whether the task asks for something that can be. */
static bool is_in_order(struct config_change *change)
{
    struct task *task = change->task;
    const struct active_config *active = change->active;
    const char *path = active->input->config_path;
    struct stat file;
    if (task->kind == TASK_RELOAD && path && stat(path, &file) == 0 && !S_ISREG(file.st_mode))
        return task_fail(task, TASK_REFUSED, "%s is no regular file, so it cannot be read again",
                         path);
    const struct config_kind *kind = task->section_kind;
    if (task->kind == TASK_PUT_SECTION && !active->job)
        return task_fail(task, TASK_UNAVAILABLE,
                         "no camera has been seen yet, so the %s cannot be checked",
                         task_section_noun(task));
    /* One that is enabled in the edits may be set aside. */
    if (task->kind != TASK_DELETE_SECTION ||
        config_is_enabled(config_find_named(active->latest->edits, kind, task->name)))
        return true;
    if (kind == &roi_config_kind && !active->latest->rois[0].section)
        return task_fail(
            task, TASK_NOT_FOUND,
            "there is no ROI to delete; the whole frame is measured until there is one");
    return config_is_enabled(config_find_named(active->latest->config, kind, task->name)) ||
           task_fail(task, TASK_NOT_FOUND, "there is no [%s %s]", kind->name, task->name);
}

/* `text` becomes that of the edits, unless the files are read. */
static bool load(struct config_change *change, struct buffer *text)
{
    struct task *task = change->task;
    const struct active_config *active = change->active;
    const struct settings *latest = active->latest;
    bool discards_all = task->kind == TASK_DISCARD_EDITS && !task->name[0];
    if (task->kind != TASK_RELOAD && !discards_all &&
        !edits_write(latest->edits, latest->files, task, text))
        return false;

    struct settings *settings = memory_new(1, sizeof *settings, "the configuration", &task->error);
    change->settings = settings;
    return (settings &&
            (task->kind == TASK_RELOAD
                 ? settings_load(active->input, active->first, settings, &task->error)
                 : settings_revise(latest, buffer_text(text), settings, &task->error))) ||
           refuse(task);
}

static bool is_part_of_plan(const struct config_section *section)
{
    return section->kind == &roi_config_kind || section->kind == &correction_config_kind ||
           section->kind == &calibration_config_kind || section->kind == &plugin_config_kind;
}

/* A change of these makes a new job, which can keep the plan. */
static bool is_after_plan(const struct config_section *section)
{
    return section->kind == &calc_config_kind || section->kind == &rule_config_kind ||
           section->kind == &reference_config_kind;
}

struct changes {
    bool in_plan, after_plan;
};

static void note_change(void *argument, const struct config_difference *difference)
{
    struct changes *changes = argument;
    changes->in_plan |= is_part_of_plan(difference->section);
    changes->after_plan |= is_after_plan(difference->section);
}

/* The certificate can change while the daemon runs, but turning HTTPS on or off takes a restart. */
static bool keeps_https(const struct config_change *change)
{
    return http_settings_have_tls(&change->active->first->http) &&
           http_settings_have_tls(&change->settings->http);
}

static void note_restart(void *argument, const struct config_difference *difference)
{
    struct config_change *change = argument;
    struct buffer *names = &change->restart_needed;
    const struct config_section *section = difference->section;
    if (section->kind == &http_config_kind && keeps_https(change) &&
        words_contain("cert_file key_file", slice_of(difference->key)))
        return;
    if (!is_part_of_plan(section) && !is_after_plan(section) &&
        section->kind != &controls_config_kind && strcmp(difference->key, "log_level") != 0)
        buffer_printf(names, " %s.%s%s%s", section->kind->name, section->name,
                      section->name[0] ? "." : "", difference->key);
}

/* The new ROIs go to the outputs that are running, whatever the files now say of those. */
static bool compile(struct config_change *change, struct error *err)
{
    const struct active_config *active = change->active;
    struct settings running = settings_in_force(active->first, change->settings);
    size_t output;
    if (!settings_check_outputs(&running, &output, err))
        return err->code == ERROR_CONFIG &&
               error_add_context(
                   err,
                   "output %s keeps its rois and fields until a restart, and as it was started",
                   running.outputs[output].name);
    if (!active->job)
        return !source_type_at(running.source.type)->is_camera ||
               job_check(active->first, change->settings, true, err);

    struct changes changes = {
        .after_plan = !settings_have_same_expressions(active->job->settings, change->settings)};
    config_compare(active->job->settings->config, change->settings->config, note_change, &changes);
    if (!changes.in_plan && !changes.after_plan && change->task->kind != TASK_RELOAD)
        return true;
    struct job *job = change->job =
        job_compile(&(struct job_request){active->first, change->settings, &active->info,
                                          active->backend, active->job, !changes.in_plan},
                    err);
    if (job && job->keeps_plan && !changes.after_plan &&
        reference_is_same(&job->reference, &active->job->reference)) {
        job_destroy(job);
        change->job = NULL;
        return true;
    }
    if (!job || !pipeline_prepare(active->pipeline, job_for_pipeline(job), job->keeps_plan, err))
        return false;
    struct hello before = job_hello(&running, active->backend, &active->info, active->job);
    struct hello hello = job_hello(&running, active->backend, &active->info, job);
    return hub_check_memory(running.outputs, running.output_count, &before, &hello, err);
}

/* The edit that is being made has to fit. Earlier ones that do not are set aside. */
static bool compile_what_fits(struct config_change *change, struct error *err)
{
    const struct task *task = change->task;
    while (!compile(change, err)) {
        const struct config_section *exempt =
            task->kind == TASK_PUT_SECTION
                ? config_find_named(change->settings->edits, task->section_kind, task->name)
                : NULL;
        const struct settings *rest =
            change->active->job && !change->job
                ? misfits_set_aside(change->settings, &change->active->info, exempt, err)
                : NULL;
        if (!rest)
            return false;
        settings_release(change->settings);
        change->settings = rest;
    }
    return true;
}

/* A new job with the settings and the plan that are in force. */
static bool recompile(struct config_change *change, enum reference_change reference,
                      struct error *err)
{
    const struct active_config *active = change->active;
    change->job = job_compile(
        &(struct job_request){active->first, active->job->settings, &active->info, active->backend,
                              active->job, .keeps_plan = true, .reference_change = reference},
        err);
    return change->job &&
           pipeline_prepare(active->pipeline, job_for_pipeline(change->job), true, err);
}

static bool follow_camera(struct config_change *change, struct error *err)
{
    return recompile(change, REFERENCE_KEEP, err) ||
           error_add_context(err, "hello cannot follow the camera");
}

static bool change_reference(struct config_change *change, struct error *err)
{
    const struct active_config *active = change->active;
    const struct reference_settings *settings = &active->first->reference;
    if (change->task->kind == TASK_CLEAR_REFERENCE) {
        bool is_in_use = active->job && active->job->reference.source == REFERENCE_LIVE;
        return (!is_in_use || recompile(change, REFERENCE_DISCARD, err)) &&
               reference_commit(settings, REFERENCE_DISCARD, err);
    }
    if (!reference_stage(settings, &change->task->picture, err))
        return false;
    if (recompile(change, REFERENCE_REPLACE, err))
        return reference_commit(settings, REFERENCE_REPLACE, err);
    reference_abandon(settings);
    return false;
}

static bool prepare(struct config_change *change, struct buffer *text)
{
    struct task *task = change->task;
    const struct active_config *active = change->active;
    if (task->kind == TASK_FOLLOW_CAMERA)
        return follow_camera(change, &task->error) || refuse(task);
    if (task->kind == TASK_SET_REFERENCE || task->kind == TASK_CLEAR_REFERENCE)
        return change_reference(change, &task->error) || refuse(task);
    bool is_kept = true;
    if (!is_in_order(change) ||
        (task->kind == TASK_SET_CONTROL && !camera_controls_set_one(change, &is_kept)))
        return false;
    if (!is_kept)
        return true;
    if (!load(change, text))
        return false;

    if (task->kind == TASK_RELOAD && keeps_https(change) &&
        !http_settings_load_tls(&change->settings->http, &change->tls, &task->error))
        return refuse(task);
    if (!compile_what_fits(change, &task->error))
        return refuse(task);
    const struct config *config = change->settings->config;
    if (!(change->controls = config_clone(config, &controls_config_kind, &task->error)))
        return refuse(task);
    config_compare(active->first->config, config, note_restart, change);
    if (active->first->http.is_enabled != change->settings->http.is_enabled &&
        !strstr(buffer_text(&change->restart_needed), " http.enabled"))
        buffer_printf(&change->restart_needed, " http.enabled");
    if (!camera_controls_apply(change))
        return false;
    if (!camera_controls_defer(change, &task->error))
        return refuse(task);
    if (change->restart_needed.has_failed)
        return task_fail(task, TASK_FAILED, "there is no memory left to compare the changes");
    if (task->kind == TASK_RELOAD)
        return true;
    change->is_saved = edits_save(active->first->edits_path, buffer_text(text), &task->error);
    return change->is_saved || refuse(task);
}

/* A change that was refused is in no file, so a line of the edits would only mislead. */
static void drop_place(struct error *err, const char *path)
{
    const char *rest =
        strncmp(err->text, path, strlen(path)) == 0 ? strstr(err->text + strlen(path), ": ") : NULL;
    if (rest)
        memmove(err->text, rest + 2, strlen(rest + 2) + 1);
}

void config_change_prepare(struct config_change *change)
{
    struct buffer text = {0};
    bool is_prepared = prepare(change, &text);
    buffer_free(&text);
    struct task *task = change->task;
    if (is_prepared)
        return;
    if (task->kind == TASK_RELOAD)
        settings_advise(change->active->first, &task->error);
    else if (task->kind == TASK_DISCARD_EDITS && !task->name[0] && task->outcome == TASK_REFUSED)
        error_prepend(&task->error, "the files do not hold without the edits");
    else
        drop_place(&task->error, change->active->first->edits_path);
}

void config_change_undo(struct config_change *change)
{
    if (change->camera)
        change->camera->ops->undo(change->camera);
    if (!change->is_saved)
        return;

    const struct settings *latest = change->active->latest;
    struct task unchanged = {.kind = TASK_LOOK};
    struct buffer text = {0};
    if (!edits_write(latest->edits, latest->files, &unchanged, &text) ||
        !edits_save(latest->edits_path, buffer_text(&text), &unchanged.error))
        log_error("an edit that is not in force stays saved: %s", unchanged.error.text);
    buffer_free(&text);
}

void config_change_free(struct config_change *change)
{
    if (change->camera)
        change->camera->ops->close(change->camera);
    if (change->job)
        pipeline_tidy(change->active->pipeline);
    job_destroy(change->job);
    settings_release(change->settings);
    config_destroy(change->controls);
    SSL_CTX_free(change->tls);
    buffer_free(&change->restart_needed);
}
