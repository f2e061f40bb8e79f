#include "pipeline/process.h"

#include <sched.h>

#include "measure/fields.h"
#include "pipeline/plugin_host.h"
#include "pipeline/settings.h"
#include "roi/coverage.h"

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

static void evaluate_in_order(struct process *process, uint64_t frame)
{
    struct rules *rules = process->collecting.job.rules;
    struct result *result = results_at(process->collecting.results, frame);
    struct rule_change *changes = results_changes_at(process->collecting.results, frame);
    struct program *program = process->collecting.job.program;
    program_run(program, &result->record);
    result->has_events = rules_evaluate(rules, program, result->stamp.follows_outage, changes);
    for (size_t i = 0; result->has_events && i < rules->count; i++) {
        const struct rule *rule = &rules->list[i];
        if (changes[i].has_changed && rule->counter.is_raised && rule->buffer)
            recorder_start(&process->recorder, rule->buffer, frame);
    }
}

/* A source without a rate waits for the clips, as it does for the files, until it is stopped. */
static bool waits_for_clips(const struct process *process)
{
    return capture_is_lossless(process->capture->settings, &process->capture->info) &&
           !process->capture->should_stop;
}

static bool taps_are_done(const struct process *process)
{
    return frame_taps_offer(process->taps, process->measured) == process->measured;
}

static void release_frames(struct process *process)
{
    overrange_check(&process->overrange, &process->reader, process->measured);
    uint64_t needed =
        recorder_oldest_needed(&process->recorder, process->measured, waits_for_clips(process));
    uint64_t untapped = frame_taps_offer(process->taps, process->measured);
    needed = MIN(needed, untapped);
    ring_pop_until(process->ring,
                   process->reader.is_busy ? MIN(needed, process->reader.frame) : needed);
}

/* Whether the batch's frames were whole while they were read. */
static bool check_frames(struct process *process, struct batch *batch)
{
    struct error unused;
    batch->has_previous = batch->has_previous &&
                          frame_check(ring_frame(process->ring, process->measured - 1), &unused);
    for (uint32_t i = 0; i < batch->frame_count; i++) {
        if (!frame_check(ring_frame(process->ring, process->measured + i), &process->error))
            return false;
    }
    return true;
}

/* With nothing else to measure, this thread sends a lone frame itself if the event loop lets it. */
static void hand_over(struct process *process, uint32_t count)
{
    queue_push_quietly(&process->collecting.results->queue, count);
    bool is_lone = count == 1 && process->measured + 1 == queue_pushed(&process->ring->queue) &&
                   !capture_is_lossless(process->capture->settings, &process->capture->info);
    if (!is_lone || !process->sender.try_send ||
        !process->sender.try_send(process->sender.argument))
        wake_signal(process->consumer);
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
        evaluate_in_order(process, process->measured + i);
    trace_work(process, "fields", finished->batch, now_ns);
    hand_over(process, count);

    process->measured += count;
    if (frame_has_channels(ring_frame(process->ring, process->measured - 1)))
        process->picture_wants_colour = false;
    process->batch_count--;
    release_frames(process);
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

static void ask_for_colour(struct process *process)
{
    const struct handover *handover = &process->handover;
    const struct plan *plan = process->submitting.job.plan;
    bool is_read = (plan && plan->reads_colour) ||
                   (handover->state == HANDOVER_WANTED && handover->next.job.plan->reads_colour);
    enum colour_demand demand = is_read                         ? COLOUR_FOR_ROIS
                                : process->picture_wants_colour ? COLOUR_FOR_PICTURE
                                                                : COLOUR_UNWANTED;
    if (demand != process->ring->demand)
        process->ring->demand = demand;
}

/* The frames that were copied without their colour are left to the old job. */
static bool can_hand_over(struct process *process)
{
    ask_for_colour(process);
    return !process->handover.next.job.plan->reads_colour ||
           process->submitted >= process->ring->colour_from;
}

/* It only swaps pointers. The old job's batches stay in flight, and new ones queue behind them. */
static void follow_handover(struct process *process)
{
    struct handover *handover = &process->handover;
    if (handover->state == HANDOVER_WANTED && can_hand_over(process)) {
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
        if (!check_frames(process, &finished.batch))
            return false;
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

/* For a device that reads only the slots. The rest of each frame stays in the source's memory. */
static void fill_slots(struct process *process, uint32_t count)
{
    struct ring *ring = process->ring;
    const struct span_list *read = &process->submitting.job.plan->channels[CHANNEL_LUMA].read_spans;
    for (uint64_t frame = process->submitted; frame < process->submitted + count; frame++) {
        struct frame_ref held = *ring_frame(ring, frame);
        held.shift -= ring->shift;
        if (!ring_is_in_slot(ring, frame))
            coverage_unpack(read->spans, read->count, &held, CHANNEL_LUMA, &ring->plane,
                            ring_pixels(ring, frame));
    }
}

static bool submit(struct process *process, uint32_t count)
{
    if (process->ring->is_pinned)
        fill_slots(process, count);
    int64_t now_ns = clock_now_ns();
    const struct frame_stamp *oldest = ring_stamp(process->ring, process->submitted);
    struct batch batch = {queue_slot(&process->ring->queue, process->submitted), count,
                          process->submitted > process->plan_start, oldest->seq,
                          process->ring->shift};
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

/* All that is done with frames after they are measured. `is_idle` if all of them are. */
static void tend_ring(struct process *process, bool is_idle, int64_t now_ns)
{
    struct recorder *recorder = &process->recorder;
    struct capture *capture = process->capture;
    if (is_idle && capture->recalls_frames && !process->reader.is_busy && taps_are_done(process)) {
        recorder_detach(recorder, process->measured);
        wake_signal(&capture->wake);
    }
    snapshot_take(process, now_ns);
    ask_for_colour(process);
    if (recorder_is_busy(recorder)) {
        if (is_idle && (capture->state == CAPTURE_AWAY || capture_is_idle(capture, now_ns)))
            recorder_cut(recorder, process->measured);
        recorder_work(recorder, process->measured);
    }
    release_frames(process);
}

static void finish_clips(struct process *process)
{
    struct recorder *recorder = &process->recorder;
    recorder_cut(recorder, process->measured);
    int64_t deadline_ns = clock_now_ns() + CLIP_PATIENCE_NS;
    while (!process->should_abandon) {
        int64_t now_ns = clock_now_ns();
        thread_beat(&process->thread, now_ns);
        recorder_work(recorder, process->measured);
        if (!recorder_is_busy(recorder) ||
            (now_ns >= deadline_ns && !recorder->copy.buffer && !waits_for_clips(process)))
            break;
        wake_wait(process->wake, -1, now_ns + HEARTBEAT_NS);
    }
    ring_reader_close(&process->reader);
    recorder_give_up(recorder);
}

static void finish_taps(struct process *process)
{
    while (!process->should_abandon && !taps_are_done(process)) {
        thread_beat(&process->thread, clock_now_ns());
        wake_wait(process->wake, -1, clock_now_ns() + NS_PER_MS);
    }
    frame_taps_stop(process->taps);
}

static void await_work(struct process *process, bool is_idle, int64_t deadline_ns)
{
    struct capture *capture = process->capture;
    /* A real-time thread that spins would keep the reader off a shared core, and so fill the ring.
     */
    process->wake->spins = process->busy_polls && !process->reader.is_busy;
    if (is_idle && capture_borrow(capture, deadline_ns))
        return;
    if (process->batch_count > 0 && process->listener.spins) {
        sched_yield();
        return;
    }
    capture->is_wanted = is_idle && process->batch_wait_ns == 0;
    wake_wait(process->wake, -1, deadline_ns);
    capture->is_wanted = false;
}

static bool measure_all(struct process *process)
{
    while (!process->should_abandon) {
        if (!collect_finished(process))
            return false;

        /* Read before the ring's count, so that the count is then final. */
        bool is_over = capture_is_over(process->capture);
        bool is_last = is_over || process->capture->recalls_frames;
        bool is_idle = process->measured == queue_pushed(&process->ring->queue);
        if (is_over && is_idle)
            break;
        follow_handover(process);
        if (process->handover.state == HANDOVER_WANTED && !can_hand_over(process))
            is_last = true; /* Of the old job. */

        int64_t now_ns = clock_now_ns();
        thread_beat(&process->thread, now_ns);
        tend_ring(process, is_idle, now_ns);
        int64_t deadline_ns = now_ns + (process->batch_count > 0 ? BACKEND_POLL_NS : HEARTBEAT_NS);
        uint32_t count = batch_due(process, is_last, now_ns, &deadline_ns);
        if (count == 0 || (process->recorder.copy.buffer && waits_for_clips(process)))
            await_work(process, is_idle, deadline_ns);
        else if (!submit(process, count))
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
    finish_taps(process);
    process->capture->is_consumer_gone = true;
    wake_signal(&process->capture->wake);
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
                                                  .stamps = process->ring->stamps,
                                                  .frames = process->ring->frames,
                                                  .plugin_host = &process_plugin_host,
                                                  .spins = process->busy_polls};
    process->reader = (struct ring_reader){process->ring, process->wake};
    process->recorder = (struct recorder){process->ring, process->clip_writer, &process->reader};
    process->overrange.info = &process->capture->info;
    return ring_reader_open(&process->reader, err) &&
           (process->threads <= 1 ||
            (process->listener.pool = thread_pool_create(process->threads, err)));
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
    frame_taps_stop(process->taps);
    ring_reader_close(&process->reader);
    thread_pool_destroy(process->listener.pool);
}
