#include "pipeline/pipeline.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "pipeline/process.h"
#include "pipeline/seq_tracker.h"

struct pipeline {
    const struct pipeline_settings *settings;
    struct backend *backend;
    struct wake loop_wake, process_wake;
    struct capture capture;
    struct ring *ring;
    struct pipeline_job job; /* This and the next are those of the frames being taken. */
    struct results *results;
    struct process process;
    struct clip_writer clip_writer;
    struct pipeline_sender sender;
    struct frame_tap *taps;
    bool is_started;

    struct seq_tracker tracker;
    bool holds_result; /* The one last taken has not been popped. */
    size_t next_rule;  /* The first that has not been looked at for that one's events. */
    bool flushes_gaps;
};

struct pipeline *pipeline_create(const struct pipeline_settings *settings,
                                 const struct source_settings *source, struct backend *backend,
                                 struct timing *timing, struct error *err)
{
    struct pipeline *pipeline = memory_new(1, sizeof *pipeline, "the pipeline", err);
    if (!pipeline) {
        backend->ops->destroy(backend);
        return NULL;
    }
    pipeline->settings = settings;
    pipeline->backend = backend;
    pipeline->capture = (struct capture){.settings = source,
                                         .timing = timing,
                                         .observer = &pipeline->loop_wake,
                                         .consumer = &pipeline->process_wake};

    if (!wake_open(&pipeline->loop_wake, err) || !wake_open(&pipeline->process_wake, err) ||
        !clip_writer_open(&pipeline->clip_writer, &pipeline->process_wake, err) ||
        !capture_start(&pipeline->capture, err)) {
        pipeline_destroy(pipeline);
        return NULL;
    }
    return pipeline;
}

void pipeline_destroy(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    capture_request_stop(&pipeline->capture);
    process_finish(&pipeline->process);
    capture_finish(&pipeline->capture);
    clip_writer_close(&pipeline->clip_writer);
    pipeline_tidy(pipeline);
    pipeline->backend->ops->destroy(pipeline->backend);
    results_destroy(pipeline->results);
    ring_destroy(pipeline->ring);
    wake_close(&pipeline->capture.wake);
    wake_close(&pipeline->process_wake);
    wake_close(&pipeline->loop_wake);
    free(pipeline);
}

int pipeline_wake_fd(const struct pipeline *pipeline)
{
    return pipeline->loop_wake.fd;
}

void pipeline_wake(const struct pipeline *pipeline)
{
    wake_signal(&pipeline->loop_wake);
}

struct source_info pipeline_source_info(const struct pipeline *pipeline)
{
    struct source_info info = pipeline->capture.info;
    info.fps = pipeline->capture.fps;
    info.timestamp_source = pipeline->capture.timestamp_source;
    return info;
}

void pipeline_resume_capture(struct pipeline *pipeline)
{
    pipeline->capture.awaits_hello = false;
    wake_signal(&pipeline->capture.wake);
}

/* A stream's or a decoder's frames are all copied, so a backlog can fill the whole pool. */
static bool check_room_for_colour(const struct pipeline *pipeline, const struct plan *plan,
                                  struct error *err)
{
    const struct source_info *info = &pipeline->capture.info;
    const struct colour_pool *pool = &pipeline->ring->colour;
    return !plan->reads_colour || pipeline->ring->demand == COLOUR_FOR_ROIS ||
           (!info->is_stream && info->format->coding == CODING_ROWS) ||
           memory_check(pool->count * pool->buffer_bytes, "a full ring's colour", err) ||
           config_blame(err, pipeline->settings->section, "ring_frames");
}

bool pipeline_prepare(struct pipeline *pipeline, struct pipeline_job job, bool keeps_plan,
                      struct error *err)
{
    struct process *process = &pipeline->process;
    struct backend *backend = pipeline->backend;
    struct handover *handover = &process->handover;
    if (!check_room_for_colour(pipeline, job.plan, err))
        return false;
    /* One batch more than the back end takes is being sent meanwhile. */
    handover->next =
        (struct process_job){job, results_create(job.layout->record_bytes, job.rules->count,
                                                 process->max_batch * (backend->depth + 1),
                                                 process->wake, process->consumer, err)};
    return handover->next.results &&
           (keeps_plan || (handover->prepared = backend->ops->prepare(
                               backend, job.plan, process->max_batch, &process->listener, err)));
}

void pipeline_commit(struct pipeline *pipeline)
{
    pipeline->process.handover.state = HANDOVER_WANTED;
    wake_signal(&pipeline->process_wake);
}

bool pipeline_commit_failed(struct pipeline *pipeline)
{
    struct handover *handover = &pipeline->process.handover;
    /* In this order, since the thread may take the job just before it ends. */
    if (pipeline->process.state == PROCESS_RUNNING || handover->state != HANDOVER_WANTED)
        return false;
    handover->state = HANDOVER_NONE;
    return true;
}

void pipeline_tidy(struct pipeline *pipeline)
{
    struct handover *handover = &pipeline->process.handover;
    results_destroy(handover->next.results);
    pipeline->backend->ops->release(handover->prepared);
    handover->next.results = NULL;
    handover->prepared = NULL;
}

/* True if all the frames of the old job have been taken, and the new one's follow. The old queue is
 * left for pipeline_tidy. */
static bool take_new_job(struct pipeline *pipeline)
{
    struct handover *handover = &pipeline->process.handover;
    if (handover->state != HANDOVER_DONE || handover->first_frame != pipeline->tracker.frames)
        return false;
    struct results *old_results = pipeline->results;
    rules_inherit_states(handover->next.job.rules, pipeline->job.rules);
    pipeline->job = handover->next.job;
    pipeline->results = handover->next.results;
    handover->next.results = old_results;
    handover->state = HANDOVER_NONE;
    return true;
}

void pipeline_set_sender(struct pipeline *pipeline, struct pipeline_sender sender)
{
    pipeline->sender = sender;
}

void pipeline_set_taps(struct pipeline *pipeline, struct frame_tap *taps)
{
    pipeline->taps = taps;
}

bool pipeline_start(struct pipeline *pipeline, struct pipeline_job job, struct error *err)
{
    const struct pipeline_settings *settings = pipeline->settings;
    const struct plan *plan = job.plan;
    struct backend *backend = pipeline->backend;
    uint32_t slot_count;
    if (!pipeline_ring_frames(settings, &plan->plane, &slot_count, err))
        return false;
    uint32_t max_batch = pipeline_max_batch(settings, slot_count);
    uint32_t tap_slots = pipeline->taps ? MAX(slot_count / 2, max_batch) : 0;
    slot_count += job.rules->extra_slots + tap_slots;

    uint8_t *pixels = backend->ops->allocate_frames(backend, &plan->plane, slot_count, err);
    if (!pixels)
        return false;
    pipeline->ring = ring_create(&plan->plane, pixels, slot_count, &pipeline->capture.wake,
                                 &pipeline->process_wake, err);
    if (!pipeline->ring)
        return false;
    const struct source_info *info = &pipeline->capture.info;
    if (format_has_channels(info->colour_format) &&
        !colour_pool_open(&pipeline->ring->colour, info->colour_format, &plan->plane, slot_count,
                          err))
        return false;
    pipeline->ring->is_pinned = backend->is_pinned;
    pipeline->ring->shift = info->fills_slots ? info->shift : 0;

    pipeline->process = (struct process){
        .backend = backend,
        .capture = &pipeline->capture,
        .ring = pipeline->ring,
        .timing = pipeline->capture.timing,
        .wake = &pipeline->process_wake,
        .consumer = &pipeline->loop_wake,
        .busy_polls = settings->busy_polls,
        .max_batch = max_batch,
        .threads = settings->threads,
        .batch_wait_ns = (int64_t)(settings->batch_wait_ms * NS_PER_MS),
        .clip_writer = &pipeline->clip_writer,
        .sender = pipeline->sender,
        .taps = pipeline->taps,
    };
    if (!frame_taps_start(pipeline->taps, pipeline->ring, &pipeline->process_wake, tap_slots,
                          (struct tap_colour){info->colour_format, info->colorimetry},
                          capture_is_lossless(pipeline->capture.settings, info), err))
        return false;
    if (!process_open(&pipeline->process, err) || !pipeline_prepare(pipeline, job, false, err))
        return false;
    pipeline_commit(pipeline);
    if (!process_start(&pipeline->process, err) || !take_new_job(pipeline))
        return false;

    log_info("measuring %zu ROI%s in %ux%u %s; a ring of %u frames (%zu MiB), batches of up to %u",
             plan->roi_count, plan->roi_count == 1 ? "" : "s", plan->plane.width,
             plan->plane.height, info->format->name, slot_count,
             round_up(plan->plane.bytes * slot_count, MIB) / MIB, max_batch);
    source_log_colorimetry(info);
    pipeline->is_started = true;
    capture_give_ring(&pipeline->capture, pipeline->ring);
    return true;
}

void pipeline_change_controls(struct pipeline *pipeline, struct config *controls)
{
    capture_give_controls(&pipeline->capture, controls);
}

void pipeline_request_snapshot(struct pipeline *pipeline, struct snapshot_request *snapshot)
{
    snapshot->is_answered = false;
    pipeline->process.snapshot = snapshot;
    wake_signal(&pipeline->process_wake);
}

void pipeline_request_stop(struct pipeline *pipeline)
{
    capture_request_stop(&pipeline->capture);
}

/* The totals of lost frames, if no frame that came before any of those losses is on its way. */
static bool read_trailing_losses(const struct pipeline *pipeline,
                                 uint64_t lost[CAPTURE_CAUSE_COUNT])
{
    /* In this order: a frame that enters the ring after the look below carries these losses too. */
    for (size_t cause = 0; cause < CAPTURE_CAUSE_COUNT; cause++)
        lost[cause] = pipeline->capture.lost[cause];
    return queue_pushed(&pipeline->ring->queue) == pipeline->tracker.frames;
}

/* The event is then `next_rule`'s. */
bool pipeline_has_event(struct pipeline *pipeline)
{
    uint64_t frame = pipeline->tracker.frames - 1;
    if (!pipeline->holds_result || !results_at(pipeline->results, frame)->has_events)
        return false;
    const struct rule_change *changes = results_changes_at(pipeline->results, frame);
    while (pipeline->next_rule < pipeline->job.rules->count &&
           !changes[pipeline->next_rule].has_changed)
        pipeline->next_rule++;
    return pipeline->next_rule < pipeline->job.rules->count;
}

bool pipeline_has_lone_frame(const struct pipeline *pipeline)
{
    struct seq_tracker copy = pipeline->tracker;
    struct gap gap;
    if (pipeline->holds_result || pipeline->flushes_gaps ||
        pipeline->process.handover.state != HANDOVER_NONE ||
        queue_pushed(&pipeline->results->queue) != copy.frames + 1)
        return false;
    const struct result *result = results_at(pipeline->results, copy.frames);
    return !result->has_events && !seq_tracker_take_gap(&copy, result->stamp.lost, &gap);
}

static bool has_anything_to_take(struct pipeline *pipeline)
{
    uint64_t lost[CAPTURE_CAUSE_COUNT];
    struct seq_tracker copy = pipeline->tracker;
    struct gap gap;
    return pipeline_has_event(pipeline) ||
           queue_pushed(&pipeline->results->queue) > pipeline->tracker.frames ||
           pipeline->process.handover.state == HANDOVER_DONE ||
           (read_trailing_losses(pipeline, lost) && seq_tracker_take_gap(&copy, lost, &gap));
}

enum pipeline_phase pipeline_poll(struct pipeline *pipeline)
{
    wake_clear(&pipeline->loop_wake);
    if (!pipeline->is_started) {
        enum capture_state state = pipeline->capture.state;
        if (state >= CAPTURE_ENDED)
            return PIPELINE_OVER;
        if (pipeline->capture.has_info)
            return PIPELINE_NEEDS_PLAN;
        return state == CAPTURE_AWAY ? PIPELINE_NO_CAMERA : PIPELINE_OPENING;
    }

    if (pipeline->process.state == PROCESS_RUNNING)
        return PIPELINE_RUNNING;
    pipeline_request_stop(pipeline);
    if (!has_anything_to_take(pipeline))
        return PIPELINE_OVER;
    pipeline->flushes_gaps = true;
    return PIPELINE_DRAINING;
}

static bool take_gap(struct pipeline *pipeline, const uint64_t lost[CAPTURE_CAUSE_COUNT],
                     struct gap *gap)
{
    if (pipeline->tracker.next_seq == 0)
        pipeline->tracker.next_seq = pipeline->capture.first_seq;
    return seq_tracker_take_gap(&pipeline->tracker, lost, gap);
}

bool pipeline_take(struct pipeline *pipeline, struct pipeline_item *item)
{
    if (!pipeline->is_started)
        return false;
    struct queue *queue = &pipeline->results->queue;
    struct seq_tracker *tracker = &pipeline->tracker;
    if (pipeline_has_event(pipeline)) {
        const struct result *result = results_at(pipeline->results, tracker->frames - 1);
        size_t rule = pipeline->next_rule++;
        double value = results_changes_at(pipeline->results, tracker->frames - 1)[rule].value;
        item->message =
            (struct message){MESSAGE_EVENT, .event = rules_take_event(pipeline->job.rules, rule,
                                                                      value, &result->record)};
        return true;
    }
    if (pipeline->holds_result)
        queue_pop(queue, 1);
    pipeline->holds_result = false;
    pipeline->next_rule = 0;

    item->message.type = MESSAGE_HELLO;
    if (take_new_job(pipeline))
        return true;

    item->message.type = MESSAGE_GAP;
    if (queue_pushed(queue) == tracker->frames) {
        uint64_t lost[CAPTURE_CAUSE_COUNT];
        pipeline->flushes_gaps = pipeline->flushes_gaps && read_trailing_losses(pipeline, lost) &&
                                 take_gap(pipeline, lost, &item->message.gap);
        return pipeline->flushes_gaps;
    }

    const struct result *result = results_at(pipeline->results, tracker->frames);
    if (take_gap(pipeline, result->stamp.lost, &item->message.gap))
        return true;
    seq_tracker_take_frame(tracker, result->stamp.seq);
    pipeline->holds_result = true;
    *item = (struct pipeline_item){
        .message = {MESSAGE_FRAME,
                    .frame = {pipeline->job.layout, &result->record, result->stamp.ahead_ns}},
        .seq = result->stamp.seq,
        .mono_ns = result->stamp.mono_ns - result->stamp.ahead_ns,
        .ready_ns = result->stamp.ready_ns,
    };
    return true;
}

void pipeline_flush_gaps(struct pipeline *pipeline)
{
    pipeline->flushes_gaps = true;
}

static const char *source_state(const struct capture *capture, enum capture_outage outage)
{
    if (!capture->ring || capture->state == CAPTURE_AWAY || outage == OUTAGE_AWAY)
        return "reconnecting";
    bool is_stalled = !capture_is_over(capture) && capture_is_stalled(capture, clock_now_ns());
    return is_stalled || outage == OUTAGE_STALL ? "stalled" : "streaming";
}

void pipeline_report(struct pipeline *pipeline, bool is_periodic, struct status *status)
{
    struct capture *capture = &pipeline->capture;
    status->source = source_state(
        capture, is_periodic ? atomic_exchange(&capture->outage, OUTAGE_NONE) : OUTAGE_NONE);
    status->frames = pipeline->tracker.frames;
    for (size_t cause = 0; cause < CAPTURE_CAUSE_COUNT; cause++)
        status->dropped[cause] = pipeline->capture.lost[cause];
    if (pipeline->is_started)
        status->rules = (struct rule_list){pipeline->job.rules->states, pipeline->job.rules->count};
    status->plugin_errors = pipeline->process.plugin_errors;
    status->clips_saved = pipeline->clip_writer.saved;
    status->clips_lost = pipeline->clip_writer.lost;
}

size_t pipeline_clips_in_hand(const struct pipeline *pipeline)
{
    return clip_writer_backlog(&pipeline->clip_writer);
}

static struct queue_load load_of(const struct queue *queue)
{
    uint64_t popped = queue_popped(queue);
    return (struct queue_load){(uint32_t)MIN(queue_pushed(queue) - popped, queue->capacity),
                               queue->capacity};
}

struct pipeline_load pipeline_load(const struct pipeline *pipeline)
{
    if (!pipeline->is_started)
        return (struct pipeline_load){0};
    return (struct pipeline_load){load_of(&pipeline->ring->queue),
                                  load_of(&pipeline->results->queue)};
}

const struct error *pipeline_error(const struct pipeline *pipeline)
{
    if (pipeline->process.state == PROCESS_FAILED)
        return &pipeline->process.error;
    return pipeline->capture.state == CAPTURE_FAILED ? &pipeline->capture.error : NULL;
}

bool pipeline_is_capturing(const struct pipeline *pipeline)
{
    return !capture_is_over(&pipeline->capture);
}

const char *pipeline_frozen_thread(const struct pipeline *pipeline, int64_t since_ns)
{
    const struct thread *threads[] = {&pipeline->capture.thread, &pipeline->process.thread};
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        /* While the process thread captures, a hang is in the source, so name the capture thread.
         */
        if (thread_is_frozen(threads[i], since_ns))
            return threads[pipeline->capture.turn == TURN_BORROWED ? 0 : i]->name;
    }
    return NULL;
}
