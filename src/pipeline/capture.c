#include "pipeline/capture.h"

#include <math.h>
#include <string.h>

#include "base/log.h"
#include "pipeline/intake.h"

#define REOPEN_INTERVAL_NS (500 * NS_PER_MS)
#define HELLO_PATIENCE_NS NS_PER_S
#define TRIGGERED_IDLE_MS 2000

#define LONGEST_PATIENCE_NS (250 * NS_PER_MS)

/* The turn is lent for as long as a quarter of the frames that can wait in the source take. */
enum { PATIENCE_DIVISOR = 4, FEWEST_WAITING = 8, MOST_WAITING = 32 };

/* What only the capture thread touches, and the intake. */
struct run {
    struct intake intake;
    struct capture *capture;
    struct source_settings settings; /* With the latest controls, which `controls` may hold. */
    struct config *controls;
    struct error reported; /* Why the camera is away, so that each reason is logged once. */
};

bool capture_is_lossless(const struct source_settings *settings, const struct source_info *info)
{
    return !source_is_live(source_type_at(settings->type), info) && settings->fps == 0;
}

static void set_state(struct capture *capture, enum capture_state state)
{
    capture->state = state;
    wake_signal(capture->observer);
    wake_signal(capture->consumer);
}

static void publish_info(struct run *run)
{
    struct capture *capture = run->capture;
    const struct source_info *info = &run->intake.source->info;
    double wanted = capture->settings->fps;
    if (wanted > 0 && info->fps == 0)
        log_warning("the camera does not take source.fps, and runs at its own rate");
    else if (wanted > 0 && fabs(info->fps - wanted) > wanted / 1000)
        log_warning("the camera grants %g frames a second, not %g", info->fps, wanted);

    run->intake.is_live = source_is_live(run->intake.type, info);
    run->intake.pacer = (struct pacer){.fps = info->fps, .is_stream = info->is_stream};
    capture->info = *info;
    capture->fps = info->fps;
    capture->timestamp_source = info->timestamp_source;
    capture->has_info = true;
}

/* A camera may return with another rate or clock. It is not started until the hello that says so
 * is out, unless a slow reload is in the way. */
static void publish_changes(struct capture *capture, const struct source_info *now)
{
    if (now->fps == 0 && capture->fps > 0)
        log_warning("the camera is back without a set rate; a new hello follows");
    else if (fabs(now->fps - capture->fps) > capture->fps / 1000)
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
        intake_sleep(capture->intake, -1, deadline_ns);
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
                ? run->intake.type->reopen(&run->settings, NULL, &run->intake.waiter,
                                           &run->intake.source, &run->intake.error)
                : run->intake.type->open(&run->settings, &run->intake.waiter, &run->intake.source,
                                         &run->intake.error);
        if (!run->intake.source)
            return result;
        if (run->intake.source->delegate)
            run->intake.type = run->intake.source->delegate;
        if (result == SOURCE_OK)
            publish_info(run);
        return result;
    }

    /* This camera has worked before, so treat every failure as temporary. */
    enum source_result result =
        run->intake.type->reopen(&run->settings, &capture->info, &run->intake.waiter,
                                 &run->intake.source, &run->intake.error);
    if (result != SOURCE_OK)
        return result == SOURCE_FAILED ? SOURCE_AWAY : result;
    const struct source_info *first = &capture->info, *now = &run->intake.source->info;
    if (now->format == first->format && now->plane.width == first->plane.width &&
        now->plane.height == first->plane.height) {
        publish_changes(capture, now);
        return SOURCE_OK;
    }
    error_set(&run->intake.error, "the camera is back with %ux%u %s, not %ux%u %s",
              now->plane.width, now->plane.height, now->format->name, first->plane.width,
              first->plane.height, first->format->name);
    return SOURCE_AWAY;
}

/* How long the process thread may have the turn without taking a frame. 0 if it may not have it. */
static int64_t patience_ns(const struct intake *intake)
{
    const struct source *source = intake->source;
    if (source->info.fps == 0 || source->max_waiting < FEWEST_WAITING)
        return 0;
    double periods = (double)MIN(source->max_waiting, MOST_WAITING) / PATIENCE_DIVISOR;
    return (int64_t)MIN(periods * NS_PER_S / source->info.fps, LONGEST_PATIENCE_NS);
}

/* Lends the turn, and returns once this thread has it again. It must not touch the intake between.
 */
static void stand_by(struct capture *capture, int64_t patience_ns)
{
    capture->patience_ns = patience_ns;
    capture->turn = TURN_LENT;
    wake_signal(capture->consumer);
    while (capture->turn != TURN_CAPTURE) {
        int64_t now_ns = clock_now_ns(), due_ns = capture->last_frame_ns + patience_ns;
        thread_beat(&capture->thread, now_ns);
        if (now_ns >= due_ns || capture->should_stop) {
            enum capture_turn lent = TURN_LENT;
            if (atomic_compare_exchange_strong(&capture->turn, &lent, TURN_CAPTURE))
                return;
            if (capture->should_stop)
                wake_signal(capture->consumer);
            due_ns = now_ns + patience_ns;
        }
        wake_wait(&capture->wake, -1, due_ns);
    }
}

bool capture_borrow(struct capture *capture, int64_t deadline_ns)
{
    enum capture_turn lent = TURN_LENT;
    if (!atomic_compare_exchange_strong(&capture->turn, &lent, TURN_BORROWED))
        return false;
    struct intake *intake = capture->intake;
    int64_t due_ns = capture->last_frame_ns + capture->patience_ns;
    intake->borrowed_until_ns = MIN(deadline_ns, due_ns);
    bool goes_on = intake_take_frame(intake) && !capture->should_stop &&
                   (intake->was_interrupted ? clock_now_ns() < due_ns : !intake->is_behind);
    intake->borrowed_until_ns = 0;
    capture->turn = goes_on ? TURN_LENT : TURN_CAPTURE;
    if (!goes_on)
        wake_signal(&capture->wake);
    return true;
}

int64_t capture_return_turn(struct capture *capture, int64_t now_ns)
{
    enum capture_turn lent = TURN_LENT;
    if (capture->turn != lent)
        return NO_DEADLINE;
    int64_t due_ns = capture->last_frame_ns + (int64_t)(NS_PER_S / capture->fps);
    if (now_ns < due_ns)
        return due_ns;
    if (atomic_compare_exchange_strong(&capture->turn, &lent, TURN_CAPTURE))
        wake_signal(&capture->wake);
    return NO_DEADLINE;
}

static enum source_result stream(struct run *run)
{
    struct capture *capture = run->capture;
    /* A camera that was away counts as back with its first frame, unless it waits for a trigger. */
    if (!run->intake.ring || capture->settings->stall_timeout_ms == 0 ||
        run->intake.waiter.awaits_trigger)
        set_state(capture, CAPTURE_OPEN);
    while (!(run->intake.ring = capture->ring)) {
        if (capture->should_stop)
            return SOURCE_END;
        intake_sleep(capture->intake, -1, NO_DEADLINE);
        capture->last_frame_ns = clock_now_ns();
    }
    run->intake.source->ring = run->intake.ring;

    struct intake *intake = &run->intake;
    intake_take_frame(intake);
    enum source_result result = intake->result;
    if (result == SOURCE_OK && run->reported.text[0]) {
        log_info("the camera is delivering frames");
        run->reported.text[0] = '\0';
    }
    if (result == SOURCE_OK || result == SOURCE_STALLED)
        set_state(capture, CAPTURE_OPEN);
    if (result != SOURCE_OK)
        return result;

    while (intake->result == SOURCE_OK && intake_take_frame(intake)) {
        if (intake->was_lone && patience_ns(intake) > 0)
            stand_by(capture, patience_ns(intake));
    }
    result = intake->result;
    if (result == SOURCE_STALLED || result == SOURCE_AWAY)
        capture->outage = result == SOURCE_STALLED ? OUTAGE_STALL : OUTAGE_AWAY;
    return result;
}

static enum source_result await_camera(struct run *run)
{
    if (strcmp(run->intake.error.text, run->reported.text) != 0)
        log_warning("%s; waiting for the camera", run->intake.error.text);
    run->reported = run->intake.error;
    set_state(run->capture, CAPTURE_AWAY);
    return run->intake.waiter.wait(&run->intake.waiter, -1, clock_now_ns() + REOPEN_INTERVAL_NS) ==
                   WAIT_STOPPED
               ? SOURCE_END
               : SOURCE_AWAY;
}

/* The ring's frames must first be out of the source's memory. */
static void close_source(struct intake *intake)
{
    struct capture *capture = intake->capture;
    struct ring *ring = intake->ring;
    if (ring && ring->held > 0) {
        capture->recalls_frames = true;
        wake_signal(capture->consumer);
        while (ring->held > 0 && !capture->is_consumer_gone) {
            intake_sleep(intake, -1, NO_DEADLINE);
            if (intake->result != SOURCE_STALLED) /* This wait is not the source's fault. */
                capture->last_frame_ns = clock_now_ns();
        }
        if (ring->held > 0)
            ring_pop_until(ring, queue_pushed(&ring->queue));
        capture->recalls_frames = false;
    }
    if (intake->source)
        intake->type->close(intake->source);
    intake->source = NULL;
}

static void run_capture(void *argument)
{
    struct capture *capture = argument;
    struct run run = {.capture = capture, .settings = *capture->settings};
    intake_init(&run.intake, capture);
    capture->intake = &run.intake;

    enum source_result result;
    do {
        result = open_source(&run);
        if (result == SOURCE_OK)
            result = stream(&run);
        close_source(&run.intake);
        run.intake.had_outage = true;
        if (result == SOURCE_AWAY)
            result = await_camera(&run);
    } while (result == SOURCE_AWAY || result == SOURCE_STALLED);

    config_destroy(run.controls);
    capture->error = run.intake.error;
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
    return capture->settings->stall_timeout_ms > 0 && !capture->awaits_trigger &&
           capture_is_idle(capture, now_ns);
}

bool capture_is_over(const struct capture *capture)
{
    return capture->state >= CAPTURE_ENDED;
}
