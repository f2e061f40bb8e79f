/* The configuration while the daemon runs. Tasks take turns: each is prepared on a thread of its
 * own, then put in force from the event loop, and then described and tidied up on that thread.
 *
 * Threads: the event loop's. */
#pragma once

#include <event2/event.h>

#include "base/async_worker.h"
#include "control/change.h"
#include "pipeline/pipeline.h"

struct reload_counts {
    uint64_t done, refused;
    bool was_last_refused;
};

enum reload_step {
    RELOAD_IDLE,
    RELOAD_COMPILING_FIRST,
    RELOAD_PREPARING,
    RELOAD_SWITCHING,
    RELOAD_SWITCHED,
    RELOAD_CONCLUDING
};

/* Told on the event loop that the first job is in `active`, or else why not. */
struct first_job_listener {
    void (*compiled)(void *argument, const struct error *failure);
    void *argument;
};

/* Fill the first four members of `active`, with zeros for the rest. */
struct reload {
    struct active_config active;
    struct reload_counts counts;

    struct async_worker worker;
    struct event *done;
    STAILQ_HEAD(, task) tasks; /* The first is in hand from RELOAD_PREPARING on. */
    enum reload_step step;
    struct config_change *change;
    struct task signalled; /* SIGHUP's. */
    struct task following; /* TASK_FOLLOW_CAMERA. */
    bool has_signalled, is_signalled_again, is_refusing;

    struct first_job_listener listener;
    struct job *first_job; /* This and the next are the worker's, until the listener is told. */
    struct error first_failure;
};

/* Close it whatever the result. */
MUST_USE bool reload_open(struct reload *reload, struct event_base *base, struct error *err);

/* False if a task is still in hand, and may be using what it was given. */
MUST_USE bool reload_close(struct reload *reload);

/* After the pipeline and all who hold a hello are gone. */
void reload_free(struct reload *reload);

void reload_submit(struct reload *reload, struct task *task);
void reload_on_signal(struct reload *reload);

/* From now on, tasks that are not yet in hand are turned away. */
void reload_refuse(struct reload *reload);
bool reload_is_idle(const struct reload *reload);

/* Starts to compile the first job, which takes as long as its plugins take to load. Only while it
 * is idle. Tasks wait until the listener has returned. */
void reload_compile_first(struct reload *reload, struct first_job_listener listener);

/* The pipeline has changed to the new job, which `active` has on return. The old job lasts until
 * reload_poll. */
void reload_take_job(struct reload *reload);

/* Call it once the new hello is out, and whenever the pipeline has woken the loop. */
void reload_poll(struct reload *reload);
