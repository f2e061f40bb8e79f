#include "output/hdf5/writer.h"

#include <errno.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/log.h"
#include "output/hdf5/repair.h"

#define COMMIT_NS (250 * NS_PER_MS)
#define RETRY_NS NS_PER_S
#define WRITE_BYTES (4 * MIB)
#define COMMIT_BYTES (16 * MIB)
#define MOST_WAITING_EVENT_BYTES MIB

/* Rows leave this much of the disk, and a chunk for each dataset, so that the file can be closed.
 */
#define RESERVE_BYTES MIB

enum { SMALLEST_CHUNK_BYTES = 256, INDEX_BYTES = 4096 };

struct name_pattern writer_name_pattern(const struct output_settings *settings)
{
    const char *folder = ((const struct hdf5_settings *)settings->own)->folder;
    size_t length = MIN(strlen(folder), PATH_MAX);
    while (length > 0 && folder[length - 1] == '/')
        length--;
    struct name_pattern pattern;
    snprintf(pattern.text, sizeof pattern.text, "%.*s/%s.h5", (int)length, folder, settings->name);
    return pattern;
}

uint32_t writer_frames_at_once(const struct frame_tap *tap)
{
    return (uint32_t)MAX(MIN(WRITE_BYTES / tap->plane.bytes, tap->queue.capacity / 4), 1);
}

static const struct hdf5_settings *own_settings(const struct writer *writer)
{
    return writer->settings->own;
}

static uint64_t limit_bytes(const struct writer *writer)
{
    return rotation_limit_bytes(&own_settings(writer)->rotation);
}

/* A file grows by whole chunks, so a small one has small chunks. */
static size_t chunk_bytes(const struct writer *writer)
{
    uint64_t share = limit_bytes(writer) / 16 / writer->schema->column_count;
    return MAX(MIN(share, HDF5_CHUNK_BYTES), SMALLEST_CHUNK_BYTES);
}

static void look_at_disk(struct writer *writer)
{
    struct statvfs disk;
    if (statvfs(own_settings(writer)->folder, &disk) != 0 || disk.f_blocks == 0) {
        writer->room_bytes = UINT64_MAX; /* Writing will tell. */
        return;
    }
    size_t columns = writer->schema ? writer->schema->column_count : 0;
    uint64_t free_bytes = writer->progress.free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    uint64_t reserve = RESERVE_BYTES + columns * (HDF5_CHUNK_BYTES + INDEX_BYTES);
    writer->room_bytes = free_bytes - MIN(reserve + writer->records.size, free_bytes);
}

static bool is_failing(const struct writer *writer)
{
    return writer->progress.error.text[0] != '\0';
}

static void note_failure(struct writer *writer, const struct error *err)
{
    struct error told = *err;
    error_prepend(&told, "cannot record to %s", own_settings(writer)->folder);
    if (strcmp(told.text, writer->progress.error.text) != 0)
        log_error("output %s: %s", writer->settings->name, told.text);
    writer->progress.error = writer->failure = told;
    writer->has_failed = true;
    writer->retry_ns = clock_now_ns() + RETRY_NS;
}

static void widen(struct gap *range, struct gap part)
{
    if (range->count == 0)
        *range = part;
    range->count = part.seq + part.count - range->seq;
}

static void end_gap(struct writer *writer)
{
    struct gap gap = writer->open_gap;
    struct gap_row row = {(int64_t)gap.seq, (int64_t)gap.count};
    snprintf(row.cause, sizeof row.cause, "%s", cause_names[gap.cause]);
    if (gap.count > 0 && view_shows(writer->settings, MESSAGE_GAP))
        buffer_append(&writer->gaps, &row, sizeof row);
    writer->open_gap.count = 0;
}

/* While nothing can be written, one gap takes in all the others. */
static void add_gap(struct writer *writer, struct gap gap)
{
    bool absorbs = writer->open_gap.cause == CAUSE_OUTPUT_ERROR && is_failing(writer);
    if (gap.cause != writer->open_gap.cause && !absorbs)
        end_gap(writer);
    widen(&writer->open_gap, gap);
    widen(&writer->span, gap);
    writer->progress.lost += (gap.count - 1) / writer->settings->every + 1;
}

static void lose_frame(struct writer *writer, uint64_t seq, enum gap_cause cause)
{
    writer->dropped[cause]++;
    add_gap(writer, (struct gap){seq, 1, cause});
}

static void forget_file(struct writer *writer)
{
    writer->file = NULL;
    writer->closed_bytes = writer->progress.bytes;
}

/* All that was not committed becomes one gap, for the next file. */
static void give_up_file(struct writer *writer, const struct error *err)
{
    uint64_t lost = writer->records.size / writer->schema->record_bytes;
    note_failure(writer, err);
    hdf5_file_abandon(writer->file);
    forget_file(writer);
    if (writer->file_rows == lost) { /* Each try would leave another. */
        unlink(writer->rotation.path);
        writer->progress.path[0] = '\0';
    } else {
        hdf5_repair_file(writer->rotation.path);
    }

    writer->dropped[CAUSE_OUTPUT_ERROR] += lost;
    writer->progress.lost += lost;
    writer->open_gap = (struct gap){writer->span.seq, writer->span.count, CAUSE_OUTPUT_ERROR};
    buffer_clear(&writer->records);
    buffer_clear(&writer->gaps);
}

static void write_frames(struct writer *writer)
{
    struct frame_tap *tap = writer->tap;
    if (!tap || writer->frames_held == 0)
        return;
    size_t slot = queue_slot(&tap->queue, queue_popped(&tap->queue));
    struct error err;
    if (!hdf5_file_add_frames(writer->file, tap->pixels + slot * tap->plane.bytes,
                              writer->frames_held, &err))
        give_up_file(writer, &err);
    else
        writeback_follow(&writer->writeback, writer->rotation.path, hdf5_file_bytes(writer->file));
    queue_pop(&tap->queue, writer->frames_held);
    writer->frames_held = 0;
}

static void commit(struct writer *writer)
{
    struct error err;
    write_frames(writer);
    writer->commit_ns = clock_now_ns() + COMMIT_NS;
    if (!writer->file)
        return;
    if (!is_failing(writer))
        end_gap(writer);
    if (writer->records.size + writer->gaps.size + writer->events.size == 0)
        return;
    if (!hdf5_file_commit(writer->file, &writer->records, &writer->gaps, &writer->events, &err)) {
        give_up_file(writer, &err);
        return;
    }
    writer->progress.frames += writer->records.size / writer->schema->record_bytes;
    writer->file_bytes = hdf5_file_bytes(writer->file);
    writer->progress.bytes = writer->closed_bytes + writer->file_bytes;
    writer->span = writer->open_gap;
    buffer_clear(&writer->records);
    buffer_clear(&writer->gaps);
    buffer_clear(&writer->events);
}

static void close_file(struct writer *writer)
{
    struct error err;
    write_frames(writer);
    if (writer->file)
        end_gap(writer);
    commit(writer);
    if (!writer->file)
        return;
    if (!hdf5_file_close(writer->file, &err)) {
        note_failure(writer, &err);
        hdf5_repair_file(writer->rotation.path);
    }
    forget_file(writer);
}

/* Whether the disk has room for a row. While it has not, it is looked at once a second. */
static bool has_room(struct writer *writer)
{
    if (writer->room_bytes < writer->progress.row_bytes && clock_now_ns() >= writer->retry_ns)
        look_at_disk(writer);
    if (writer->room_bytes >= writer->progress.row_bytes)
        return true;
    if (clock_now_ns() >= writer->retry_ns) {
        struct error err;
        error_set(&err, "%s", strerror(ENOSPC));
        note_failure(writer, &err);
    }
    return false;
}

static void open_file(struct writer *writer)
{
    struct error err;
    if (!writer->is_recording || !writer->schema || clock_now_ns() < writer->retry_ns)
        return;
    rotation_next(&writer->rotation);
    look_at_disk(writer);
    if (!has_room(writer))
        return;
    writer->file = hdf5_file_create(writer->rotation.path, writer->schema, writer->tap,
                                    chunk_bytes(writer), &err);
    if (!writer->file) {
        note_failure(writer, &err);
        return;
    }
    log_info("output %s: recording to %s", writer->settings->name, writer->rotation.path);
    memcpy(writer->progress.path, writer->rotation.path, sizeof writer->progress.path);
    writer->file_rows = 0;
    writer->file_bytes = hdf5_file_bytes(writer->file);
    writer->progress.bytes = writer->closed_bytes + writer->file_bytes;
}

/* True if the frame's pixels are in the tap, next after those that are held. */
static bool find_pixels(struct writer *writer, uint64_t frame)
{
    struct frame_tap *tap = writer->tap;
    while (true) {
        bool is_past = frame_tap_is_past(tap, frame); /* First, so that the queue is then final. */
        uint64_t item = queue_popped(&tap->queue) + writer->frames_held;
        bool has_item = item < queue_pushed(&tap->queue);
        uint32_t slot = queue_slot(&tap->queue, item);
        if (has_item && tap->frames[slot] >= frame) {
            if (slot == 0) /* One write cannot go round the end of the buffer. */
                write_frames(writer);
            return tap->frames[slot] == frame;
        }
        if (!has_item && is_past)
            return false;
        write_frames(writer);
        if (has_item)
            queue_pop(&tap->queue, 1);
        else
            frame_tap_await(tap, frame);
    }
}

/* The most that the file can come to with one more row. */
static uint64_t next_file_bytes(const struct writer *writer)
{
    uint64_t slack = writer->schema->column_count * (chunk_bytes(writer) + SMALLEST_CHUNK_BYTES);
    return writer->file_bytes + writer->progress.row_bytes + slack +
           MIN(limit_bytes(writer) / 16, MIB);
}

static bool make_room(struct writer *writer)
{
    /* A file's headers alone may pass a small limit. It must still get its share of rows. */
    bool has_share = writer->file_rows * writer->progress.row_bytes >= limit_bytes(writer) / 16;
    if (writer->file && has_share && next_file_bytes(writer) > limit_bytes(writer))
        close_file(writer);
    if (!writer->file)
        open_file(writer);
    if (!writer->file)
        return false;
    rotation_make_room(&writer->rotation, next_file_bytes(writer));
    return has_room(writer);
}

static void add_frame(struct writer *writer, const struct entry *entry, const char *record)
{
    struct record_header header;
    memcpy(&header, record, sizeof header);
    if (writer->tap && !find_pixels(writer, entry->frame)) {
        if (writer->has_begun) /* Otherwise it had left the ring before the start. */
            lose_frame(writer, header.seq, CAUSE_SLOW_CLIENT);
        return;
    }
    writer->has_begun = true;
    if (!make_room(writer) || !buffer_reserve(&writer->records, entry->size)) {
        writer->records.has_failed = false;
        lose_frame(writer, header.seq, CAUSE_OUTPUT_ERROR);
        return;
    }
    if (is_failing(writer))
        log_info("output %s: recording again", writer->settings->name);
    writer->progress.error.text[0] = '\0';

    end_gap(writer);
    widen(&writer->span, (struct gap){header.seq, 1});
    buffer_append(&writer->records, record, entry->size);
    writer->file_rows++;
    writer->file_bytes += writer->progress.row_bytes;
    writer->room_bytes -= writer->progress.row_bytes;
    if (writer->tap && ++writer->frames_held >= writer_frames_at_once(writer->tap))
        write_frames(writer);
}

static void stop(struct writer *writer)
{
    writer->retry_ns = 0;
    if (!writer->file && writer->span.count > 0)
        open_file(writer); /* For the last gap. */
    close_file(writer);
    writer->is_recording = false;
    writer->events_lost += writer->events.size / sizeof(struct event_row);
    writer->open_gap.count = writer->span.count = 0;
    buffer_clear(&writer->gaps);
    buffer_clear(&writer->events);
}

static void start(struct writer *writer)
{
    writer->progress = (struct writer_progress){.free_bytes = writer->progress.free_bytes,
                                                .row_bytes = writer->progress.row_bytes};
    writer->is_recording = true;
    writer->has_begun = false;
    writer->closed_bytes = 0;
    writer->retry_ns = 0;
    open_file(writer);
}

static void take_schema(struct writer *writer, struct schema *schema)
{
    close_file(writer);
    schema_destroy(writer->schema);
    writer->schema = schema;
    writer->progress.row_bytes =
        schema->record_bytes + (writer->tap ? writer->tap->plane.bytes : 0);
    open_file(writer);
}

static void take(struct writer *writer, const struct entry *entry, const char *rest)
{
    if (entry->kind == ENTRY_SCHEMA)
        take_schema(writer, entry->schema);
    else if (entry->kind == ENTRY_START)
        start(writer);
    else if (entry->kind == ENTRY_STOP)
        stop(writer);
    else if (entry->kind == ENTRY_FRAME)
        add_frame(writer, entry, rest);
    else if (entry->kind == ENTRY_GAP)
        add_gap(writer, entry->gap);
    else if (is_failing(writer) && writer->events.size >= MOST_WAITING_EVENT_BYTES)
        writer->events_lost++;
    else
        buffer_append(&writer->events, rest, entry->size);
}

static void commit_if_due(struct writer *writer)
{
    if (clock_now_ns() < writer->commit_ns && writer->records.size < COMMIT_BYTES)
        return;
    commit(writer);
    look_at_disk(writer);
}

void writer_run(void *argument)
{
    enum { ENTRIES_PER_LOOK = 64 };
    struct writer *writer = argument;
    struct entry entry;
    for (size_t at = 0, count = 1; at < writer->job.size;
         at += sizeof entry + entry.size, count++) {
        memcpy(&entry, writer->job.data + at, sizeof entry);
        take(writer, &entry, writer->job.data + at + sizeof entry);
        if (count % ENTRIES_PER_LOOK == 0 || (writer->tap && writer->frames_held == 0))
            commit_if_due(writer);
    }
    write_frames(writer);
    commit_if_due(writer);
    buffer_clear(&writer->job);
}

void writer_init(struct writer *writer, const struct output_settings *settings,
                 struct frame_tap *tap)
{
    *writer = (struct writer){.settings = settings, .tap = tap};
    rotation_init(&writer->rotation, &own_settings(writer)->rotation,
                  writer_name_pattern(settings).text);
    look_at_disk(writer);
}

void writer_free(struct writer *writer)
{
    schema_destroy(writer->schema);
    buffer_free(&writer->job);
    buffer_free(&writer->records);
    buffer_free(&writer->gaps);
    buffer_free(&writer->events);
}
