/* Saves a clip in its folder, within the folder's quota. Only files that are named like clips are
 * counted or deleted. It blocks. */
#pragma once

#include "alarm/clip_buffer.h"

struct clip {
    struct clip_buffer *buffer;
    uint64_t position;
    uint32_t frame_count;
    uint64_t seq; /* This and the next are the raising frame's. */
    int64_t unix_ns;
};

/* Afterwards, also after a loss of power, the file `name` is whole or absent. */
MUST_USE bool clip_file_save(const struct clip *clip, char name[NAME_MAX + 1], struct error *err);
