/* What the HTTP server needs of the daemon. Every call is the event loop's. */
#pragma once

#include "control/reload.h"
#include "output/hub.h"
#include "pipeline/pipeline.h"

struct http_host {
    struct event_base *base;
    uint32_t run;
    const char *name, *backend;
    struct pipeline *pipeline;
    struct hub *hub;
    const struct timing *timing;
    const struct reload_counts *reloads;

    /* With the counts of this moment, and the latencies of the last whole second. */
    struct status (*status)(void *argument);
    void (*submit)(void *argument, struct task *task);
    void *argument;

    SSL_CTX *const *tls; /* Points to NULL for plain HTTP. A reload replaces the context. */
};
