/* The HDF5 output, on the event loop. It lists the messages as entries, and hands the list to the
 * writer a few times a second. A frame so costs one copy of its record, and wakes no thread. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/module.h"
#include "output/hdf5/repair.h"
#include "output/hdf5/writer.h"

#define HAND_OVER_NS (300 * NS_PER_MS)
#define CLOSING_NS (8 * NS_PER_S)
#define HAND_OVER_BYTES (2 * MIB)

struct hdf5_output {
    struct output base;
    struct frame_tap *tap; /* NULL without raw frames. */
    struct writer *writer;
    struct event *done, *timer;

    struct buffer entries;
    uint32_t entry_frames;             /* The frames among them. */
    struct gap overflow;               /* What they had no room for. A count of 0 is none. */
    bool is_due;                       /* They go to the writer as soon as it is free. */
    bool has_request, job_has_request; /* A start or a stop is among them, or in the job. */
    uint64_t frames_seen, events_lost, frames_lost;

    bool is_recording, has_ended;
    int64_t start_ns, stop_ns, duration_ns;
    int64_t first_mono_us; /* Of the recording's first frame. INT64_MIN until that comes. */
    double fps;
    const char *warning;

    /* The writer's, as of its last job. */
    struct writer_progress progress;
    uint64_t dropped[CAUSE_COUNT];
};

static const struct hdf5_settings *own_settings(const struct output *output)
{
    return output->settings->own;
}

static bool configure(struct output_settings *settings, struct error *err)
{
    const struct hdf5_settings *own = settings->own;
    settings->encoding = ENCODING_BINARY; /* It stores the records, so float_bits applies. */
    if (settings->delay_ms > 0)
        return config_fail(err, settings->section, "delay_ms",
                           "does not apply to a recording; remove it");
    if (strcmp(own->folder, "-") == 0)
        return config_fail(err, settings->section, "path",
                           "HDF5 cannot go to standard output; name a folder");
    return rotation_check(&own->rotation, writer_name_pattern(settings).text, settings->section,
                          err);
}

static bool refuse_folder(const struct output_settings *settings, int failure, struct error *err)
{
    error_set_config_errno(err, failure, "cannot use the folder %s",
                           ((const struct hdf5_settings *)settings->own)->folder);
    return config_blame(err, settings->section, "path");
}

static bool inspect(const struct output_settings *settings, struct error *err)
{
    int failure = file_check_folder(((const struct hdf5_settings *)settings->own)->folder);
    return failure == 0 || refuse_folder(settings, failure, err);
}

static bool check(const struct output_settings *settings, const struct hello *hello,
                  struct error *err)
{
    size_t count = schema_count_fields(hello->layout);
    return count <= SCHEMA_MAX_FIELDS ||
           config_fail(err, settings->section, NULL,
                       "would need %zu datasets for the ROIs' fields, and the limit is %d; set "
                       "rois or fields, or make the ROIs a grid or a label image",
                       count, SCHEMA_MAX_FIELDS);
}

/* For each of the two lists of entries. */
static size_t limit_bytes(const struct output *output)
{
    return own_settings(output)->buffer_mb * MIB / 8;
}

static bool is_full(const struct output *output)
{
    return ((const struct hdf5_output *)output)->entries.size >= limit_bytes(output);
}

static bool append(struct hdf5_output *hdf5, struct entry entry, const void *rest)
{
    struct error err;
    if (!buffer_reserve(&hdf5->entries, sizeof entry + entry.size)) {
        hdf5->entries.has_failed = false;
        error_set_errno(&err, ENOMEM, "cannot queue a message");
        output_fail(&hdf5->base, &err);
        return false;
    }
    buffer_append(&hdf5->entries, &entry, sizeof entry);
    if (rest)
        buffer_append(&hdf5->entries, rest, entry.size);
    return true;
}

static void end_overflow(struct hdf5_output *hdf5)
{
    if (hdf5->overflow.count > 0)
        append(hdf5, (struct entry){ENTRY_GAP, .gap = hdf5->overflow}, NULL);
    hdf5->overflow.count = 0;
}

static void flush(struct output *output)
{
    struct hdf5_output *hdf5 = (struct hdf5_output *)output;
    bool is_due = hdf5->is_due || hdf5->has_request ||
                  hdf5->entries.size >= MIN(HAND_OVER_BYTES, limit_bytes(output) / 2) ||
                  (hdf5->tap && hdf5->entry_frames > 0 &&
                   hdf5->entry_frames >= writer_frames_at_once(hdf5->tap));
    if (hdf5->writer->worker.is_busy || !is_due)
        return;
    end_overflow(hdf5);
    struct buffer empty = hdf5->writer->job;
    hdf5->writer->job = hdf5->entries;
    hdf5->entries = empty;
    hdf5->entry_frames = 0;
    hdf5->job_has_request = hdf5->has_request;
    hdf5->is_due = hdf5->has_request = false;
    async_worker_start(&hdf5->writer->worker, writer_run, hdf5->writer);
}

static void set_recording(struct hdf5_output *hdf5, bool is_on, int64_t duration_ns)
{
    if (is_on == hdf5->is_recording)
        return;
    end_overflow(hdf5);
    append(hdf5, (struct entry){is_on ? ENTRY_START : ENTRY_STOP}, NULL);
    hdf5->has_request = true;
    hdf5->is_recording = is_on;
    hdf5->duration_ns = duration_ns;
    hdf5->first_mono_us = INT64_MIN;
    *(is_on ? &hdf5->start_ns : &hdf5->stop_ns) = clock_now_ns();
    if (hdf5->tap)
        frame_tap_want_until(hdf5->tap, is_on ? UINT64_MAX : hdf5->frames_seen);
}

static void record(struct output *output, bool is_on, int64_t duration_ns)
{
    set_recording((struct hdf5_output *)output, is_on, duration_ns);
    flush(output);
}

static void warn_of_slow_disk(const struct hdf5_output *hdf5)
{
    log_once(LOG_LEVEL_WARNING,
             "output %s: the recording cannot keep up, and has gaps; use a faster disk, or set "
             "every",
             hdf5->base.settings->name);
}

static void collect(struct hdf5_output *hdf5)
{
    const struct writer *writer = hdf5->writer;
    struct output_context *context = hdf5->base.context;
    if (!async_worker_collect(&hdf5->writer->worker))
        return;
    hdf5->job_has_request = false;
    hdf5->progress = writer->progress;
    if (writer->dropped[CAUSE_SLOW_CLIENT] > hdf5->dropped[CAUSE_SLOW_CLIENT])
        warn_of_slow_disk(hdf5);
    for (size_t cause = 0; cause < CAUSE_COUNT; cause++) {
        context->totals.dropped[cause] += writer->dropped[cause] - hdf5->dropped[cause];
        hdf5->dropped[cause] = writer->dropped[cause];
    }
    if (writer->has_failed && context->is_lossless)
        output_fail(&hdf5->base, &writer->failure);
}

static void on_done(evutil_socket_t fd, short events, void *argument)
{
    (void)fd;
    (void)events;
    struct hdf5_output *hdf5 = argument;
    collect(hdf5);
    flush(&hdf5->base);
    if (hdf5->base.context->holds_back || hdf5->has_ended)
        output_notify(&hdf5->base);
}

/* A recording's duration is counted in capture time. This ends one whose frames do not come. */
static bool is_overdue(const struct hdf5_output *hdf5)
{
    return hdf5->duration_ns > 0 && clock_now_ns() > hdf5->start_ns + hdf5->duration_ns + NS_PER_S;
}

static void on_timer(evutil_socket_t fd, short events, void *argument)
{
    (void)fd;
    (void)events;
    struct hdf5_output *hdf5 = argument;
    const struct output_context *context = hdf5->base.context;
    if (hdf5->tap && context->is_lossless && !context->holds_back)
        frame_tap_stop_waiting(hdf5->tap);
    if (is_overdue(hdf5))
        set_recording(hdf5, false, 0);
    hdf5->is_due = true;
    flush(&hdf5->base);
}

/* The tap numbers the frames as they are counted here. */
static void observe(struct output *output, const struct message *message)
{
    struct hdf5_output *hdf5 = (struct hdf5_output *)output;
    if (message->type == MESSAGE_END) {
        hdf5->has_ended = true;
        set_recording(hdf5, false, 0);
    }
    if (message->type != MESSAGE_FRAME)
        return;
    int64_t mono_us = message->frame.header->mono_us;
    if (hdf5->first_mono_us == INT64_MIN)
        hdf5->first_mono_us = mono_us;
    if (hdf5->duration_ns > 0 && (mono_us - hdf5->first_mono_us) * NS_PER_US >= hdf5->duration_ns)
        set_recording(hdf5, false, 0);
    hdf5->frames_seen++;
}

static void take_hello(struct hdf5_output *hdf5, const struct hello *hello)
{
    struct error err;
    if (!hello->format)
        return;
    if (hdf5->tap && format_has_channels(hdf5->tap->colour.format)) {
        hdf5->warning = "only the luma is recorded, so a replay cannot measure a colour channel";
        log_once(LOG_LEVEL_WARNING, "output %s: %s", hdf5->base.settings->name, hdf5->warning);
    }
    struct schema *schema = schema_create(&hdf5->base, hello, &err);
    end_overflow(hdf5);
    if (!schema)
        output_fail(&hdf5->base, &err);
    if (!schema || !append(hdf5, (struct entry){ENTRY_SCHEMA, .schema = schema}, NULL)) {
        schema_destroy(schema);
        set_recording(hdf5, false, 0); /* Its frames would not fit the file. */
    }
    hdf5->fps = hello->fps;
    hdf5->is_due = true;
}

/* Events have room of their own, past that of the frames. */
static void take_event(struct hdf5_output *hdf5, const struct rule_event *event)
{
    struct event_row row = {(int64_t)event->seq, event->time_us, event->value};
    snprintf(row.state, sizeof row.state, "%s", rule_state_name(event->is_raised));
    memcpy(row.rule, event->rule, strnlen(event->rule, sizeof row.rule));
    if (hdf5->entries.size < limit_bytes(&hdf5->base) + 2 * WIRE_MAX_RECORD_BYTES)
        append(hdf5, (struct entry){ENTRY_EVENT, sizeof row}, &row);
    else if (hdf5->events_lost++ == 0)
        log_error("output %s: the disk is too far behind to be given the events",
                  hdf5->base.settings->name);
}

static void take_frame_or_gap(struct hdf5_output *hdf5, const struct message *message)
{
    const struct frame_record *frame = message->type == MESSAGE_FRAME ? &message->frame : NULL;
    struct gap gap = frame ? (struct gap){frame->header->seq, 1} : message->gap;
    struct output_context *context = hdf5->base.context;
    if (is_full(&hdf5->base) && hdf5->writer->worker.is_busy && !context->holds_back) {
        uint64_t first = hdf5->overflow.count > 0 ? hdf5->overflow.seq : gap.seq;
        if (hdf5->overflow.count == 0)
            warn_of_slow_disk(hdf5);
        hdf5->overflow = (struct gap){first, gap.seq + gap.count - first, CAUSE_SLOW_CLIENT};
        context->totals.dropped[CAUSE_SLOW_CLIENT] += frame != NULL;
        hdf5->frames_lost += frame != NULL;
        return;
    }
    end_overflow(hdf5);
    if (frame)
        append(hdf5,
               (struct entry){ENTRY_FRAME, frame->layout->record_bytes,
                              .frame = hdf5->frames_seen - 1},
               frame->header);
    else
        append(hdf5, (struct entry){ENTRY_GAP, .gap = gap}, NULL);
    hdf5->entry_frames += frame != NULL;
}

static void take(struct output *output, const struct message *message)
{
    struct hdf5_output *hdf5 = (struct hdf5_output *)output;
    if (message->type == MESSAGE_HELLO)
        take_hello(hdf5, &message->hello);
    else if (hdf5->is_recording && message->type == MESSAGE_EVENT)
        take_event(hdf5, &message->event);
    else if (hdf5->is_recording && (message->type == MESSAGE_FRAME || message->type == MESSAGE_GAP))
        take_frame_or_gap(hdf5, message);
}

/* Until the end, the timer sees to the entries. So the process thread may send a lone frame. */
static bool is_drained(const struct output *output)
{
    const struct hdf5_output *hdf5 = (const struct hdf5_output *)output;
    return !hdf5->has_ended || !(hdf5->has_request || hdf5->job_has_request);
}

static size_t worst_backlog(const struct output *output)
{
    const struct hdf5_output *hdf5 = (const struct hdf5_output *)output;
    const struct frame_tap *tap = hdf5->tap;
    uint64_t popped = tap ? queue_popped(&tap->queue) : 0;
    return hdf5->entries.size + (tap ? (queue_pushed(&tap->queue) - popped) * tap->plane.bytes : 0);
}

static void describe(const struct output *output, struct recording *recording)
{
    const struct hdf5_output *hdf5 = (const struct hdf5_output *)output;
    const struct writer_progress *progress = &hdf5->progress;
    int64_t end_ns = hdf5->is_recording ? clock_now_ns() : hdf5->stop_ns;
    double seconds = (double)(end_ns - hdf5->start_ns) / NS_PER_S;
    double fps = hdf5->fps > 0 ? hdf5->fps / output->settings->every
                 : seconds > 0 ? (double)progress->frames / seconds
                               : 0;
    double bytes_per_second = fps * (double)progress->row_bytes;
    uint64_t quota_bytes = own_settings(output)->rotation.quota_mb * (uint64_t)MIB;
    bool fills_disk =
        quota_bytes == 0 || quota_bytes - MIN(progress->bytes, quota_bytes) > progress->free_bytes;
    *recording = (struct recording){
        .name = output->settings->name,
        .is_on = hdf5->is_recording,
        .is_changing = hdf5->has_request || hdf5->job_has_request,
        .has_frames = hdf5->tap != NULL,
        .path = progress->path[0] ? progress->path : NULL,
        .error = progress->error.text[0] ? progress->error.text : NULL,
        .warning = hdf5->warning,
        .frames = progress->frames,
        .lost = progress->lost,
        .bytes = progress->bytes,
        .free_bytes = progress->free_bytes,
        .seconds = seconds,
        .seconds_left = fills_disk && bytes_per_second > 0
                            ? (double)progress->free_bytes / bytes_per_second
                            : NAN,
    };
}

static bool open_output(struct output *output, struct error *err)
{
    struct hdf5_output *hdf5 = (struct hdf5_output *)output;
    const struct output_settings *settings = output->settings;
    const struct hdf5_settings *own = settings->own;
    int failure = file_make_folder(own->folder);
    if (failure)
        return error_set_config_errno(err, failure, "cannot make the folder %s", own->folder);
    hdf5_repair_folder(own->folder, settings->name);

    if (own->has_frames && view_shows(settings, MESSAGE_FRAME) &&
        !(hdf5->tap =
              frame_tap_add(output->context->taps, own->buffer_mb * MIB, settings->every, err)))
        return false;
    if (!(hdf5->writer = memory_new(1, sizeof *hdf5->writer, "a recording", err)))
        return false;
    writer_init(hdf5->writer, settings, hdf5->tap);
    hdf5->progress = hdf5->writer->progress;
    if (!async_worker_open(&hdf5->writer->worker, "recording", THREAD_BACKGROUND, err) ||
        (hdf5->tap && !async_worker_open(&hdf5->writer->writeback.worker, "writeback",
                                         THREAD_BACKGROUND, err)) ||
        !(hdf5->done = output_watch_worker(output, &hdf5->writer->worker, on_done, err)))
        return false;
    struct timeval interval = clock_timeval(HAND_OVER_NS);
    hdf5->timer = event_new(output->context->base, -1, EV_PERSIST, on_timer, hdf5);
    if (!hdf5->timer || event_add(hdf5->timer, &interval) != 0)
        return error_set_errno(err, ENOMEM, "cannot set a timer");
    set_recording(hdf5, own->start == HDF5_START_AUTO, 0);
    return true;
}

/* False if the writer is still at work after that time. */
static bool finish_writing(struct hdf5_output *hdf5)
{
    int64_t deadline_ns = clock_now_ns() + CLOSING_NS;
    set_recording(hdf5, false, 0);
    hdf5->is_due = hdf5->entries.size > 0;
    for (flush(&hdf5->base); hdf5->writer->worker.is_busy; flush(&hdf5->base)) {
        if (clock_now_ns() >= deadline_ns)
            return false;
        wake_wait(&hdf5->writer->worker.done, -1, deadline_ns);
        if (async_worker_collect(&hdf5->writer->worker))
            hdf5->job_has_request = false;
    }
    return async_worker_close(&hdf5->writer->worker);
}

static bool report_losses(const struct hdf5_output *hdf5, struct error *err)
{
    const struct writer *writer = hdf5->writer;
    const struct output_context *context = hdf5->base.context;
    uint64_t events = hdf5->events_lost + writer->events_lost;
    uint64_t slow = hdf5->frames_lost + writer->dropped[CAUSE_SLOW_CLIENT];
    if (writer->has_failed && context->is_lossless && context->has_failed)
        return true; /* The run has ended with that error. */
    if (writer->dropped[CAUSE_OUTPUT_ERROR] > 0)
        return error_set(err, "%" PRIu64 " frames were lost: %s",
                         writer->dropped[CAUSE_OUTPUT_ERROR], writer->failure.text);
    if (context->is_lossless && slow > 0)
        return error_set(err, "%" PRIu64 " frames were not written in time", slow);
    return events == 0 || error_set(err, "%" PRIu64 " events were not written", events);
}

static bool close_output(struct output *output, struct error *err)
{
    struct hdf5_output *hdf5 = (struct hdf5_output *)output;
    if (hdf5->timer)
        event_free(hdf5->timer);
    if (hdf5->done)
        event_free(hdf5->done);
    if (!hdf5->writer)
        return true;
    if (!finish_writing(hdf5)) {
        *output->context->is_stuck = true;
        return error_set(err, "the disk is too slow, so the recording's end is lost; the next "
                              "start repairs the file");
    }
    bool is_whole = report_losses(hdf5, err);
    if (!async_worker_close(&hdf5->writer->writeback.worker)) { /* The kernel has all the data. */
        *output->context->is_stuck = true;
        return is_whole;
    }
    writer_free(hdf5->writer);
    free(hdf5->writer);
    buffer_free(&hdf5->entries);
    return is_whole;
}

MODULE_EXPORT extern const struct output_type module_output;
const struct output_type module_output = {
    .name = "hdf5",
    .needed_key = "path",
    .stores_results = true,
    .size = sizeof(struct hdf5_output),
    .configure = configure,
    .inspect = inspect,
    .check = check,
    .open = open_output,
    .observe = observe,
    .take = take,
    .flush = flush,
    .is_drained = is_drained,
    .is_full = is_full,
    .worst_backlog = worst_backlog,
    .record = record,
    .describe = describe,
    .close = close_output,
};
