/* For a request that takes --average: waits as long as the daemon is at work, and shows on a
 * terminal how many frames it has. */
#pragma once

#include "client/ctl/api.h"

/* Fill the first member, with zeros after it. */
struct progress {
    struct api *api;
    char path[64];
    int64_t first_copies, frames;
    bool is_shown;
};

/* With --average, adds the frames to the request's path, and makes it report here. */
void progress_start(struct progress *progress, struct request *request);

/* Takes its line off the terminal. */
void progress_end(struct progress *progress);
