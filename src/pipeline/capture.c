#include "pipeline/capture.h"

#include <math.h>
#include <string.h>

#include "base/log.h"
#include "pipeline/overrange.h"
#include "pipeline/pacer.h"

#define REOPEN_INTERVAL_NS (500 * NS_PER_MS)
#define HELLO_PATIENCE_NS NS_PER_S
#define TRIGGERED_IDLE_MS 2000

/* What only the capture thread touches. */
struct run {
    struct waiter waiter;
    struct slot_provider slots;
    struct capture *capture;
    struct source_settings settings; /* With the latest controls, which `controls` may hold. */
    struct config *controls;
    const struct source_type *type;
    struct source *source;
    struct ring *ring;
    struct pacer pacer;
    struct overrange overrange;
    uint64_t seq, end_seq;
    uint8_t *slot;         /* Offered for the current frame; NULL if that is dropped. */
    int64_t read_start_ns; /* Of the current frame, if it is paced. */
    bool had_outage;       /* Since the last frame that entered the ring. */
    struct error error;
    struct error reported; /* Why the camera is away, so that each reason is logged once. */
};

bool capture_is_lossless(const struct source_settings *settings)
{
    return !source_type_at(settings->type)->is_camera && settings->fps == 0;
}

static void set_state(struct capture *capture, enum capture_state state)
{
    capture->state = state;
    wake_signal(capture->observer);
    wake_signal(capture->consumer);
}

/* Sleeps until woken, but for one heartbeat at most. Returns whether `fd` is ready. */
static bool sleep_once(struct capture *capture, int fd, int64_t deadline_ns)
{
    int64_t now_ns = clock_now_ns();
    thread_beat(&capture->thread, now_ns);
    if (fd < 0 && now_ns >= deadline_ns)
        return false;
    return wake_wait(&capture->wake, fd, MIN(deadline_ns, now_ns + HEARTBEAT_NS));
}

static enum wait_result wait_for(struct waiter *waiter, int fd, int64_t deadline_ns)
{
    struct capture *capture = ((struct run *)waiter)->capture;
    while (!capture->should_stop) {
        if (sleep_once(capture, fd, deadline_ns))
            return WAIT_READY;
        if (clock_now_ns() >= deadline_ns)
            return WAIT_TIMED_OUT;
    }
    return WAIT_STOPPED;
}

static void count_lost(struct run *run, enum gap_cause cause, uint64_t count)
{
    count = MIN(count, run->end_seq - run->seq);
    run->capture->lost[cause] += count;
    run->seq += count;
}

/* For sources other than cameras: sets the frame's capture time, and waits until the frame may be
 * read. Returns false if the capture is stopping. */
static bool wait_until_due(struct run *run, struct frame_ref *frame)
{
    struct capture *capture = run->capture;
    if (run->pacer.fps > 0) {
        frame->mono_ns = pacer_next(&run->pacer, clock_now_ns(), &frame->is_damaged);
        return wait_for(&run->waiter, -1, frame->mono_ns - run->pacer.lead_ns) != WAIT_STOPPED;
    }

    while (!capture->should_stop && !queue_has_room(&run->ring->queue, 1)) {
        sleep_once(capture, -1, NO_DEADLINE);
        capture->last_frame_ns = clock_now_ns(); /* Waiting for room is not a stall. */
    }
    frame->mono_ns = clock_now_ns();
    thread_beat(&capture->thread, frame->mono_ns);
    return !capture->should_stop;
}

static bool is_paced(const struct run *run)
{
    return !run->type->is_camera && run->pacer.fps > 0;
}

static bool offer_slot(struct slot_provider *slots, struct frame_ref *frame, uint8_t **slot)
{
    struct run *run = (struct run *)((char *)slots - offsetof(struct run, slots));
    if (!run->type->is_camera && !wait_until_due(run, frame))
        return false;

    count_lost(run, CAUSE_CAMERA, frame->lost_before);
    struct queue *queue = &run->ring->queue;
    bool is_kept = !frame->is_damaged && run->seq < run->end_seq && queue_has_room(queue, 1);
    *slot = run->slot = is_kept ? ring_pixels(run->ring, queue_pushed(queue)) : NULL;
    if (is_paced(run))
        run->read_start_ns = clock_now_ns();
    return true;
}

/* A paced frame is read early, so that it is in memory at its capture time, as a camera's frame is.
 * This waits for that time. Returns false if the capture is stopping. */
static bool wait_for_capture_time(struct run *run, int64_t due_ns)
{
    int64_t now_ns = clock_now_ns();
    if (run->slot)
        pacer_note_read(&run->pacer, now_ns - run->read_start_ns);
    return now_ns >= due_ns || wait_for(&run->waiter, -1, due_ns) != WAIT_STOPPED;
}

static void commit(struct run *run, int64_t mono_ns)
{
    struct capture *capture = run->capture;
    struct frame_stamp *stamp = ring_stamp(run->ring, queue_pushed(&run->ring->queue));
    *stamp = (struct frame_stamp){
        .seq = run->seq++,
        .mono_ns = mono_ns,
        .unix_ns = clock_to_unix_ns(mono_ns),
        .follows_outage = run->had_outage,
        .ready_ns = clock_now_ns(),
    };
    run->had_outage = false;
    for (size_t cause = 0; cause < CAPTURE_CAUSE_COUNT; cause++)
        stamp->lost[cause] = capture->lost[cause];

    timing_record(capture->timing, STAGE_CAPTURE, stamp->ready_ns - mono_ns);
    trace_add(capture->timing->trace, (struct trace_span){stage_names[STAGE_CAPTURE], TRACK_CAPTURE,
                                                          1, stamp->seq, mono_ns, stamp->ready_ns});
    queue_push(&run->ring->queue, 1);
}

static enum source_result capture_frame(struct run *run)
{
    struct frame_ref frame = {0};
    enum source_result result = run->type->acquire(run->source, &run->slots, &frame, &run->error);
    if (result != SOURCE_OK)
        return result;
    if (run->slot && !frame.is_damaged)
        frame_unpack(&frame, &run->ring->plane, run->slot);
    frame_release(&frame); /* All later readers use the ring. */

    if (is_paced(run) && !wait_for_capture_time(run, frame.mono_ns))
        return SOURCE_END;
    int64_t now_ns = clock_now_ns();
    run->had_outage = run->had_outage || capture_is_stalled(run->capture, now_ns);
    run->capture->last_frame_ns = now_ns;

    if (frame.is_damaged) {
        count_lost(run, CAUSE_CAMERA, 1);
    } else if (!run->slot) {
        count_lost(run, CAUSE_RING_FULL, 1);
    } else {
        commit(run, frame.mono_ns);
        overrange_check(&run->overrange, &run->capture->info, run->slot);
    }
    return run->seq < run->end_seq ? SOURCE_OK : SOURCE_END;
}

static void publish_info(struct run *run)
{
    struct capture *capture = run->capture;
    const struct source_info *info = &run->source->info;
    double wanted = capture->settings->fps;
    if (wanted > 0 && info->fps == 0)
        log_warning("the camera does not take source.fps, and runs at its own rate");
    else if (wanted > 0 && fabs(info->fps - wanted) > wanted / 1000)
        log_warning("the camera grants %g frames a second, not %g", info->fps, wanted);

    run->pacer = (struct pacer){.fps = info->fps, .is_stream = info->is_stream};
    capture->info = *info;
    capture->fps = info->fps;
    capture->timestamp_source = info->timestamp_source;
    capture->has_info = true;
}

/* A camera may return with another rate or clock. It is not started until the hello that says so
 * is out, unless a slow reload is in the way. */
static void publish_changes(struct capture *capture, const struct source_info *now)
{
    if (fabs(now->fps - capture->fps) > capture->fps / 1000)
        log_warning("the camera is back with %g frames a second, not the %g of hello; a new hello "
                    "follows",
                    now->fps, capture->fps);
    else if (strcmp(now->timestamp_source, capture->timestamp_source) == 0)
        return;
    capture->awaits_hello = true;
    capture->timestamp_source = now->timestamp_source;
    capture->fps = now->fps;
    wake_signal(capture->observer);
    int64_t deadline_ns = clock_now_ns() + HELLO_PATIENCE_NS;
    while (capture->awaits_hello && !capture->should_stop && clock_now_ns() < deadline_ns)
        sleep_once(capture, -1, deadline_ns);
}

static enum source_result open_source(struct run *run)
{
    struct capture *capture = run->capture;
    struct config *controls = atomic_exchange(&capture->new_controls, NULL);
    if (controls) {
        config_destroy(run->controls);
        run->controls = controls;
        run->settings.controls = config_find(controls, &controls_config_kind);
    }

    if (!capture->has_info) {
        enum source_result result =
            capture->state == CAPTURE_AWAY
                ? run->type->reopen(&run->settings, NULL, &run->waiter, &run->source, &run->error)
                : run->type->open(&run->settings, &run->waiter, &run->source, &run->error);
        if (result == SOURCE_OK)
            publish_info(run);
        return result;
    }

    /* This camera has worked before, so treat every failure as temporary. */
    enum source_result result =
        run->type->reopen(&run->settings, &capture->info, &run->waiter, &run->source, &run->error);
    if (result != SOURCE_OK)
        return result == SOURCE_FAILED ? SOURCE_AWAY : result;
    const struct source_info *first = &capture->info, *now = &run->source->info;
    if (now->format == first->format && now->plane.width == first->plane.width &&
        now->plane.height == first->plane.height) {
        publish_changes(capture, now);
        return SOURCE_OK;
    }
    error_set(&run->error, "the camera is back with %ux%u %s, not %ux%u %s", now->plane.width,
              now->plane.height, now->format->name, first->plane.width, first->plane.height,
              first->format->name);
    return SOURCE_AWAY;
}

static enum source_result stream(struct run *run)
{
    struct capture *capture = run->capture;
    /* A camera that was away counts as back with its first frame, unless it waits for a trigger. */
    if (!run->ring || capture->settings->stall_timeout_ms == 0)
        set_state(capture, CAPTURE_OPEN);
    while (!(run->ring = capture->ring)) {
        if (capture->should_stop)
            return SOURCE_END;
        sleep_once(capture, -1, NO_DEADLINE);
        capture->last_frame_ns = clock_now_ns();
    }
    run->source->ring = run->ring;

    enum source_result result = capture_frame(run);
    if (result == SOURCE_OK && run->reported.text[0]) {
        log_info("the camera is delivering frames");
        run->reported.text[0] = '\0';
    }
    if (result == SOURCE_OK || result == SOURCE_STALLED)
        set_state(capture, CAPTURE_OPEN);
    if (result != SOURCE_OK)
        return result;

    while (result == SOURCE_OK)
        result = capture_frame(run);
    if (result == SOURCE_STALLED || result == SOURCE_AWAY)
        capture->outage = result == SOURCE_STALLED ? OUTAGE_STALL : OUTAGE_AWAY;
    return result;
}

static enum source_result await_camera(struct run *run)
{
    if (strcmp(run->error.text, run->reported.text) != 0)
        log_warning("%s; waiting for the camera", run->error.text);
    run->reported = run->error;
    set_state(run->capture, CAPTURE_AWAY);
    return wait_for(&run->waiter, -1, clock_now_ns() + REOPEN_INTERVAL_NS) == WAIT_STOPPED
               ? SOURCE_END
               : SOURCE_AWAY;
}

static void run_capture(void *argument)
{
    struct capture *capture = argument;
    struct run run = {
        .waiter = {wait_for},
        .slots = {offer_slot},
        .capture = capture,
        .settings = *capture->settings,
        .type = source_type_at(capture->settings->type),
        .end_seq = capture->settings->frames > 0 ? capture->settings->frames : UINT64_MAX,
    };

    enum source_result result;
    do {
        result = open_source(&run);
        if (result == SOURCE_OK)
            result = stream(&run);
        if (run.source)
            run.type->close(run.source);
        run.source = NULL;
        run.had_outage = true;
        if (result == SOURCE_AWAY)
            result = await_camera(&run);
    } while (result == SOURCE_AWAY || result == SOURCE_STALLED);

    config_destroy(run.controls);
    capture->error = run.error;
    set_state(capture, result == SOURCE_FAILED ? CAPTURE_FAILED : CAPTURE_ENDED);
}

bool capture_start(struct capture *capture, struct error *err)
{
    capture->last_frame_ns = clock_now_ns();
    return wake_open(&capture->wake, err) &&
           thread_start(&capture->thread, "capture", THREAD_URGENT, run_capture, capture, err);
}

void capture_give_ring(struct capture *capture, struct ring *ring)
{
    capture->last_frame_ns = clock_now_ns();
    capture->ring = ring;
    wake_signal(&capture->wake);
}

void capture_give_controls(struct capture *capture, struct config *controls)
{
    config_destroy(atomic_exchange(&capture->new_controls, controls));
}

void capture_request_stop(struct capture *capture)
{
    capture->should_stop = true;
    if (capture->wake.is_open)
        wake_signal(&capture->wake);
}

void capture_finish(struct capture *capture)
{
    capture_request_stop(capture);
    thread_join(&capture->thread);
    capture_give_controls(capture, NULL);
}

bool capture_is_idle(const struct capture *capture, int64_t now_ns)
{
    struct source_settings settings = *capture->settings;
    if (settings.stall_timeout_ms == 0)
        settings.stall_timeout_ms = TRIGGERED_IDLE_MS;
    return now_ns - capture->last_frame_ns >= source_stall_ns(&settings, capture->fps);
}

bool capture_is_stalled(const struct capture *capture, int64_t now_ns)
{
    return capture->settings->stall_timeout_ms > 0 && capture_is_idle(capture, now_ns);
}

bool capture_is_over(const struct capture *capture)
{
    return capture->state >= CAPTURE_ENDED;
}
