/* What systemd is told. Without systemd, every call does nothing.
 *
 * Threads: the event loop's. The watchdog is fed from that loop, and only while the pipeline's
 *          threads have a heartbeat, so it speaks for all three and never for the camera. */
#pragma once

#include <event2/event.h>

#include "pipeline/pipeline.h"

/* All zeros until service_open. */
struct service {
    const struct pipeline *pipeline;
    struct event *watchdog;
    int64_t patience_ns;
    bool is_ready, has_reported_freeze;
};

MUST_USE bool service_open(struct service *service, struct event_base *base,
                           const struct pipeline *pipeline, struct error *err);
void service_close(struct service *service);

void service_notify_ready(struct service *service); /* Only the first call counts. */
void service_notify_status(const struct status *status);
void service_notify_stopping(void);

/* Gives log lines their priorities if they go to the journal. */
void service_adopt_journal(void);
