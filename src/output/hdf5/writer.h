/* The writing side of an HDF5 output. It takes a job of entries, joins each record with its raw
 * frame, and keeps a series of files. What cannot be written becomes a gap.
 *
 * Threads: writer_run blocks, and is an async_worker's job. Between two jobs the event loop may use
 *          the members that are not private. */
#pragma once

#include "output/hdf5/file.h"
#include "output/hdf5/settings.h"
#include "output/hdf5/writeback.h"

enum entry_kind { ENTRY_SCHEMA, ENTRY_START, ENTRY_STOP, ENTRY_FRAME, ENTRY_GAP, ENTRY_EVENT };

/* In a job each is followed by `size` bytes: a frame's record, or a struct event_row. */
struct entry {
    enum entry_kind kind;
    uint32_t size;
    union {
        struct schema *schema; /* The writer takes it over. */
        uint64_t frame;        /* As the tap numbers it. */
        struct gap gap;
    };
};

/* Of the latest recording, from its start. */
struct writer_progress {
    char path[2 * PATH_MAX]; /* Of its latest file, or empty. */
    uint64_t frames, lost, bytes;
    uint64_t free_bytes, row_bytes;
    struct error error; /* Why nothing can be written now. Otherwise its text is empty. */
};

struct writer {
    struct async_worker worker;
    struct writeback writeback; /* Open only with a tap. */
    struct buffer job;
    struct writer_progress progress;
    uint64_t dropped[CAUSE_COUNT], events_lost; /* Since the daemon's start. */
    bool has_failed;                            /* At any time, for the reason in `failure`. */
    struct error failure;

    /* The rest is private. */
    const struct output_settings *settings;
    struct frame_tap *tap; /* NULL without raw frames. */
    struct schema *schema;
    struct rotation rotation;
    struct hdf5_file *file;
    bool is_recording, has_begun;
    uint64_t closed_bytes;       /* Of the recording's earlier files. */
    uint64_t file_bytes;         /* With the rows that are not committed. */
    uint64_t file_rows;          /* Likewise. */
    uint64_t room_bytes;         /* What more rows may take of the disk. */
    int64_t commit_ns, retry_ns; /* When each is due. */

    /* Not yet committed. */
    struct buffer records, gaps, events;
    struct gap open_gap;  /* It may still grow. A count of 0 is none, here and in the next. */
    struct gap span;      /* From the first sequence number to the last, of all of these. */
    uint32_t frames_held; /* The first so many in the tap belong to `records`. */
};

/* `FOLDER/NAME.h5`, for the rotation. */
struct name_pattern {
    char text[PATH_MAX + CONFIG_NAME_BYTES + 8];
};
struct name_pattern writer_name_pattern(const struct output_settings *settings);

void writer_init(struct writer *writer, const struct output_settings *settings,
                 struct frame_tap *tap);
void writer_run(void *argument);         /* The writer. */
void writer_free(struct writer *writer); /* Once a job has stopped the recording. */

/* So many raw frames are worth one write. */
uint32_t writer_frames_at_once(const struct frame_tap *tap);
