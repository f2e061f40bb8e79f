#include "pipeline/plugin_host.h"

#include "pipeline/process.h"

/* Once the daemon is told to stop, the frames in the ring wait this long for plugins. */
#define STOP_PATIENCE_NS NS_PER_S

static bool is_over(struct process *process)
{
    if (process->capture->should_stop && process->plugins_end_ns == 0)
        process->plugins_end_ns = clock_now_ns() + STOP_PATIENCE_NS;
    return process->should_abandon ||
           (process->plugins_end_ns > 0 && clock_now_ns() >= process->plugins_end_ns);
}

static struct ring_backlog find_backlog(void *context)
{
    struct process *process = context;
    const struct queue *queue = &process->ring->queue;
    uint64_t pushed = queue_pushed(queue);
    return (struct ring_backlog){
        .arrived = pushed,
        .waiting = (uint32_t)(pushed - process->measured),
        .room = queue->capacity - (uint32_t)(pushed - queue_popped(queue)),
        .is_live = !capture_is_lossless(process->capture->settings, &process->capture->info),
        .is_over = is_over(process)};
}

static bool wait_for(void *context, int fd)
{
    struct process *process = context;
    int64_t now_ns = clock_now_ns();
    thread_beat(&process->thread, now_ns);
    int64_t due_ns = capture_return_turn(process->capture, now_ns);
    return wake_wait(process->wake, fd, MIN(due_ns, now_ns + HEARTBEAT_NS)) || !is_over(process);
}

static void count_errors(void *context, uint32_t frames)
{
    ((struct process *)context)->plugin_errors += frames;
}

const struct plugin_host process_plugin_host = {find_backlog, wait_for, count_errors};
