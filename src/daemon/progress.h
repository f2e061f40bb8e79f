/* How far a replay has come, on the last line of a terminal.
 *
 * Threads: the event loop's. */
#pragma once

#include "control/settings.h"

/* All zeros shows nothing. */
struct progress {
    bool is_shown;
    uint64_t frame_count; /* 0 if it is not known. */
    int64_t start_ns;
};

/* It is shown for a replay whose log goes to a terminal, unless results go there too. */
struct progress progress_begin(const struct settings *settings, uint64_t frame_count);

void progress_show(const struct progress *progress, uint64_t measured);
