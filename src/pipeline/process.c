#include "pipeline/process.h"

#include <string.h>

#include "measure/fields.h"
#include "pipeline/settings.h"

/* At the end of a run, the last clips wait this long for room. */
#define CLIP_PATIENCE_NS (2 * NS_PER_S)

static struct trace_span span_of(const char *name, uint32_t track, struct batch batch,
                                 int64_t start_ns, int64_t end_ns)
{
    return (struct trace_span){name, track, batch.frame_count, batch.first_seq, start_ns, end_ns};
}

/* What this thread has done since `start_ns`, and how the workers have helped. */
static void trace_work(const struct process *process, const char *name, struct batch batch,
                       int64_t start_ns)
{
    struct trace *trace = process->timing->trace;
    if (!trace)
        return;
    trace_add(trace, span_of(name, TRACK_PROCESS, batch, start_ns, clock_now_ns()));
    for (uint32_t worker = 0; worker + 1 < process->threads; worker++) {
        struct busy_time busy = thread_pool_take_busy_time(process->listener.pool, worker);
        if (busy.end_ns > 0)
            trace_add(trace,
                      span_of(name, TRACK_WORKER + worker, batch, busy.start_ns, busy.end_ns));
    }
}

static void record_stage(void *context, const struct stage_time *time)
{
    static const struct {
        enum stage stage;
        enum track track;
    } places[] = {[BACKEND_UPLOAD] = {STAGE_UPLOAD, TRACK_UPLOAD},
                  [BACKEND_COMPUTE] = {STAGE_COMPUTE, TRACK_COMPUTE},
                  [BACKEND_DOWNLOAD] = {STAGE_DOWNLOAD, TRACK_DOWNLOAD}};
    const struct process *process = context;
    if (time->plugin) {
        timing_record(process->timing, STAGE_COUNT + time->plugin->timer, time->duration_ns);
        trace_add(process->timing->trace,
                  span_of("plugin", TRACK_PLUGINS, time->batch, time->start_ns,
                          time->start_ns + time->duration_ns));
        return;
    }
    enum stage stage = places[time->stage].stage;
    timing_record(process->timing, stage, time->duration_ns);
    if (!process->backend->computes_in_submit)
        trace_add(process->timing->trace,
                  span_of(stage_names[stage], places[time->stage].track, time->batch,
                          time->start_ns, time->start_ns + time->duration_ns));
}

static void count_skipped(void *context)
{
    ((struct process *)context)->timing->skipped++;
}

static void evaluate_rules(struct process *process, uint64_t frame)
{
    struct rules *rules = process->collecting.job.rules;
    struct result *result = results_at(process->collecting.results, frame);
    bool *has_changed = results_changes_at(process->collecting.results, frame);
    result->has_events =
        rules_evaluate(rules, &result->record, result->stamp.follows_outage, has_changed);
    for (size_t i = 0; result->has_events && i < rules->count; i++) {
        const struct rule *rule = &rules->list[i];
        if (has_changed[i] && rule->counter.is_raised && rule->buffer)
            recorder_start(&process->recorder, rule->buffer, frame);
    }
}

/* A source without a rate waits for the clips, as it does for the files, until it is stopped. */
static bool waits_for_clips(const struct process *process)
{
    return capture_is_lossless(process->capture->settings) && !process->capture->should_stop;
}

static void publish(struct process *process, const struct batch_result *finished)
{
    const struct plan *plan = process->collecting.job.plan;
    uint32_t count = finished->batch.frame_count;
    int64_t now_ns = clock_now_ns();

    struct summed_frame frames[PIPELINE_MAX_BATCH];
    for (uint32_t i = 0; i < count; i++) {
        const struct frame_stamp *stamp = ring_stamp(process->ring, process->measured + i);
        struct result *result = results_at(process->collecting.results, process->measured + i);
        result->stamp = *stamp;
        result->stamp.ready_ns = now_ns;
        result->record = (struct record_header){.seq = stamp->seq,
                                                .time_us = stamp->unix_ns / NS_PER_US,
                                                .mono_us = stamp->mono_ns / NS_PER_US,
                                                .layout = process->collecting.job.layout->number};
        bool has_previous =
            (i > 0 || finished->batch.has_previous) && stamp->seq == process->last_seq + 1;
        process->last_seq = stamp->seq;
        frames[i] = summed_frame_at(plan, finished, i, has_previous, &result->record);
    }
    measure_frames(process->collecting.job.derivation, frames, count, process->listener.pool);
    for (uint32_t i = 0; i < count; i++)
        evaluate_rules(process, process->measured + i);
    trace_work(process, "fields", finished->batch, now_ns);
    queue_push(&process->collecting.results->queue, count);

    process->measured += count;
    process->batch_count--;
    recorder_release(&process->recorder, process->measured, waits_for_clips(process));
}

/* From the next frame on, results are those of the new job. */
static void finish_handover(struct process *process)
{
    process->collecting = process->submitting;
    rules_inherit_counters(process->collecting.job.rules);
    recorder_follow(&process->recorder, process->collecting.job.rules);
    process->handover.state = HANDOVER_DONE;
    wake_signal(process->consumer);
}

static void set_first_frame(struct handover *handover, uint64_t frame)
{
    handover->first_frame = frame;
    results_start_at(handover->next.results, frame);
}

/* It only swaps pointers. The old job's batches stay in flight, and new ones queue behind them. */
static void follow_handover(struct process *process)
{
    struct handover *handover = &process->handover;
    if (handover->state == HANDOVER_WANTED) {
        set_first_frame(handover, process->submitted);
        process->submitting = handover->next;
        if (handover->prepared) {
            handover->prepared = backend_commit(process->backend, handover->prepared);
            process->plan_start = process->submitted;
        }
        handover->state = HANDOVER_COMMITTED;
    }
    if (handover->state == HANDOVER_COMMITTED && process->measured == handover->first_frame)
        finish_handover(process);
}

static bool collect_finished(struct process *process)
{
    while (process->batch_count > 0) {
        struct batch_result finished;
        enum collect_result outcome =
            process->backend->ops->collect(process->backend, &finished, &process->error);
        if (outcome != COLLECT_DONE)
            return outcome == COLLECT_NOTHING;
        publish(process, &finished);
        follow_handover(process);
    }
    return true;
}

/* The size of the batch that should start now, or 0. May bring `deadline_ns` forward. */
static uint32_t batch_due(struct process *process, bool is_last, int64_t now_ns,
                          int64_t *deadline_ns)
{
    uint64_t waiting = queue_pushed(&process->ring->queue) - process->submitted;
    uint32_t count = (uint32_t)MIN(waiting, process->max_batch);
    if (count == 0 || process->batch_count == process->backend->depth)
        return 0;

    if (count < process->max_batch && process->batch_wait_ns > 0 && !is_last) {
        int64_t due_ns =
            ring_stamp(process->ring, process->submitted)->ready_ns + process->batch_wait_ns;
        if (now_ns < due_ns) {
            *deadline_ns = MIN(*deadline_ns, due_ns);
            return 0;
        }
    }

    /* Room for its results is set aside now, so a finished batch never waits. */
    struct queue *results = &process->submitting.results->queue;
    uint32_t in_flight = (uint32_t)(process->submitted - queue_pushed(results));
    return queue_has_room(results, in_flight + count) ? count : 0;
}

static bool submit(struct process *process, uint32_t count, int64_t now_ns)
{
    const struct frame_stamp *oldest = ring_stamp(process->ring, process->submitted);
    struct batch batch = {queue_slot(&process->ring->queue, process->submitted), count,
                          process->submitted > process->plan_start, oldest->seq};
    trace_add(process->timing->trace,
              span_of(stage_names[STAGE_BATCH_WAIT], TRACK_RING, batch, oldest->ready_ns, now_ns));
    for (uint32_t i = 0; i < count; i++)
        timing_record(process->timing, STAGE_BATCH_WAIT,
                      now_ns - ring_stamp(process->ring, process->submitted + i)->ready_ns);
    process->submitted += count;
    process->batch_count++;
    struct backend *backend = process->backend;
    bool is_submitted = backend->ops->submit(backend, batch, &process->error);
    trace_work(process, backend->computes_in_submit ? stage_names[STAGE_COMPUTE] : "submit", batch,
               now_ns);
    return is_submitted;
}

/* From the slot that the newest measured frame keeps. */
static void take_snapshot(struct process *process)
{
    struct snapshot_request *snapshot =
        process->snapshot ? atomic_exchange(&process->snapshot, NULL) : NULL;
    if (!snapshot)
        return;
    if (process->measured > snapshot->number) {
        int64_t start_ns = clock_now_ns();
        memcpy(snapshot->pixels, ring_pixels(process->ring, process->measured - 1),
               process->ring->plane.bytes);
        snapshot->number = process->measured;
        snapshot->seq = process->last_seq;
        trace_work(process, "picture", (struct batch){.frame_count = 1, .first_seq = snapshot->seq},
                   start_ns);
    }
    const struct wake *wake = snapshot->wake;
    snapshot->is_answered = true;
    wake_signal(wake);
}

/* False if there was nothing to do. */
static bool record(struct process *process, int64_t now_ns)
{
    struct recorder *recorder = &process->recorder;
    const struct capture *capture = process->capture;
    if (!recorder_is_busy(recorder))
        return false;
    if ((capture->state == CAPTURE_AWAY || capture_is_idle(capture, now_ns)) &&
        process->measured == queue_pushed(&process->ring->queue))
        recorder_cut(recorder, process->measured);
    bool has_worked = recorder_work(recorder, process->measured);
    recorder_release(recorder, process->measured, waits_for_clips(process));
    return has_worked;
}

static void finish_clips(struct process *process)
{
    struct recorder *recorder = &process->recorder;
    recorder_cut(recorder, process->measured);
    int64_t deadline_ns = clock_now_ns() + CLIP_PATIENCE_NS;
    while (recorder_is_busy(recorder) && !process->should_abandon) {
        int64_t now_ns = clock_now_ns();
        thread_beat(&process->thread, now_ns);
        if (recorder_work(recorder, process->measured))
            continue;
        if (now_ns >= deadline_ns && !waits_for_clips(process))
            break;
        wake_wait(process->wake, -1, now_ns + HEARTBEAT_NS);
    }
    recorder_give_up(recorder);
}

static bool measure_all(struct process *process)
{
    while (!process->should_abandon) {
        if (!collect_finished(process))
            return false;

        /* Read before the ring's count, so that the count is then final. */
        bool is_last = capture_is_over(process->capture);
        if (is_last && process->measured == queue_pushed(&process->ring->queue))
            break;
        follow_handover(process);
        take_snapshot(process);

        int64_t now_ns = clock_now_ns();
        thread_beat(&process->thread, now_ns);
        int64_t deadline_ns = now_ns + (process->batch_count > 0 ? BACKEND_POLL_NS : HEARTBEAT_NS);
        uint32_t count = batch_due(process, is_last, now_ns, &deadline_ns);
        /* A lone frame shows that measuring keeps up, so it can wait for one piece of a clip. */
        bool yields = count == 0 || waits_for_clips(process);
        if ((yields || count == 1) && record(process, now_ns) && yields)
            continue;
        if (count == 0)
            wake_wait(process->wake, -1, deadline_ns);
        else if (!submit(process, count, now_ns))
            return false;
    }
    return true;
}

static void run_process(void *argument)
{
    struct process *process = argument;
    bool is_measured = measure_all(process);
    if (process->handover.state == HANDOVER_COMMITTED) { /* The old job's last batches are lost. */
        set_first_frame(&process->handover, process->measured);
        finish_handover(process);
    }
    finish_clips(process);
    process->state = is_measured ? PROCESS_ENDED : PROCESS_FAILED;
    wake_signal(process->consumer);
}

bool process_open(struct process *process, struct error *err)
{
    process->listener = (struct backend_listener){record_stage,
                                                  count_skipped,
                                                  process,
                                                  process->wake,
                                                  .wants_starts = process->timing->trace != NULL,
                                                  .may_shift = process->capture->info.shift > 0,
                                                  .stamps = process->ring->stamps};
    return process->threads <= 1 ||
           (process->listener.pool = thread_pool_create(process->threads, err));
}

bool process_start(struct process *process, struct error *err)
{
    follow_handover(process);
    return thread_start(&process->thread, "process", THREAD_EQUAL, run_process, process, err);
}

void process_finish(struct process *process)
{
    process->should_abandon = true;
    if (process->wake)
        wake_signal(process->wake);
    thread_join(&process->thread);
    thread_pool_destroy(process->listener.pool);
}
