#include "daemon/service.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/log.h"
#include "base/thread.h"

void service_adopt_journal(void)
{
    /* The variable is inherited, so it counts only if it names this very stream. */
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) != 0)
        return;
    char own[48];
    snprintf(own, sizeof own, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    if (strcmp(stream, own) == 0)
        log_mark_priorities();
}

static void on_watchdog(evutil_socket_t fd, short events, void *argument)
{
    (void)fd;
    (void)events;
    struct service *service = argument;
    const char *frozen =
        pipeline_frozen_thread(service->pipeline, clock_now_ns() - service->patience_ns);
    if (!frozen)
        sd_notify(0, "WATCHDOG=1");
    else if (!service->has_reported_freeze)
        log_error("the %s thread does not respond, so the watchdog is not being fed", frozen);
    service->has_reported_freeze = frozen != NULL;
}

bool service_open(struct service *service, struct event_base *base, const struct pipeline *pipeline,
                  struct error *err)
{
    service->pipeline = pipeline;
    uint64_t timeout_us;
    if (sd_watchdog_enabled(0, &timeout_us) <= 0)
        return true;

    int64_t timeout_ns = (int64_t)MIN(timeout_us, INT64_MAX / NS_PER_US) * NS_PER_US;
    service->patience_ns = MAX(timeout_ns / 2, 2 * HEARTBEAT_NS);
    struct timeval interval = clock_timeval(timeout_ns / 4);
    service->watchdog = event_new(base, -1, EV_PERSIST, on_watchdog, service);
    return (service->watchdog && event_add(service->watchdog, &interval) == 0) ||
           error_set_errno(err, ENOMEM, "cannot start the watchdog's timer");
}

void service_close(struct service *service)
{
    if (service->watchdog)
        event_free(service->watchdog);
}

void service_notify_ready(struct service *service)
{
    if (!service->is_ready)
        sd_notify(0, "READY=1");
    service->is_ready = true;
}

void service_notify_status(const struct status *status)
{
    sd_notifyf(0, "STATUS=%s; %" PRIu64 " frames measured, %" PRIu64 " lost", status->source,
               status->frames, status->dropped[CAUSE_CAMERA] + status->dropped[CAUSE_RING_FULL]);
}

void service_notify_stopping(void)
{
    sd_notify(0, "STOPPING=1");
}
