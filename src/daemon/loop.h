/* The event loop: carries the pipeline's messages to the outputs, answers signals, and decides when
 * the run is over. Then it breaks out of `base`.
 *
 * Threads: the main one. While that sleeps, the process thread may send a lone frame. */
#pragma once

#include "control/reload.h"
#include "daemon/progress.h"
#include "daemon/reporter.h"
#include "daemon/service.h"
#include "http/server.h"

enum loop_event {
    ON_PIPELINE,
    ON_TICK,
    ON_GRACE_OVER,
    ON_LOOK_AGAIN,
    ON_TERM,
    ON_INT,
    ON_HUP,
    LOOP_EVENT_COUNT
};

/* run.c makes the parts in the first group, but for `base` and `events`. */
struct loop {
    const struct settings *settings;
    struct event_base *base;
    struct event *events[LOOP_EVENT_COUNT];
    struct backend *backend; /* The pipeline's. */
    struct pipeline *pipeline;
    struct hub *hub;
    struct frame_tap *taps; /* The outputs add them, and the pipeline fills them. */
    struct http *http;      /* NULL without [http]. */
    int state_fd;
    struct reload reload;
    struct service service;
    struct reporter reporter;
    struct progress progress;
    struct timing timing;

    bool has_greeted;     /* Some hello has gone out. */
    bool is_lossless;     /* Known once the source is open. */
    bool is_stopping;     /* A signal came, or something failed. */
    bool has_ended;       /* `end` is queued. */
    bool is_grace_over;   /* Clients have had their two seconds. */
    bool awaits_outputs;  /* There is work to do when the hub changes. */
    bool is_frozen;       /* A pipeline's or an output's thread hangs, and cannot be joined. */
    int64_t clips_due_ns; /* Once it is known. */
    bool has_failed;
    struct error error;
};

/* Makes `base`, and takes over the signals. Close it whatever the result. */
/* Until loop_open, SIGHUP would end the process. One that is deferred reloads afterwards, since the
 * files may have changed after they were read. */
void loop_defer_reload_signal(bool is_deferred);

MUST_USE bool loop_open(struct loop *loop, struct error *err);

/* Once the parts are gone. From then on this thread takes no signal. */
void loop_close(struct loop *loop);

/* Once the parts are there; and before the pipeline is destroyed. */
MUST_USE bool loop_watch_pipeline(struct loop *loop, struct error *err);
void loop_forget_pipeline(struct loop *loop);
