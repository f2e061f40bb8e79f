#include "pipeline/intake.h"

#include <poll.h>

#include "base/log.h"

bool intake_sleep(struct intake *intake, int fd, int64_t deadline_ns)
{
    struct capture *capture = intake->capture;
    int64_t now_ns = clock_now_ns();
    thread_beat(&capture->thread, now_ns);
    if (fd < 0 && now_ns >= deadline_ns)
        return false;
    return wake_wait(intake->borrowed_until_ns ? capture->consumer : &capture->wake, fd,
                     MIN(deadline_ns, now_ns + HEARTBEAT_NS));
}

/* The process thread has other work too, so it sleeps only once. */
static enum wait_result wait_borrowed(struct intake *intake, int fd, int64_t deadline_ns)
{
    if (intake_sleep(intake, fd, MIN(deadline_ns, intake->borrowed_until_ns)))
        return WAIT_READY;
    intake->was_interrupted = clock_now_ns() < deadline_ns;
    return intake->was_interrupted ? WAIT_STOPPED : WAIT_TIMED_OUT;
}

static enum wait_result wait_for(struct waiter *waiter, int fd, int64_t deadline_ns)
{
    struct intake *intake = (struct intake *)waiter;
    struct capture *capture = intake->capture;
    if (capture->awaits_trigger != waiter->awaits_trigger) {
        capture->last_frame_ns = clock_now_ns(); /* The time for a stall starts now. */
        capture->awaits_trigger = waiter->awaits_trigger;
    }
    if (intake->is_live && !capture->should_stop) {
        bool is_ready = fd >= 0 && poll(&(struct pollfd){fd, POLLIN}, 1, 0) > 0;
        intake->is_behind = is_ready || clock_now_ns() >= deadline_ns;
        if (is_ready) {
            thread_beat(&capture->thread, clock_now_ns());
            return WAIT_READY;
        }
        if (intake->borrowed_until_ns)
            return wait_borrowed(intake, fd, deadline_ns);
    }
    while (!capture->should_stop) {
        if (intake_sleep(intake, fd, deadline_ns))
            return WAIT_READY;
        if (clock_now_ns() >= deadline_ns)
            return WAIT_TIMED_OUT;
    }
    return WAIT_STOPPED;
}

static void count_lost(struct intake *intake, enum gap_cause cause, uint64_t count)
{
    count = MIN(count, intake->end_seq - intake->seq);
    intake->capture->lost[cause] += count;
    intake->seq += count;
}

/* For sources other than cameras: sets the frame's capture time, and waits until the frame may be
 * read. Returns false if the capture is stopping. */
static bool wait_until_due(struct intake *intake, struct frame_ref *frame)
{
    struct capture *capture = intake->capture;
    if (intake->pacer.fps > 0) {
        int64_t now_ns = clock_now_ns();
        frame->mono_ns = pacer_next(&intake->pacer, now_ns, &frame->is_damaged);
        intake->is_behind = now_ns >= pacer_due_ns(&intake->pacer);
        return wait_for(&intake->waiter, -1, frame->mono_ns - intake->pacer.lead_ns) !=
               WAIT_STOPPED;
    }

    while (!capture->should_stop && !queue_has_room(&intake->ring->queue, 1)) {
        intake_sleep(intake, -1, NO_DEADLINE);
        capture->last_frame_ns = clock_now_ns(); /* Waiting for room is not a stall. */
    }
    frame->mono_ns = clock_now_ns();
    thread_beat(&capture->thread, frame->mono_ns);
    return !capture->should_stop;
}

static bool is_paced(const struct intake *intake)
{
    return !intake->is_live && intake->pacer.fps > 0;
}

static bool offer_slot(struct slot_provider *slots, struct frame_ref *frame, uint8_t **slot)
{
    struct intake *intake = (struct intake *)((char *)slots - offsetof(struct intake, slots));
    if (!intake->is_live && !wait_until_due(intake, frame))
        return false;

    count_lost(intake, CAUSE_CAMERA, frame->lost_before);
    struct queue *queue = &intake->ring->queue;
    bool is_kept = !frame->is_damaged && intake->seq < intake->end_seq && queue_has_room(queue, 1);
    *slot = intake->slot = is_kept ? ring_pixels(intake->ring, queue_pushed(queue)) : NULL;
    if (is_paced(intake))
        intake->read_start_ns = clock_now_ns();
    return true;
}

/* A paced frame is read early, so that it is in memory at its capture time, as a camera's frame is.
 * This waits for that time. Returns false if the capture is stopping. */
static bool wait_for_capture_time(struct intake *intake, int64_t due_ns)
{
    int64_t now_ns = clock_now_ns();
    if (intake->slot)
        pacer_note_read(&intake->pacer, now_ns - intake->read_start_ns);
    return now_ns >= due_ns || wait_for(&intake->waiter, -1, due_ns) != WAIT_STOPPED;
}

/* A replay starts at its file's first seq, and counts the numbers that the file lacks as lost. */
static bool follow_stored_stamp(struct intake *intake, struct stored_stamp *stored)
{
    const struct source_settings *settings = intake->capture->settings;
    if (!stored->has_seq || !(settings->is_replay || intake->source->info.has_file_times))
        return true;
    if (!file_clock_follow(&intake->file_clock, stored, &intake->error))
        return false;
    if (!settings->is_replay)
        return true;
    if (intake->seq == 0) {
        intake->capture->first_seq = intake->seq = stored->seq;
        intake->end_seq += settings->frames > 0 ? stored->seq : 0;
    }
    count_lost(intake, CAUSE_CAMERA, stored->seq - MIN(intake->seq, stored->seq));
    if (intake->seq == intake->end_seq)
        intake->slot = NULL;
    return true;
}

static void commit(struct intake *intake, const struct frame_ref *frame)
{
    int64_t mono_ns = frame->mono_ns;
    struct capture *capture = intake->capture;
    struct frame_stamp *stamp = ring_stamp(intake->ring, queue_pushed(&intake->ring->queue));
    *stamp = (struct frame_stamp){
        .seq = intake->seq++,
        .mono_ns = mono_ns,
        .unix_ns = clock_to_unix_ns(mono_ns),
        .follows_outage = intake->had_outage,
        .ready_ns = clock_now_ns(),
    };
    if (intake->source->info.has_file_times)
        file_clock_stamp(&intake->file_clock, frame, stamp);
    intake->had_outage = false;
    for (size_t cause = 0; cause < CAPTURE_CAUSE_COUNT; cause++)
        stamp->lost[cause] = capture->lost[cause];

    timing_record(capture->timing, STAGE_CAPTURE, stamp->ready_ns - mono_ns);
    trace_add(capture->timing->trace, (struct trace_span){stage_names[STAGE_CAPTURE], TRACK_CAPTURE,
                                                          1, stamp->seq, mono_ns, stamp->ready_ns});
    intake->was_lone = !intake->is_behind && (intake->borrowed_until_ns || capture->is_wanted);
    (intake->borrowed_until_ns ? queue_push_quietly : queue_push)(&intake->ring->queue, 1);
}

static enum source_result take_frame(struct intake *intake)
{
    /* Only a camera can be interrupted inside `acquire`. */
    if (intake->borrowed_until_ns && is_paced(intake) &&
        wait_borrowed(intake, -1, pacer_due_ns(&intake->pacer) - intake->pacer.lead_ns) ==
            WAIT_STOPPED)
        return SOURCE_END;

    struct frame_ref frame = {0};
    enum source_result result =
        intake->type->acquire(intake->source, &intake->slots, &frame, &intake->error);
    if (result != SOURCE_OK)
        return result;
    if (!follow_stored_stamp(intake, &frame.stored)) {
        ring_drop(intake->ring);
        frame_release(&frame);
        return SOURCE_FAILED;
    }
    frame.colorimetry = intake->source->info.colorimetry;
    if (intake->ring->demand == COLOUR_FOR_ROIS && !frame.is_damaged && frame.plane_count == 1 &&
        frame.format->chroma_planes > 0) {
        log_once(LOG_LEVEL_WARNING, "frames whose chroma is cut short count as lost");
        frame.is_damaged = true;
    }
    bool is_kept = intake->slot && !frame.is_damaged;
    if (!is_kept)
        ring_drop(intake->ring);
    if (is_kept &&
        (intake->ring->held >= intake->source->max_held || frame.planes[0].data == intake->slot))
        ring_copy(intake->ring, &frame);
    bool is_stopped = is_paced(intake) && !wait_for_capture_time(intake, frame.mono_ns);
    if (is_kept && !is_stopped && frame.plane_count > 0)
        ring_hold(intake->ring, &frame);
    else
        frame_release(&frame);
    if (is_stopped)
        return SOURCE_END;

    int64_t now_ns = clock_now_ns();
    intake->had_outage = intake->had_outage || capture_is_stalled(intake->capture, now_ns);
    intake->capture->last_frame_ns = now_ns;
    if (frame.is_damaged)
        count_lost(intake, CAUSE_CAMERA, 1);
    else if (!intake->slot)
        count_lost(intake, CAUSE_RING_FULL, 1);
    else
        commit(intake, &frame);
    return intake->seq < intake->end_seq ? SOURCE_OK : SOURCE_END;
}

bool intake_take_frame(struct intake *intake)
{
    intake->was_interrupted = intake->was_lone = false;
    enum source_result result = take_frame(intake);
    intake->result = intake->was_interrupted ? SOURCE_OK : result;
    return intake->result == SOURCE_OK;
}

void intake_init(struct intake *intake, struct capture *capture)
{
    const struct source_settings *settings = capture->settings;
    *intake = (struct intake){
        .waiter = {wait_for},
        .slots = {offer_slot},
        .capture = capture,
        .type = source_type_at(settings->type),
        .is_live = source_type_at(settings->type)->is_camera,
        .end_seq = settings->frames > 0 ? settings->frames : UINT64_MAX,
    };
}
