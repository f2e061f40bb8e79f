#include "daemon/loop.h"

#include <errno.h>
#include <signal.h>

#include "base/log.h"
#include "daemon/loop_lock.h"
#include "measure/fields.h"
#include "pipeline/capture.h"

#define GRACE_NS (2 * NS_PER_S)
#define FROZEN_NS (5 * NS_PER_S)
#define CLIPS_NS (10 * NS_PER_S) /* From a stop, or from the end of a source with a rate. */

/* Then the loop turns, so that timers and sockets are served even under a flood of results. */
enum { MESSAGES_PER_TURN = 32 };

static void start_grace(struct loop *loop, int64_t extra_ns)
{
    struct timeval grace = clock_timeval(GRACE_NS + extra_ns);
    loop->is_grace_over = false;
    event_add(loop->events[ON_GRACE_OVER], &grace);
}

static void stop(struct loop *loop)
{
    if (loop->is_stopping)
        return;
    loop->is_stopping = true;
    loop->clips_due_ns = clock_now_ns() + CLIPS_NS;
    service_notify_stopping();
    reload_refuse(&loop->reload);
    pipeline_request_stop(loop->pipeline);
    pipeline_wake(loop->pipeline);
    start_grace(loop, loop->has_ended ? hub_delays(loop->hub).longest_ns : 0);
}

static void fail(struct loop *loop, const struct error *err)
{
    if (loop->has_failed || !err)
        return;
    loop->has_failed = true;
    loop->error = *err;
    settings_advise(loop->settings, &loop->error);
    stop(loop);
}

static void announce(struct loop *loop, const struct message *message)
{
    hub_queue(loop->hub, message);
    hub_flush(loop->hub);
    http_queue(loop->http, message);
}

static void greet(struct loop *loop)
{
    struct hello hello = job_hello(loop->settings, loop->backend, &loop->reload.active.info,
                                   loop->reload.active.job);
    if (loop->reload.active.job)
        timing_name_plugins(&loop->timing, &loop->reload.active.job->shared->settings->plugin_list);
    announce(loop, &(struct message){MESSAGE_HELLO, .hello = hello});
    loop->has_greeted = true;
    service_notify_ready(&loop->service);
}

static void start_measuring(void *argument, const struct error *failure)
{
    struct loop *loop = argument;
    struct error err;
    fail(loop, failure);
    if (loop->is_stopping)
        return;
    if (!pipeline_start(loop->pipeline, job_for_pipeline(loop->reload.active.job), &err)) {
        fail(loop, &err);
        return;
    }
    loop->is_lossless = capture_is_lossless(&loop->settings->source, &loop->reload.active.info);
    if (loop->is_lossless)
        hub_make_lossless(loop->hub);
    loop->progress = progress_begin(loop->settings, loop->reload.active.info.frame_count);
    greet(loop);
}

/* A frame's events go in its own turn, so that no status has the frame without its alarms. */
static bool may_take(struct loop *loop, size_t taken)
{
    return pipeline_has_event(loop->pipeline) ||
           (taken < MESSAGES_PER_TURN && !(loop->awaits_outputs = hub_is_full(loop->hub)));
}

static void deliver(struct loop *loop, bool is_draining)
{
    struct pipeline_item frames[MESSAGES_PER_TURN], item;
    size_t taken = 0, frame_count = 0;
    for (; may_take(loop, taken) && pipeline_take(loop->pipeline, &item); taken++) {
        if (item.message.type == MESSAGE_FRAME)
            frames[frame_count++] = item;
        if (item.message.type == MESSAGE_HELLO) {
            reload_take_job(&loop->reload);
            greet(loop);
        } else {
            hub_queue(loop->hub, &item.message);
            if (item.message.type != MESSAGE_FRAME ||
                derivation_is_whole(loop->reload.active.job->derivation, item.seq))
                http_queue(loop->http, &item.message);
        }
    }
    hub_flush(loop->hub);
    derivation_want_all(loop->reload.active.job->derivation, http_reads_frames(loop->http));

    reporter_time_sending(&loop->reporter, frames, frame_count);
    if (taken >= MESSAGES_PER_TURN || (is_draining && !loop->awaits_outputs))
        pipeline_wake(loop->pipeline);
}

/* On the process thread. All that is unusual is left to the loop, which must also be woken for
 * any timer that the sending has set. */
static bool try_send(void *argument)
{
    struct loop *loop = argument;
    if (!loop_lock_try())
        return false;
    bool is_sent = !loop->is_stopping && hub_delays(loop->hub).longest_ns == 0 &&
                   hub_is_drained(loop->hub) && pipeline_has_lone_frame(loop->pipeline);
    if (is_sent)
        deliver(loop, false);
    bool is_done = is_sent && hub_is_drained(loop->hub) && !http_holds_frame(loop->http);
    loop_lock_release();
    return is_done;
}

static void send_end(struct loop *loop)
{
    fail(loop, pipeline_error(loop->pipeline));
    struct end end = {reporter_finish(&loop->reporter).frames,
                      loop->has_failed ? loop->error.text : NULL};
    if (loop->has_greeted)
        announce(loop, &(struct message){MESSAGE_END, .end = end});
    reload_refuse(&loop->reload);
    loop->has_ended = loop->awaits_outputs = true;
    if (!loop->is_stopping)
        loop->clips_due_ns = loop->is_lossless ? NO_DEADLINE : clock_now_ns() + CLIPS_NS;
    if (hub_delays(loop->hub).longest_ns >= NS_PER_S)
        log_info("waiting for the frames that delay_ms holds");
    start_grace(loop, hub_delays(loop->hub).longest_ns);
}

/* A driver's call may never return. A stop does not wait for it. */
static void abandon_if_frozen(struct loop *loop)
{
    const char *frozen = pipeline_frozen_thread(loop->pipeline, clock_now_ns() - FROZEN_NS);
    if (!frozen)
        return;
    struct error err;
    error_set(&err, "the %s thread does not respond, and is left behind", frozen);
    fail(loop, &err);
    loop->is_frozen = true;
    if (!loop->has_ended)
        send_end(loop);
}

static bool awaits_clips(const struct loop *loop)
{
    return pipeline_clips_in_hand(loop->pipeline) > 0 && clock_now_ns() < loop->clips_due_ns;
}

/* A lossless run waits for its files without a time limit, until it is stopped. */
static bool may_exit(const struct loop *loop)
{
    /* A back end's failure ends the run while capture may still be inside the driver. */
    if (!loop->has_ended || awaits_clips(loop) ||
        (pipeline_is_capturing(loop->pipeline) && !loop->is_frozen))
        return false;
    if (hub_is_drained(loop->hub) && reload_is_idle(&loop->reload) && http_is_drained(loop->http))
        return true;
    bool waits_for_files = loop->is_lossless && !loop->is_stopping;
    return loop->is_grace_over && (!waits_for_files || hub_files_are_drained(loop->hub));
}

static void advance(struct loop *loop)
{
    fail(loop, hub_error(loop->hub));
    if (loop->is_grace_over) /* A file that takes nothing must not keep a stop from its end. */
        hub_stop_holding_back(loop->hub);

    enum pipeline_phase phase = pipeline_poll(loop->pipeline);
    if (phase == PIPELINE_NO_CAMERA && !loop->has_greeted)
        greet(loop);
    else if (phase == PIPELINE_NEEDS_PLAN && !loop->is_stopping && reload_is_idle(&loop->reload))
        reload_compile_first(&loop->reload, (struct first_job_listener){start_measuring, loop});
    else if ((phase == PIPELINE_RUNNING || phase == PIPELINE_DRAINING) && !loop->has_ended)
        deliver(loop, phase == PIPELINE_DRAINING);
    else if (phase == PIPELINE_OVER && !loop->has_ended)
        send_end(loop);

    reload_poll(&loop->reload);
    if (loop->is_stopping && !loop->is_frozen)
        abandon_if_frozen(loop);
    if (may_exit(loop))
        event_base_loopbreak(loop->base);
    else if (loop->has_ended) /* The clips and the HTTP server do not signal when they are done. */
        event_add(loop->events[ON_LOOK_AGAIN], &(struct timeval){.tv_usec = 10000});
}

static void tick(struct loop *loop)
{
    pipeline_flush_gaps(loop->pipeline);
    advance(loop);
    hub_tick(loop->hub);
    if (loop->has_ended)
        return;

    http_tick(loop->http);
    if (loop->reload.step == RELOAD_COMPILING_FIRST) {
        if (loop->settings->plugin_list.count > 0)
            log_once(LOG_LEVEL_INFO, "waiting for the plugins to load");
        if (!loop->has_greeted) /* The job may still be refused, so the daemon is not ready. */
            return;
    }
    if (!loop->has_greeted) /* A pipe has not given its header yet. */
        greet(loop);
    struct status status = reporter_tick(&loop->reporter);
    announce(loop, &(struct message){MESSAGE_STATUS, .status = status});
    service_notify_status(&status);
    progress_show(&loop->progress, status.frames);
}

static void on_event(evutil_socket_t fd, short what, void *argument)
{
    (void)fd;
    (void)what;
    struct loop *loop = argument;
    struct event *event = event_base_get_running_event(loop->base);

    if (event == loop->events[ON_TICK]) {
        tick(loop);
    } else if (event == loop->events[ON_TERM] || event == loop->events[ON_INT]) {
        stop(loop);
    } else if (event == loop->events[ON_HUP]) {
        log_info("reopening the output files, and reloading");
        hub_reopen(loop->hub);
        reload_on_signal(&loop->reload);
    } else {
        loop->is_grace_over = loop->is_grace_over || event == loop->events[ON_GRACE_OVER];
        advance(loop);
    }
}

static bool watch(struct loop *loop, enum loop_event name, int fd, short what,
                  const struct timeval *interval, struct error *err)
{
    loop->events[name] = event_new(loop->base, fd, what, on_event, loop);
    return (loop->events[name] && (what == 0 || event_add(loop->events[name], interval) == 0)) ||
           error_set_errno(err, errno, "cannot set up the event loop");
}

/* By itself it writes to standard error, which may block the loop. */
static void log_for_libevent(int severity, const char *text)
{
    if (severity == EVENT_LOG_ERR) /* It exits next, so the line cannot wait in the queue. */
        log_stop();
    log_once(severity >= EVENT_LOG_WARN ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG, "libevent: %s",
             text);
}

void loop_defer_reload_signal(bool is_deferred)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(is_deferred ? SIG_BLOCK : SIG_UNBLOCK, &signals, NULL);
}

bool loop_open(struct loop *loop, struct error *err)
{
    event_set_log_callback(log_for_libevent);

    /* By default libevent's timers run on a clock that is good to 4 ms. */
    struct event_config *config = event_config_new();
    if (config) {
        event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NOLOCK);
        loop->base = event_base_new_with_config(config);
        event_config_free(config);
    }
    if (!loop->base)
        return error_set_errno(err, errno, "cannot create the event loop");
    return watch(loop, ON_TERM, SIGTERM, EV_SIGNAL | EV_PERSIST, NULL, err) &&
           watch(loop, ON_INT, SIGINT, EV_SIGNAL | EV_PERSIST, NULL, err) &&
           watch(loop, ON_HUP, SIGHUP, EV_SIGNAL | EV_PERSIST, NULL, err) &&
           watch(loop, ON_GRACE_OVER, -1, 0, NULL, err) &&
           watch(loop, ON_LOOK_AGAIN, -1, 0, NULL, err);
}

bool loop_watch_pipeline(struct loop *loop, struct error *err)
{
    pipeline_set_sender(loop->pipeline, (struct pipeline_sender){try_send, loop});
    return watch(loop, ON_PIPELINE, pipeline_wake_fd(loop->pipeline), EV_READ | EV_PERSIST, NULL,
                 err) &&
           watch(loop, ON_TICK, -1, EV_PERSIST, &(struct timeval){.tv_sec = 1}, err);
}

void loop_forget_pipeline(struct loop *loop)
{
    if (loop->events[ON_PIPELINE])
        event_del(loop->events[ON_PIPELINE]);
}

void loop_close(struct loop *loop)
{
    /* Freeing the signal events brings the default actions back, and a second SIGTERM that came
     * now would cut the log short and change the exit status. */
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    for (size_t i = 0; i < LOOP_EVENT_COUNT; i++) {
        if (loop->events[i])
            event_free(loop->events[i]);
    }
    if (loop->base)
        event_base_free(loop->base);
}
