#include "client/ctl/progress.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COPIES_METRIC "\nroicast_pictures_total "

/* The frames that the daemon has copied for pictures, or -1. A mean that has begun takes them all.
 */
static int64_t count_copies(struct api *api)
{
    struct error unused;
    struct request request = {"GET", "/metrics", .most_bytes = 16 * MIB};
    if (!api_send(api, &request, &unused))
        return -1;
    const char *line = strstr(buffer_text(&request.answer), COPIES_METRIC);
    int64_t count = line ? strtoll(line + strlen(COPIES_METRIC), NULL, 10) : -1;
    buffer_free(&request.answer);
    return MAX(count, -1);
}

/* The daemon gives up by itself when frames stop, so any sign of life is reason to wait on. */
static bool on_tick(void *argument)
{
    struct progress *progress = argument;
    int64_t wanted = (int64_t)progress->api->options->average, copies = count_copies(progress->api);
    /* The first copy only tells the daemon where to begin. */
    if (progress->first_copies >= 0 && copies > progress->first_copies)
        progress->frames = MIN(copies - progress->first_copies - 1, wanted);
    if (isatty(STDERR_FILENO)) {
        fprintf(stderr, "\rAveraging: %" PRId64 " of %" PRId64 " frames", progress->frames, wanted);
        progress->is_shown = true;
    }
    return copies >= 0;
}

void progress_start(struct progress *progress, struct request *request)
{
    uint64_t average = progress->api->options->average;
    if (average == 0)
        return;
    snprintf(progress->path, sizeof progress->path, "%s?frames=%" PRIu64, request->path, average);
    progress->first_copies = count_copies(progress->api);
    request->path = progress->path;
    request->on_tick = on_tick;
    request->argument = progress;
}

void progress_end(struct progress *progress)
{
    if (progress->is_shown)
        fprintf(stderr, "\r%40s\r", "");
}
