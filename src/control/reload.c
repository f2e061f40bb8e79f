#include "control/reload.h"

#include <errno.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"

static void print_settings(const void *settings, FILE *out)
{
    settings_print(settings, true, out);
}

static uint32_t layout_number(const struct active_config *active)
{
    return active->job ? active->job->layout.number : 0;
}

static void log_outcome(const struct reload *reload, const struct task *task)
{
    static const char *const deeds[] = {[TASK_RELOAD] = "the configuration is reloaded",
                                        [TASK_PUT_SECTION] = "an edit sets the ",
                                        [TASK_DELETE_SECTION] = "an edit deletes the ",
                                        [TASK_SET_CONTROL] = "an edit sets the control ",
                                        [TASK_DISCARD_EDITS] = "the saved edits are discarded",
                                        [TASK_SET_REFERENCE] = "a new reference is taken",
                                        [TASK_CLEAR_REFERENCE] = "the saved reference is discarded",
                                        [TASK_FOLLOW_CAMERA] = "hello describes the camera again"};
    if (task->outcome == TASK_DONE && task->kind == TASK_DISCARD_EDITS && task->name[0])
        log_info("the saved edit of the %s %s is discarded; layout %u",
                 task->section_kind ? task_section_noun(task) : "control", task->name,
                 layout_number(&reload->active));
    else if (task->outcome == TASK_DONE && task->section_kind)
        log_info("%s%s %s; layout %u", deeds[task->kind], task_section_noun(task), task->name,
                 layout_number(&reload->active));
    else if (task->outcome == TASK_DONE)
        log_info("%s%s; layout %u", deeds[task->kind], task->name, layout_number(&reload->active));
    else if (task->kind == TASK_RELOAD || task->kind == TASK_FOLLOW_CAMERA ||
             task->outcome == TASK_FAILED)
        log_error("%s; nothing has changed", task->error.text);
    if (task->outcome != TASK_DONE || task->kind != TASK_RELOAD)
        return;
    settings_log_edits(reload->active.latest);
    if (reload->active.restart_needed.size > 0)
        log_warning("these changes need a restart:%s", reload->active.restart_needed.data);
}

/* This and the next run on the worker's thread. */
static void prepare(void *argument)
{
    config_change_prepare(((struct reload *)argument)->change);
}

static void conclude(void *argument)
{
    struct reload *reload = argument;
    struct task *task = STAILQ_FIRST(&reload->tasks);
    const struct active_config *active = &reload->active;
    if (reload->change) {
        if (task->outcome != TASK_DONE)
            config_change_undo(reload->change);
        config_change_free(reload->change);
        log_outcome(reload, task);
    }
    if (task->outcome == TASK_DONE && task->describe)
        task->describe(task, &(struct loaded){
                                 active->first->daemon.name, layout_number(active),
                                 active->latest->files, active->latest->config,
                                 &active->first->source, print_settings, active->latest,
                                 buffer_text(&active->restart_needed), &active->latest->plugin_list,
                                 active->latest->edits, active->latest->misfits,
                                 active->job ? active->job->reference.source : REFERENCE_NONE,
                                 active->job && active->info.colour_format->model != MODEL_GRAY});
}

static void start_step(struct reload *reload, enum reload_step step)
{
    reload->step = step;
    async_worker_start(&reload->worker, step == RELOAD_PREPARING ? prepare : conclude, reload);
}

static void finish_first(struct reload *reload)
{
    struct task *task = STAILQ_FIRST(&reload->tasks);
    STAILQ_REMOVE_HEAD(&reload->tasks, link);
    free(reload->change);
    reload->change = NULL;
    reload->step = RELOAD_IDLE;
    if (task->kind == TASK_RELOAD) {
        reload->counts.was_last_refused = task->outcome != TASK_DONE;
        ++*(task->outcome == TASK_DONE ? &reload->counts.done : &reload->counts.refused);
    }
    if (task == &reload->signalled)
        reload->has_signalled = false;
    else if (task == &reload->following)
        pipeline_resume_capture(reload->active.pipeline);
    else
        task->finish(task);
}

/* Only while no task is in hand, since tasks read `info`. */
static void check_camera(struct reload *reload)
{
    struct active_config *active = &reload->active;
    if (reload->step != RELOAD_IDLE || !active->job)
        return;
    struct source_info now = pipeline_source_info(active->pipeline);
    if (now.fps == active->info.fps && now.timestamp_source == active->info.timestamp_source)
        return;
    active->info = now;
    reload->following = (struct task){.kind = TASK_FOLLOW_CAMERA};
    STAILQ_INSERT_HEAD(&reload->tasks, &reload->following, link);
}

static void start_next(struct reload *reload)
{
    check_camera(reload);
    if (reload->is_signalled_again && !reload->has_signalled) {
        reload->signalled = (struct task){.kind = TASK_RELOAD};
        reload->has_signalled = true;
        reload->is_signalled_again = false;
        STAILQ_INSERT_TAIL(&reload->tasks, &reload->signalled, link);
    }

    struct task *task;
    while (reload->step == RELOAD_IDLE && (task = STAILQ_FIRST(&reload->tasks))) {
        if (reload->is_refusing) {
            task_fail(task, TASK_UNAVAILABLE, "the daemon is stopping");
            finish_first(reload);
        } else if (task->kind == TASK_LOOK) {
            start_step(reload, RELOAD_CONCLUDING);
        } else if ((reload->change =
                        memory_new(1, sizeof *reload->change, "a change", &task->error))) {
            reload->change->task = task;
            reload->change->active = &reload->active;
            start_step(reload, RELOAD_PREPARING);
        } else {
            task->outcome = TASK_FAILED;
            log_error("%s; nothing has changed", task->error.text);
            finish_first(reload);
        }
    }
}

static void put_in_force(struct reload *reload)
{
    struct config_change *change = reload->change;
    struct active_config *active = &reload->active, before = *active;
    if (change->job) {
        active->job = change->job;
        change->job = before.job;
    }
    if (change->tls) {
        active->tls = change->tls;
        change->tls = before.tls;
    }
    if (!change->settings)
        return;
    active->latest = change->settings;
    change->settings = before.latest;
    pipeline_change_controls(reload->active.pipeline, change->controls);
    log_set_level((enum log_level)active->latest->daemon.log_level);

    struct buffer names = reload->active.restart_needed;
    reload->active.restart_needed = change->restart_needed;
    change->restart_needed = names;
    change->controls = NULL;
}

static void take_first_job(struct reload *reload)
{
    struct active_config *active = &reload->active;
    if ((active->job = reload->first_job)) {
        settings_release(active->latest);
        active->latest = settings_hold(active->job->settings);
    }
    reload->step = RELOAD_IDLE;
    reload->listener.compiled(reload->listener.argument,
                              active->job ? NULL : &reload->first_failure);
}

static void on_done(evutil_socket_t fd, short events, void *argument)
{
    (void)fd;
    (void)events;
    struct reload *reload = argument;
    if (!async_worker_collect(&reload->worker))
        return;

    struct config_change *change = reload->change;
    if (reload->step == RELOAD_COMPILING_FIRST) {
        take_first_job(reload);
    } else if (reload->step == RELOAD_CONCLUDING) {
        finish_first(reload);
        start_next(reload);
    } else if (change->task->outcome == TASK_DONE && change->job) {
        reload->step = RELOAD_SWITCHING;
        pipeline_commit(reload->active.pipeline);
    } else {
        if (change->task->outcome == TASK_DONE)
            put_in_force(reload);
        start_step(reload, RELOAD_CONCLUDING);
    }
    /* The loop may be waiting for this to be idle, or the pipeline's threads may be gone. */
    pipeline_wake(reload->active.pipeline);
}

void reload_take_job(struct reload *reload)
{
    put_in_force(reload);
    reload->step = RELOAD_SWITCHED;
}

void reload_poll(struct reload *reload)
{
    start_next(reload);
    if (reload->step == RELOAD_SWITCHING && pipeline_commit_failed(reload->active.pipeline))
        task_fail(reload->change->task, TASK_FAILED, "the run is over");
    else if (reload->step != RELOAD_SWITCHED)
        return;
    start_step(reload, RELOAD_CONCLUDING);
}

void reload_submit(struct reload *reload, struct task *task)
{
    STAILQ_INSERT_TAIL(&reload->tasks, task, link);
    start_next(reload);
}

/* The files may have changed again since a reload in hand read them. */
void reload_on_signal(struct reload *reload)
{
    reload->is_signalled_again = true;
    start_next(reload);
}

void reload_refuse(struct reload *reload)
{
    reload->is_refusing = true;
}

bool reload_is_idle(const struct reload *reload)
{
    return reload->step == RELOAD_IDLE;
}

/* On the worker's thread. */
static void compile_first(void *argument)
{
    struct reload *reload = argument;
    const struct active_config *active = &reload->active;
    reload->first_job = job_compile_first(
        &(struct job_request){active->first, active->latest, &active->info, active->backend},
        &reload->first_failure);
}

void reload_compile_first(struct reload *reload, struct first_job_listener listener)
{
    reload->active.info = pipeline_source_info(reload->active.pipeline);
    reload->listener = listener;
    reload->step = RELOAD_COMPILING_FIRST;
    async_worker_start(&reload->worker, compile_first, reload);
}

bool reload_open(struct reload *reload, struct event_base *base, struct error *err)
{
    STAILQ_INIT(&reload->tasks);
    reload->active.latest = settings_hold(reload->active.first);
    if (!async_worker_open(&reload->worker, "reload", THREAD_BACKGROUND, err) ||
        !http_settings_load_tls(&reload->active.first->http, &reload->active.tls, err))
        return false;
    reload->done = event_new(base, reload->worker.done.fd, EV_READ | EV_PERSIST, on_done, reload);
    return (reload->done && event_add(reload->done, NULL) == 0) ||
           error_set_errno(err, ENOMEM, "cannot watch the reload thread");
}

bool reload_close(struct reload *reload)
{
    if (reload->done)
        event_free(reload->done);
    return async_worker_close(&reload->worker) && reload->step == RELOAD_IDLE;
}

void reload_free(struct reload *reload)
{
    job_destroy(reload->active.job);
    settings_release(reload->active.latest);
    buffer_free(&reload->active.restart_needed);
    SSL_CTX_free(reload->active.tls);
}
