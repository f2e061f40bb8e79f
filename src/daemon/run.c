#include "daemon/run.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "control/job.h"
#include "control/state.h"
#include "daemon/loop.h"
#include "daemon/loop_lock.h"

static uint32_t random_run(void)
{
    /* Early in a boot there may be no entropy, and the number need only differ from the last. */
    uint32_t run;
    if (getrandom(&run, sizeof run, GRND_NONBLOCK) != sizeof run)
        run = (uint32_t)clock_to_unix_ns(clock_now_ns()) ^ (uint32_t)getpid() << 16;
    return run;
}

static bool open_trace(struct loop *loop, struct error *err)
{
    const struct daemon_settings *settings = &loop->settings->daemon;
    if (!settings->trace_file)
        return true;
    struct trace_file *file = trace_file_open(settings->trace_file, settings->trace_mb * MIB,
                                              loop->settings->pipeline.threads - 1, err);
    return (file && (loop->timing.trace = trace_start(file, err))) ||
           config_blame(err, settings->section, "trace_file");
}

static void on_outputs_changed(void *argument)
{
    struct loop *loop = argument;
    if (loop->awaits_outputs || hub_error(loop->hub))
        pipeline_wake(loop->pipeline);
}

static void on_release(void *loop, struct release frame)
{
    reporter_time_release(&((struct loop *)loop)->reporter, frame);
}

static struct status tell_status(void *loop)
{
    return reporter_glance(&((struct loop *)loop)->reporter);
}

static void print_config(const void *loop, FILE *out)
{
    settings_print(((const struct loop *)loop)->reload.active.job->settings, true, out);
}

static void submit_task(void *argument, struct task *task)
{
    struct loop *loop = argument;
    if (task->kind == TASK_RELOAD)
        hub_reopen(loop->hub);
    reload_submit(&loop->reload, task);
}

static bool open_http(struct loop *loop, uint32_t run, struct error *err)
{
    const struct settings *settings = loop->settings;
    if (!settings->http.is_enabled)
        return true;
    if ((loop->state_fd = state_claim_folder(settings->state_dir, err)) < 0)
        return settings->daemon.state_dir ? config_blame(err, settings->daemon.section, "state_dir")
                                          : error_add_context(err, "daemon.state_dir");
    struct http_host host = {loop->base,
                             run,
                             settings->daemon.name,
                             loop->backend->name,
                             loop->pipeline,
                             loop->hub,
                             &loop->timing,
                             &loop->reload.counts,
                             tell_status,
                             submit_task,
                             loop,
                             &loop->reload.active.tls};
    return (loop->http = http_create(&settings->http, settings->state_dir, &host, err)) != NULL;
}

static bool assemble(struct loop *loop, struct error *err)
{
    const struct settings *settings = loop->settings;
    uint32_t run = random_run();
    settings_log_edits(settings);
    if (!loop_open(loop, err))
        return false;
    loop_defer_reload_signal(false);

    struct backend *backend = job_create_backend(&settings->pipeline, err);
    if (!backend)
        return false;
    loop->hub = hub_create(&(struct hub_options){settings->outputs, settings->output_count,
                                                 loop->base, run, on_outputs_changed, on_release,
                                                 loop, settings->daemon.name, &loop->is_frozen,
                                                 print_config, &loop->taps},
                           err);
    if (!loop->hub || !open_trace(loop, err)) {
        backend->ops->destroy(backend);
        return false;
    }
    loop->pipeline =
        pipeline_create(&settings->pipeline, &settings->source, backend, &loop->timing, err);
    if (!loop->pipeline)
        return false;

    pipeline_set_taps(loop->pipeline, loop->taps);
    loop->backend = backend;
    loop->reporter = (struct reporter){.settings = &settings->daemon,
                                       .pipeline = loop->pipeline,
                                       .hub = loop->hub,
                                       .timing = &loop->timing,
                                       .is_replay = settings->source.is_replay};
    loop->reload.active.pipeline = loop->pipeline;
    loop->reload.active.backend = backend;
    return reload_open(&loop->reload, loop->base, err) && open_http(loop, run, err) &&
           service_open(&loop->service, loop->base, loop->pipeline, err) &&
           loop_watch_pipeline(loop, err);
}

static int dismantle(struct loop *loop)
{
    int status = loop->has_failed ? (int)loop->error.code : EXIT_SUCCESS;
    if (loop->has_failed)
        log_fatal(&loop->error);
    struct error err;
    if (!hub_destroy(loop->hub, &err)) {
        log_fatal(&err);
        status = status ? status : (int)err.code;
    }
    size_t clips = loop->pipeline ? pipeline_clips_in_hand(loop->pipeline) : 0;
    if (clips > 0)
        log_error("the disk is too slow, so %zu clip%s lost", clips, clips == 1 ? " is" : "s are");
    if (!reload_close(&loop->reload) || loop->is_frozen || clips > 0 ||
        (loop->backend && loop->backend->is_broken)) {
        trace_finish(loop->timing.trace);
        log_stop();
        _exit(status);
    }

    service_close(&loop->service);
    loop_forget_pipeline(loop);
    pipeline_destroy(loop->pipeline);
    frame_taps_destroy(loop->taps);
    trace_destroy(loop->timing.trace);
    http_destroy(loop->http);
    reload_free(&loop->reload);
    if (loop->state_fd >= 0)
        close(loop->state_fd);

    loop_close(loop);
    free(loop);
    return status;
}

int run_daemon(const struct settings_input *input, const struct settings *settings)
{
    struct error err;
    struct loop *loop = memory_new(1, sizeof *loop, "the daemon", &err);
    if (!loop) {
        log_fatal(&err);
        return (int)err.code;
    }
    loop->settings = settings;
    loop->reload.active = (struct active_config){input, settings};
    loop->state_fd = -1;
    scheduling_apply(&settings->daemon.scheduling, settings->daemon.section);
    scheduling_check_threads(&settings->pipeline);

    loop->has_failed = !log_start(&loop->error) || !assemble(loop, &loop->error);
    if (!loop->has_failed && loop_lock_dispatch(loop->base) != 0)
        loop->has_failed = !error_set_errno(&loop->error, errno, "the event loop failed");
    int status = dismantle(loop);
    log_stop();
    return status;
}
