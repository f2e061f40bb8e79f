/* The real pipeline on the stand-in, fed through a pipe, with the test in the event loop's place.
 * Frame N is white noise with seed N, and its result is checked as it is taken. */
#pragma once

#include "cuda/backend.h"
#include "pipeline/pipeline.h"

struct rig_options {
    struct cuda_options cuda;
    uint32_t width, height, roi_count;
    uint32_t max_batch, ring_frames;
    double batch_wait_ms;
};

struct rig;

/* Each of these fails the test rather than return an error. */
struct rig *rig_open(const struct rig_options *options);
void rig_feed(struct rig *rig, uint32_t frame_count);
void rig_await_frame(struct rig *rig);
bool rig_has_frame(struct rig *rig); /* Takes it, if so. */
struct timing *rig_timing(struct rig *rig);
void rig_close(struct rig *rig);
