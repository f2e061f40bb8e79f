#include "control/change.h"

#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/memory.h"
#include "config/copy.h"
#include "config/difference.h"
#include "control/camera_controls.h"
#include "control/edits.h"
#include "output/view.h"

static bool refuse(struct task *task)
{
    task->outcome = task->error.code == ERROR_CONFIG ? TASK_REFUSED : TASK_FAILED;
    return false;
}

/* Whether the task asks for something that can be. */
static bool is_in_order(struct revision *revision)
{
    struct task *task = revision->task;
    const struct standing *standing = revision->standing;
    const char *path = standing->input->config_path;
    struct stat file;
    if (task->kind == TASK_RELOAD && path && stat(path, &file) == 0 && !S_ISREG(file.st_mode))
        return task_fail(task, TASK_REFUSED, "%s is no regular file, so it cannot be read again",
                         path);
    if (task->kind == TASK_DELETE_ROI && !standing->latest->rois[0].section)
        return task_fail(
            task, TASK_NOT_FOUND,
            "there is no ROI to delete; the whole frame is measured until there is one");
    if (task->kind == TASK_PUT_ROI && !standing->job.plan)
        return task_fail(task, TASK_UNAVAILABLE,
                         "no camera has been seen yet, so the ROI cannot be checked");
    if (task->kind == TASK_DELETE_ROI &&
        !config_is_enabled(
            config_find_named(standing->latest->config, &roi_config_kind, task->name)))
        return task_fail(task, TASK_NOT_FOUND, "there is no [roi %s]", task->name);
    return true;
}

/* `text` becomes that of the edits, unless the files are read. */
static bool load(struct revision *revision, struct buffer *text)
{
    struct task *task = revision->task;
    const struct standing *standing = revision->standing;
    const struct settings *latest = standing->latest;
    if (task->kind != TASK_RELOAD && task->kind != TASK_DISCARD_EDITS &&
        !edits_write(latest->edits, latest->files, task, text))
        return false;

    revision->settings =
        memory_new(1, sizeof *revision->settings, "the configuration", &task->error);
    return (revision->settings &&
            (task->kind == TASK_RELOAD
                 ? settings_load(standing->input, standing->first, revision->settings, &task->error)
                 : settings_revise(latest, buffer_text(text), revision->settings, &task->error))) ||
           refuse(task);
}

static bool is_part_of_plan(const struct config_section *section)
{
    return section->kind == &roi_config_kind || section->kind == &correction_config_kind;
}

struct changes {
    bool in_plan, in_rules;
};

static void note_change(void *argument, const struct config_difference *difference)
{
    struct changes *changes = argument;
    changes->in_plan |= is_part_of_plan(difference->section);
    changes->in_rules |= difference->section->kind == &rule_config_kind;
}

static void note_restart(void *names, const struct config_difference *difference)
{
    const struct config_section *section = difference->section;
    if (!is_part_of_plan(section) && section->kind != &rule_config_kind &&
        section->kind != &controls_config_kind && strcmp(difference->key, "log_level") != 0)
        buffer_printf(names, " %s.%s%s%s", section->kind->name, section->name,
                      section->name[0] ? "." : "", difference->key);
}

/* The new ROIs go to the outputs that are running, whatever the files now say of those. */
static bool compile(struct revision *revision, struct error *err)
{
    const struct standing *standing = revision->standing;
    struct settings running = settings_in_force(standing->first, revision->settings);
    for (size_t i = 0; i < running.output_count; i++) {
        if (!view_check_names(&running.outputs[i], running.rois, running.roi_count, err))
            return error_add_context(
                err, "output %s keeps its rois and fields until a restart, and as it was started",
                running.outputs[i].name);
    }
    if (!standing->job.plan)
        return !source_type_at(running.source.type)->is_camera || job_check(&running, true, err);

    /* A mask or a dark frame may have changed under its name, so a reload compiles in any case. */
    struct changes changes = {0};
    config_compare(standing->planned->config, revision->settings->config, note_change, &changes);
    if (!changes.in_plan && !changes.in_rules && revision->task->kind != TASK_RELOAD)
        return true;
    if (!job_compile(&running, standing->info, standing->job, &revision->job, err))
        return false;
    revision->job.has_same_rois =
        !changes.in_plan && plan_reads_the_same(standing->job.plan, revision->job.plan);
    if (revision->job.has_same_rois && !changes.in_rules)
        job_free(&revision->job);
    return true;
}

static bool prepare(struct revision *revision, struct buffer *text)
{
    struct task *task = revision->task;
    const struct standing *standing = revision->standing;
    bool is_kept = true;
    if (!is_in_order(revision) ||
        (task->kind == TASK_SET_CONTROL && !adjust_one_control(revision, &is_kept)))
        return false;
    if (!is_kept)
        return true;
    if (!load(revision, text))
        return false;

    const struct config *config = revision->settings->config;
    if (!compile(revision, &task->error) ||
        !(revision->controls = config_clone(config, &controls_config_kind, &task->error)))
        return refuse(task);
    config_compare(standing->first->config, config, note_restart, &revision->restart_needed);
    if (standing->first->http.is_enabled != revision->settings->http.is_enabled &&
        !strstr(buffer_text(&revision->restart_needed), " http.enabled"))
        buffer_printf(&revision->restart_needed, " http.enabled");
    if (!adjust_controls(revision))
        return false;
    if (!adjust_hold_back(revision, &task->error))
        return refuse(task);
    if (revision->restart_needed.has_failed)
        return task_fail(task, TASK_FAILED, "there is no memory left to compare the changes");
    if (task->kind == TASK_RELOAD)
        return true;
    revision->is_saved = edits_save(standing->first->edits_path, buffer_text(text), &task->error);
    return revision->is_saved || refuse(task);
}

/* A change that was refused is in no file, so a line of the edits would only mislead. */
static void drop_place(struct error *err, const char *path)
{
    const char *rest =
        strncmp(err->text, path, strlen(path)) == 0 ? strstr(err->text + strlen(path), ": ") : NULL;
    if (rest)
        memmove(err->text, rest + 2, strlen(rest + 2) + 1);
}

void revision_prepare(struct revision *revision)
{
    struct buffer text = {0};
    bool is_prepared = prepare(revision, &text);
    buffer_free(&text);
    struct task *task = revision->task;
    if (is_prepared)
        return;
    if (task->kind == TASK_RELOAD)
        settings_advise(revision->standing->first, &task->error);
    else if (task->kind == TASK_DISCARD_EDITS && task->outcome == TASK_REFUSED)
        error_prepend(&task->error, "the files do not hold without the edits");
    else
        drop_place(&task->error, revision->standing->first->edits_path);
}

void revision_undo(struct revision *revision)
{
    if (revision->has_panel)
        panel_undo(&revision->panel);
    if (!revision->is_saved)
        return;

    const struct settings *latest = revision->standing->latest;
    struct task unchanged = {.kind = TASK_LOOK};
    struct buffer text = {0};
    if (!edits_write(latest->edits, latest->files, &unchanged, &text) ||
        !edits_save(latest->edits_path, buffer_text(&text), &unchanged.error))
        log_error("an edit that is not in force stays saved: %s", unchanged.error.text);
    buffer_free(&text);
}

void revision_free(struct revision *revision)
{
    if (revision->has_panel)
        panel_close(&revision->panel);
    job_free(&revision->job);
    settings_destroy(revision->settings);
    config_destroy(revision->controls);
    buffer_free(&revision->restart_needed);
}
