#include "daemon/progress.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"

struct progress progress_begin(const struct settings *settings, uint64_t frame_count)
{
    bool is_shown = settings->source.is_replay && isatty(STDERR_FILENO);
    for (size_t i = 0; is_shown && i < settings->output_count; i++) {
        const char *path = settings->outputs[i].path;
        is_shown = !path || strcmp(path, "-") != 0 || !isatty(STDOUT_FILENO);
    }
    uint64_t most = settings->source.frames > 0 ? settings->source.frames : UINT64_MAX;
    struct progress progress = {is_shown, MIN(frame_count, most), clock_now_ns()};
    progress_show(&progress, 0);
    return progress;
}

void progress_show(const struct progress *progress, uint64_t measured)
{
    if (!progress->is_shown)
        return;
    char text[96];
    int length = snprintf(text, sizeof text, "replaying: %" PRIu64 " frames", measured);
    if (progress->frame_count > 0 && measured <= progress->frame_count) {
        double share = (double)measured / (double)progress->frame_count;
        double seconds = (double)(clock_now_ns() - progress->start_ns) / NS_PER_S;
        length +=
            snprintf(text + length, sizeof text - (size_t)length, ", %d%%", (int)(100 * share));
        if (measured > 0)
            snprintf(text + length, sizeof text - (size_t)length, ", %.0f s left",
                     ceil(seconds / share - seconds));
    }
    log_progress(text);
}
