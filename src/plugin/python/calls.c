/* Decides which frames the child gets, and how long they wait for it. All of this is real-time.
 *
 * Records leave in order, so while one frame waits, all later ones do. With a live source:
 *
 * - A call may use up half of the room that the ring had when the wait began. Its frames then go
 *   on without results, and so do all others until the child has answered.
 * - A plugin that catches up after a slow call gets every frame. One that keeps falling behind gets
 *   only the newest frames, so that no backlog builds up.
 * - A call has no more frames than it can take in twice the time of the shortest. So a plugin whose
 *   cost is for each call gets large batches, and one whose cost is for each frame gets small ones.
 * - If one frame takes longer than the ring can wait, nothing waits, and calls only measure that.
 */
#include <poll.h>
#include <unistd.h>

#include "base/log.h"
#include "plugin/python/worker.h"

#define HARMLESS_CALL_NS (10 * NS_PER_MS) /* A call this short may have any number of frames. */
#define RAISING_NS (2 * NS_PER_S)         /* The first patience with a plugin that only raises. */
enum { MOST_LOSING_CALLS = 4, MOST_DOUBLINGS = 20 };

static struct ring_backlog backlog_of(const struct task_group *group)
{
    const struct plugin_host *host = group->listener->plugin_host;
    return host ? host->backlog(group->listener->context) : (struct ring_backlog){0};
}

/* False if the run is ending, and cannot wait any longer. */
static bool wait_for_news(const struct python_worker *worker, const struct task_group *group)
{
    const struct plugin_host *host = group->listener->plugin_host;
    if (host)
        return host->wait(group->listener->context, worker->answers[0]);
    poll(&(struct pollfd){worker->answers[0], POLLIN}, 1, (int)(HEARTBEAT_NS / NS_PER_MS));
    return true;
}

static void report_time(const struct python_worker *worker, const struct task_group *group,
                        int64_t duration_ns)
{
    const struct call_record *call = &worker->call;
    group->listener->stage_timed(group->listener->context,
                                 &(struct stage_time){BACKEND_COMPUTE, call->batch, call->asked_ns,
                                                      duration_ns, &worker->plugin->measure});
}

static void learn_pace(struct python_worker *worker, struct ring_backlog backlog,
                       int64_t duration_ns)
{
    const struct call_record *call = &worker->call;
    struct pace *pace = &worker->pace;
    uint32_t count = call->batch.frame_count;
    uint64_t arrived = backlog.is_live ? backlog.arrived - call->arrived_before : 0;
    uint64_t ring = backlog.waiting + backlog.room;

    pace->shortest_ns = count == 1 ? duration_ns : MIN(pace->shortest_ns, duration_ns);
    int64_t budget_ns = MAX(2 * pace->shortest_ns, HARMLESS_CALL_NS);
    budget_ns = MIN(budget_ns, worker->plugin->timeout_ms * NS_PER_MS / 2);
    uint64_t allowance = (uint64_t)((count * budget_ns + duration_ns / 2) / duration_ns);
    if (arrived > 0)
        allowance = MIN(allowance, count * ring * 3 / 8 / arrived);
    pace->allowance = (uint32_t)MAX(MIN(allowance, worker->max_batch), 1);

    /* A batch took hardly longer than one frame, and the next one can be larger. */
    bool may_gain = count > 1 && pace->allowance > count * 3 / 2;
    uint32_t left = backlog.waiting - MIN(backlog.waiting, call->first_frame + count);
    if (call->is_awaited && (arrived < count || left <= pace->allowance))
        pace->losing_calls = 0;
    else if (arrived > count && !may_gain)
        pace->losing_calls++;
    pace->is_hopeless = count == 1 && arrived > ring / 2 && pace->losing_calls > 1;
}

/* An exception leaves the child running, with its state. Only if nothing else comes for long, the
 * cause may be in the process, such as a broken CUDA context. */
static void note_exceptions(struct python_worker *worker, bool has_failed, int64_t now_ns)
{
    struct pace *pace = &worker->pace;
    if (!has_failed) {
        pace->raising_since_ns = pace->raising_restarts = 0;
    } else if (pace->raising_since_ns == 0) {
        pace->raising_since_ns = now_ns;
    } else if (now_ns - pace->raising_since_ns >
               RAISING_NS << MIN(pace->raising_restarts, MOST_DOUBLINGS)) {
        pace->raising_since_ns = 0;
        pace->raising_restarts++;
        atomic_compare_exchange_strong(&worker->generation, &worker->call.generation, 0);
        wake_signal(&worker->wake);
    }
}

/* A source that waits has no clock, so its pause is counted in frames: 0, 0, 1, 3, 7... */
static void note_loss(struct pace *pace)
{
    pace->allowance = 1;
    pace->frames_to_skip = ((UINT64_C(1) << MIN(pace->lost_calls, MOST_DOUBLINGS)) - 1) / 2;
    pace->lost_calls++;
}

/* Reads the pipe, and closes the latest call if it is over. True if it was answered. */
static bool collect(struct python_worker *worker, const struct task_group *group)
{
    struct call_record *call = &worker->call;
    uint32_t generation = worker->generation; /* First, so that a last answer is still seen. */
    struct python_answer answer = {0};
    while (read(worker->answers[0], &answer, sizeof answer) == sizeof answer) {
        if (answer.generation == 0 || answer.generation != call->generation)
            continue;
        int64_t finished_ns = (int64_t)(answer.finished_s * NS_PER_S);
        int64_t duration_ns = MAX(finished_ns - call->asked_ns, 1);
        report_time(worker, group, duration_ns);
        learn_pace(worker, backlog_of(group), duration_ns);
        note_exceptions(worker, answer.failed_rois == worker->roi_count, finished_ns);
        call->generation = worker->pace.lost_calls = 0;
        return true;
    }
    if (call->generation != 0 && call->generation != generation) {
        report_time(worker, group, clock_now_ns() - call->asked_ns);
        note_loss(&worker->pace);
        call->generation = 0;
    }
    return false;
}

static void copy_pixels(struct python_worker *worker, const struct task_group *group,
                        uint32_t first, uint32_t count)
{
    for (size_t i = 0; i < group->task_count; i++) {
        const struct frame_slots *frames = &group->frames[group->tasks[i].channel];
        const struct plane *plane = frames->plane;
        struct box box = group->tasks[i].box;
        size_t row_bytes = (size_t)box.width * plane->sample_bytes;
        uint8_t *out = worker->memory + worker->rois[i].pixels;
        for (size_t frame = first; frame < first + count; frame++) {
            const uint8_t *row = frames->pixels + frame * plane->bytes +
                                 (size_t)box.y * plane->stride +
                                 (size_t)box.x * plane->sample_bytes;
            for (uint32_t y = 0; y < box.height; y++, row += plane->stride, out += row_bytes)
                memcpy(out, row, row_bytes);
        }
    }
    for (uint32_t i = 0; i < count; i++)
        python_header(worker)->seqs[i] = group->stamps[first + i].seq;
}

/* How many frames from `first` on the child does not get. It may be more than the batch has. */
static uint64_t count_skipped(struct python_worker *worker, const struct task_group *group,
                              struct ring_backlog backlog, uint32_t first)
{
    struct pace *pace = &worker->pace;
    uint32_t rest = group->frame_count - first;
    if (worker->call.generation != 0 || backlog.is_over)
        return rest;
    if (!backlog.is_live)
        return pace->frames_to_skip;
    if (worker->generation == 0 || backlog.room <= MAX((backlog.waiting + backlog.room) / 8, 1))
        return rest;
    if (pace->losing_calls < (backlog.waiting > backlog.room ? 1 : MOST_LOSING_CALLS))
        return 0;

    bool is_newest = backlog.waiting - group->frame_count < pace->allowance;
    uint32_t count = is_newest ? rest - MIN(rest, pace->allowance) : rest;
    if ((count > 0 || pace->is_hopeless) && !pace->has_warned) {
        pace->has_warned = true;
        log_warning("plugin %s is slower than the source, so its fields are null in the frames "
                    "that it cannot take",
                    worker->plugin->section->name);
    }
    return count;
}

static void ask(struct python_worker *worker, const struct task_group *group,
                struct ring_backlog backlog, uint32_t first)
{
    struct python_call call = {worker->generation,
                               MIN(group->frame_count - first, worker->pace.allowance)};
    if (call.generation == 0)
        return;
    worker->call = (struct call_record){
        .generation = call.generation,
        .first_frame = first,
        .batch = {.frame_count = call.frame_count, .first_seq = group->stamps[first].seq},
        .asked_ns = clock_now_ns(),
        .arrived_before = backlog.arrived,
        .is_awaited = !worker->pace.is_hopeless};
    copy_pixels(worker, group, first, call.frame_count);
    python_header(worker)->call_started_s = (double)clock_now_ns() / NS_PER_S;
    if (write(worker->calls[1], &call, sizeof call) != sizeof call)
        worker->call.is_awaited = false; /* It overruns, and the next child empties the pipe. */
}

static bool await_answer(struct python_worker *worker, const struct task_group *group)
{
    uint32_t reserve = (backlog_of(group).room + 1) / 2;
    while (worker->call.generation != 0 && wait_for_news(worker, group)) {
        if (collect(worker, group))
            return true;
        struct ring_backlog backlog = backlog_of(group);
        if (backlog.is_live && backlog.room <= reserve)
            break;
    }
    return false;
}

/* For a source that waits. False if the next child does not start either. */
static bool await_child(struct python_worker *worker, const struct task_group *group)
{
    uint32_t failed_starts = worker->failed_starts;
    while (worker->generation == 0) {
        if (worker->failed_starts != failed_starts) {
            note_loss(&worker->pace);
            return false;
        }
        if (!atomic_exchange(&worker->is_needed, true))
            wake_signal(&worker->wake);
        if (!wait_for_news(worker, group))
            return false;
        collect(worker, group);
    }
    return true;
}

static void copy_results(const struct python_worker *worker, const struct task_group *group)
{
    uint32_t first = worker->call.first_frame, count = worker->call.batch.frame_count;
    for (size_t i = 0; i < group->task_count; i++) {
        const struct instance *instance = group->tasks[i].instance;
        const uint8_t *from = worker->memory + worker->rois[i].results;
        bool has_failed = worker->memory[worker->rois[i].has_failed];
        for (size_t frame = first; frame < first + count; frame++, from += instance->result_bytes) {
            group->has_failed[frame] |= has_failed;
            if (!has_failed)
                memcpy(group->results + frame * group->result_stride + instance->result_offset,
                       from, instance->result_bytes);
        }
    }
}

void python_start(struct python_worker *worker, const struct task_group *group)
{
    if (worker->call.generation != 0)
        collect(worker, group);
    struct ring_backlog backlog = backlog_of(group);
    if (count_skipped(worker, group, backlog, 0) == 0)
        ask(worker, group, backlog, 0);
}

/* Deals with the next frames from `first` on, and returns how many those were. */
static uint32_t take_next(struct python_worker *worker, const struct task_group *group,
                          uint32_t first)
{
    struct call_record *call = &worker->call;
    uint32_t count = 0, rest = group->frame_count - first;
    if (!call->is_awaited) {
        struct ring_backlog backlog = backlog_of(group);
        uint64_t skipped = count_skipped(worker, group, backlog, first);
        count = (uint32_t)MIN(skipped, rest);
        worker->pace.frames_to_skip -= MIN(worker->pace.frames_to_skip, count);
        if (count == 0 && (backlog.is_live || await_child(worker, group)))
            ask(worker, group, backlog, first);
    }
    bool is_answered = call->is_awaited && await_answer(worker, group);
    count = call->is_awaited ? call->batch.frame_count : MAX(count, 1);
    call->is_awaited = false;
    if (is_answered)
        copy_results(worker, group);
    else
        memset(group->has_failed + first, true, count);
    return count;
}

void python_finish(struct python_worker *worker, const struct task_group *group)
{
    for (uint32_t done = 0; done < group->frame_count;)
        done += take_next(worker, group, done);
}
