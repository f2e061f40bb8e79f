#include "alarm/clip_writer.h"

#include <inttypes.h>

#include "base/log.h"

void clip_writer_note_loss(struct clip_writer *writer, const struct clip_buffer *buffer,
                           uint64_t seq, const char *reason)
{
    uint64_t lost = ++writer->lost;
    int64_t now_ns = clock_now_ns();
    if (now_ns < writer->quiet_until_ns)
        return;
    writer->quiet_until_ns = now_ns + NS_PER_S;
    log_warning("rule %s: the clip of frame %" PRIu64 " is lost (%" PRIu64 " so far): %s",
                buffer->spec.rule, seq, lost, reason);
}

static void save(struct clip_writer *writer, const struct clip *clip)
{
    const struct clip_buffer *buffer = clip->buffer;
    char name[NAME_MAX + 1];
    struct error err;
    if (!clip_file_save(clip, name, &err)) {
        clip_writer_note_loss(writer, buffer, clip->seq, err.text);
        return;
    }
    writer->saved++;
    log_info("rule %s: saved %u frame%s, from seq %" PRIu64 " to %" PRIu64 ", as %s/%s",
             buffer->spec.rule, clip->frame_count, clip->frame_count == 1 ? "" : "s",
             buffer->stamps[clip->position % buffer->capacity].seq,
             buffer->stamps[(clip->position + clip->frame_count - 1) % buffer->capacity].seq,
             buffer->spec.folder, name);
}

static void run_writer(void *argument)
{
    struct clip_writer *writer = argument;
    struct queue *queue = &writer->queue;
    for (;;) {
        bool is_last = writer->should_stop;
        while (clip_writer_backlog(writer) > 0) {
            const struct clip *clip = &writer->clips[queue_slot(queue, queue_popped(queue))];
            struct clip_buffer *buffer = clip->buffer;
            save(writer, clip);
            queue_pop(queue, 1);
            wake_signal(writer->producer);
            clip_buffer_release(buffer);
        }
        if (is_last)
            return;
        wake_wait(&writer->wake, -1, NO_DEADLINE);
    }
}

bool clip_writer_open(struct clip_writer *writer, const struct wake *producer, struct error *err)
{
    writer->producer = producer;
    queue_init(&writer->queue, CLIP_WRITER_MOST_CLIPS, NULL, &writer->wake);
    return wake_open(&writer->wake, err) &&
           thread_start(&writer->thread, "clips", THREAD_BACKGROUND, run_writer, writer, err);
}

void clip_writer_close(struct clip_writer *writer)
{
    writer->should_stop = true;
    if (writer->thread.is_started)
        wake_signal(&writer->wake);
    thread_join(&writer->thread);
    wake_close(&writer->wake);
}

size_t clip_writer_backlog(const struct clip_writer *writer)
{
    uint64_t popped = queue_popped(&writer->queue);
    return queue_pushed(&writer->queue) - popped;
}

bool clip_writer_has_room(struct clip_writer *writer)
{
    return queue_has_room(&writer->queue, 1);
}

void clip_writer_give(struct clip_writer *writer, struct clip clip)
{
    clip_buffer_hold(clip.buffer);
    writer->clips[queue_slot(&writer->queue, queue_pushed(&writer->queue))] = clip;
    queue_push(&writer->queue, 1);
}

uint64_t clip_writer_oldest(const struct clip_writer *writer, const struct clip_buffer *buffer)
{
    const struct queue *queue = &writer->queue;
    for (uint64_t i = queue_popped(queue); i < queue_pushed(queue); i++) {
        if (writer->clips[queue_slot(queue, i)].buffer == buffer)
            return writer->clips[queue_slot(queue, i)].position;
    }
    return UINT64_MAX;
}
