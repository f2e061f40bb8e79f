/* Runs a GStreamer pipeline into an appsink, and queues its frames with their times and losses.
 *
 * Threads:   one thread calls these functions. GStreamer's own threads fill the queue.
 * When full: a live pipeline's newest frame is dropped and counted. Any other pipeline waits. */
#pragma once

#include <gst/gst.h>

#include "base/queue.h"
#include "source/gstreamer/decoder_watch.h"
#include "source/timestamps.h"

enum { RECEIVER_CAPACITY = 64 };

struct arrival {
    GstSample *sample;      /* NULL for a damaged frame that stands for those lost at the end. */
    struct frame_ref frame; /* Its times and losses, without planes. */
};

/* All zeros is a receiver that is stopped. */
struct receiver {
    GstElement *pipeline, *sink;
    bool is_live;
    struct wake news, room;
    struct queue queue;
    struct arrival arrivals[RECEIVER_CAPACITY], last;
    atomic_bool is_stopping, has_ended;
    GstMessage *_Atomic error, *_Atomic missing_plugin; /* The first of each. */
    _Atomic uint64_t lost;                              /* Since the last frame in the queue. */
    struct decoder_watch watch;
    _Atomic uint64_t undecoded; /* Likewise. In a live pipeline the times show these too. */

    /* For the thread that brings the frames. */
    bool has_period; /* Frames come at a steady rate, unless the caps deny it. */
    struct timestamps stamps;
    int64_t next_file_ns; /* The end of the last frame. */
};

/* Builds the pipeline from gst-launch-1.0's words, and adds a sink; see caps_accepted for `wishes`.
 * Nothing is opened yet. Call receiver_stop whatever the result. */
MUST_USE bool receiver_build(struct receiver *receiver, const char *text,
                             const struct source_settings *wishes, struct error *err);

/* Sets `is_live`. A failure of the pipeline itself is reported by receiver_wait. */
MUST_USE bool receiver_start(struct receiver *receiver, struct error *err);

/* Waits for a frame, and leaves it in the queue. After the last one, `oldest` becomes NULL, and
 * `has_ended` or `error` is set. */
enum wait_result receiver_wait(struct receiver *receiver, struct waiter *waiter,
                               int64_t deadline_ns, struct arrival **oldest);

/* Releases the oldest arrival. */
void receiver_pop(struct receiver *receiver);

/* Whether a source was told to stop after so many frames, so that its end is no failure. */
bool receiver_is_limited(const struct receiver *receiver);

/* The kind of element that sent a message. Its own name has a number that grows with each start. */
const char *receiver_sender_of(GstMessage *message);

void receiver_stop(struct receiver *receiver);
