/* From the source to an ordered stream of frames, gaps and events: the event loop's view of the
 * capture and process threads.
 *
 * Threads:   every call is the event loop's, unless it says otherwise. When the descriptor is
 * readable, call pipeline_poll and then take messages. Ownership: the settings must outlive the
 * pipeline, and a job the pipeline_tidy after its successor's hello. It takes over the back end. */
#pragma once

#include "alarm/rules.h"
#include "frame/frame_tap.h"
#include "pipeline/settings.h"
#include "pipeline/snapshot.h"
#include "roi/backend.h"
#include "source/source.h"
#include "telemetry/timing.h"

struct derivation;
struct pipeline;

/* What a reload replaces between two frames. */
struct pipeline_job {
    const struct plan *plan;
    struct rules *rules;
    const struct wire_layout *layout; /* The program's, with this job's number. */
    struct derivation *derivation;
    struct program *program;
};

enum pipeline_phase {
    PIPELINE_OPENING,    /* The first try at the source is not over. */
    PIPELINE_NO_CAMERA,  /* No camera has been seen yet. */
    PIPELINE_NEEDS_PLAN, /* The frame's size is known: call pipeline_start. */
    PIPELINE_RUNNING,
    PIPELINE_DRAINING, /* No thread will wake the loop: take the rest, and poll again. */
    PIPELINE_OVER,     /* Every message has been taken. */
};

struct pipeline_item {
    struct message message; /* A hello is empty. Valid until the next call. */
    uint64_t seq;
    int64_t mono_ns, ready_ns; /* A frame's capture time, and when its batch finished. */
};

/* Starts opening the source. Destroys the back end if it fails. */
MUST_USE struct pipeline *pipeline_create(const struct pipeline_settings *settings,
                                          const struct source_settings *source,
                                          struct backend *backend, struct timing *timing,
                                          struct error *err);
void pipeline_destroy(struct pipeline *pipeline); /* Accepts NULL. */

int pipeline_wake_fd(const struct pipeline *pipeline);
void pipeline_wake(const struct pipeline *pipeline); /* Makes that descriptor readable. */
enum pipeline_phase pipeline_poll(struct pipeline *pipeline);

/* From PIPELINE_NEEDS_PLAN on. If a camera returns with another `fps` or `timestamp_source`, the
 * loop is woken. Capture then waits up to a second for the next call, so that a hello goes first.
 */
struct source_info pipeline_source_info(const struct pipeline *pipeline);
void pipeline_resume_capture(struct pipeline *pipeline);

/* The process thread calls this when a lone frame is ready. It may take the frame and send it, in
 * the event loop's place. If it returns false, the loop is woken. */
struct pipeline_sender {
    bool (*try_send)(void *argument);
    void *argument;
};

void pipeline_set_sender(struct pipeline *pipeline, struct pipeline_sender sender); /* Optional. */

/* Optional, before pipeline_start. They get the measured frames, and must outlive the pipeline. */
void pipeline_set_taps(struct pipeline *pipeline, struct frame_tap *taps);

/* Whether all there is to take is one frame, with no hello, gap or event. */
bool pipeline_has_lone_frame(const struct pipeline *pipeline);

/* Makes the ring and lets frames flow. */
MUST_USE bool pipeline_start(struct pipeline *pipeline, struct pipeline_job job, struct error *err);

/* A change of job has three steps. It comes after pipeline_start, and one change at a time.
 *
 * 1. pipeline_prepare, on another thread, allocates and uploads all that the job needs. That is
 *    little if it `keeps_plan`: it has the same plan as the job in force.
 * 2. pipeline_commit makes the process thread swap pointers. A hello is then taken, between the
 * last frame of the old job and the first of the new; unless pipeline_commit_failed returns true,
 *    which it does when the run ended first.
 * 3. pipeline_tidy, on that other thread, frees what the job that is not in force had. Call it
 *    whatever became of the first two steps. */
MUST_USE bool pipeline_prepare(struct pipeline *pipeline, struct pipeline_job job, bool keeps_plan,
                               struct error *err);
void pipeline_commit(struct pipeline *pipeline);
MUST_USE bool pipeline_commit_failed(struct pipeline *pipeline);
void pipeline_tidy(struct pipeline *pipeline);

/* Takes over a document whose [controls] the camera gets whenever it is opened from now on. */
void pipeline_change_controls(struct pipeline *pipeline, struct config *controls);

/* After pipeline_start, and one at a time. The snapshot must outlive the pipeline. */
void pipeline_request_snapshot(struct pipeline *pipeline, struct snapshot_request *snapshot);

/* Stops capturing. The frames in the ring are still measured. */
void pipeline_request_stop(struct pipeline *pipeline);

/* The next message, if there is one. */
MUST_USE bool pipeline_take(struct pipeline *pipeline, struct pipeline_item *item);

/* Whether the next message is an event, of the frame that was last taken. */
bool pipeline_has_event(struct pipeline *pipeline);

/* A gap normally comes out just before the frame that ends it. After this call, one that no frame
 * has ended yet comes out too. */
void pipeline_flush_gaps(struct pipeline *pipeline);

/* Fills the source's state, the frames, the frames lost before the outputs, the rules and the
 * clips. An outage shows in one periodic report at least, even if it began and ended between
 * two. */
void pipeline_report(struct pipeline *pipeline, bool is_periodic, struct status *status);

struct queue_load {
    uint32_t frames, capacity;
};
struct pipeline_load {
    struct queue_load ring, results;
};
struct pipeline_load pipeline_load(const struct pipeline *pipeline);

/* Clips that are whole but not yet saved. pipeline_destroy waits for them. */
size_t pipeline_clips_in_hand(const struct pipeline *pipeline);

/* At PIPELINE_OVER: why it ended, or NULL if all went well. */
const struct error *pipeline_error(const struct pipeline *pipeline);

bool pipeline_is_capturing(const struct pipeline *pipeline);

/* The name of a thread that has not shown life since then, or NULL. */
const char *pipeline_frozen_thread(const struct pipeline *pipeline, int64_t since_ns);
