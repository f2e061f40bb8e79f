/* A frame record as a JSON object. */
#pragma once

#include "base/buffer.h"
#include "wire/record.h"

/* The most that a frame of this layout can take, with its line feed. */
size_t json_frame_max_bytes(const struct wire_layout *layout);

void json_frame_append(const struct wire_layout *layout, const struct record_header *record,
                       uint32_t run, struct buffer *out);
