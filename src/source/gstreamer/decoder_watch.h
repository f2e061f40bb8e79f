/* Counts the frames that go into a pipeline's video decoder and never come out. A decoder passes
 * over a damaged frame without a word, and in a file the times cannot show it: the rate may vary.
 * It also mends the caps that a decoder gets; see caps_without_container_range.
 *
 * Threads: GStreamer's, behind a lock. */
#pragma once

#include <gst/gst.h>
#include <stdatomic.h>

#include "base/common.h"

enum { DECODER_MOST_FRAMES = 256 }; /* Inside a decoder at one time. */

struct decoder_watch {
    _Atomic uint64_t *lost;
    GMutex lock;
    const GstElement *decoder;
    GstClockTime inside[DECODER_MOST_FRAMES];
    size_t inside_count;
    uint64_t due, accounted; /* Frames that should be out by now; those that are, or are lost. */
};

/* Watches the first decoder that is given a frame, and adds its losses to `lost`.
 * `watch` starts as zeros, and must outlive the pipeline. */
void decoder_watch_start(struct decoder_watch *watch, GstElement *pipeline, _Atomic uint64_t *lost);

/* After the pipeline has gone. Accepts a watch that never started. */
void decoder_watch_finish(struct decoder_watch *watch);
