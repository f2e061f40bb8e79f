/* A thread that saves whole clips, and the count of those saved and lost.
 *
 * Threads:   the process thread gives it clips, without blocking or allocating. The loop opens and
 *            closes it, and any thread reads the counts.
 * When full: clip_writer_has_room says no, and `producer` is woken when a clip is done with. */
#pragma once

#include "alarm/clip_file.h"
#include "base/queue.h"
#include "base/thread.h"

enum { CLIP_WRITER_MOST_CLIPS = 256 };

/* All zeros until clip_writer_open. */
struct clip_writer {
    struct thread thread;
    struct wake wake;
    const struct wake *producer;
    atomic_bool should_stop;
    struct queue queue;
    struct clip clips[CLIP_WRITER_MOST_CLIPS];
    _Atomic uint64_t saved, lost;
    _Atomic int64_t quiet_until_ns;
};

/* Close it whatever the result. */
MUST_USE bool clip_writer_open(struct clip_writer *writer, const struct wake *producer,
                               struct error *err);
void clip_writer_close(struct clip_writer *writer); /* Waits for the clips that it has. */

size_t clip_writer_backlog(const struct clip_writer *writer);

MUST_USE bool clip_writer_has_room(struct clip_writer *writer);
void clip_writer_give(struct clip_writer *writer, struct clip clip);

/* The producer's. The oldest position of the buffer that is still to be written, or UINT64_MAX. */
uint64_t clip_writer_oldest(const struct clip_writer *writer, const struct clip_buffer *buffer);

/* Any thread. Counts a clip, and logs up to one a second. */
void clip_writer_note_loss(struct clip_writer *writer, const struct clip_buffer *buffer,
                           uint64_t seq, const char *reason);
