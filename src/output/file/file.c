/* The file output. While the file cannot be written its backlog is kept and tried again each
 * second; only what overflows meanwhile is lost, and shows as a gap. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "output/file/writer.h"
#include "output/output.h"

struct file_settings {
    const char *path;
    bool splits;
    struct rotation_settings rotation;
};

static const struct config_key keys[] = {
    {
        .name = "path",
        KEY_TEXT(struct file_settings, path),
        .help = "The file to append to; - is standard output.",
    },
    {
        .name = "split",
        KEY_BOOL(struct file_settings, splits),
        .fallback = "no",
        .help = "Start a new file for each run and layout, with the UTC time before its extension.",
    },
    ROTATION_KEYS(struct file_settings),
};

static bool check_split(const struct output_settings *settings, struct error *err)
{
    const struct file_settings *own = settings->own;
    const char *path = settings->path;
    struct stat status;
    if (strcmp(path, "-") == 0 || path[strlen(path) - 1] == '/' ||
        (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return config_fail(err, settings->section, "path",
                           "split needs a file's name to add the time to, such as runs/beam.%s",
                           settings->encoding == ENCODING_CSV    ? "csv"
                           : settings->encoding == ENCODING_JSON ? "jsonl"
                                                                 : "bin");
    return rotation_check(&own->rotation, path, settings->section, err);
}

static bool configure(struct output_settings *settings, struct error *err)
{
    const struct file_settings *own = settings->own;
    settings->path = own->path ? own->path : "-"; /* Only the implied output has none. */
    if (own->splits)
        return check_split(settings, err);
    return (own->rotation.rotate_mb == 0 && own->rotation.quota_mb == 0) ||
           config_fail(err, settings->section, own->rotation.rotate_mb ? "rotate_mb" : "quota_mb",
                       "needs a series of files; add split = yes");
}

static void claim_file(const struct output_settings *settings, struct output_claim *claim)
{
    snprintf(claim->resource, sizeof claim->resource, "file %s",
             path_identify(settings->path).text);
    claim->key = "path";
    claim->conflict = "writes there already; give each its own path";
}

static bool inspect(const struct output_settings *settings, struct error *err)
{
    const struct file_settings *own = settings->own;
    return own->splits ||
           file_writer_check(settings->path, (enum encoding)settings->encoding, err) ||
           config_blame(err, settings->section, "path");
}

struct file_output {
    struct output base;
    struct file_writer *writer;
    struct event *done;
    struct backlog backlog;
    struct packet *written_hello; /* The one that describes the backlog's first frames. */
    bool should_reopen;
    int failure;       /* Of the last job. */
    bool awaits_retry; /* Until the next tick. */
    bool is_given_up;
    uint64_t frames_lost, events_lost;
};

static const char *name_of(const struct file_output *file)
{
    const char *path = file->base.settings->path;
    return strcmp(path, "-") == 0 ? "standard output" : path;
}

static bool is_standard_output(const struct file_output *file)
{
    return name_of(file) != file->base.settings->path;
}

static void give_up(struct file_output *file, int failure)
{
    struct error err;
    error_set(&err, "cannot write to %s: %s", name_of(file), file_writer_explain(failure));
    file->is_given_up = true;
    output_fail(&file->base, &err);
}

/* Ends the job where its file ends. If that is at once, the job starts the next file. */
static void split_job(struct file_output *file, const struct rotation_settings *rotation)
{
    struct file_job *job = &file->writer->job;
    uint64_t bytes = job->file_bytes, limit = rotation_limit_bytes(rotation);
    const struct packet *hello = file->written_hello;
    job->starts_file = false;
    for (size_t i = 0; i < job->part_count; i++) {
        const struct packet *packet = backlog_at(&file->backlog, i);
        bool is_filled = hello && bytes > hello->size && bytes + packet->size > limit &&
                         packet->type != MESSAGE_END;
        if (is_filled || (packet->is_new_layout && packet != hello && bytes > 0)) {
            if (i > 0) {
                job->part_count = i;
                return;
            }
            job->starts_file = true;
            bytes = 0;
        }
        if (packet->type == MESSAGE_HELLO)
            hello = packet;
        bytes = (bytes > 0 ? bytes : job->heading.iov_len) + packet->size;
    }
}

static void flush(struct output *output)
{
    struct file_output *file = (struct file_output *)output;
    struct backlog *backlog = &file->backlog;
    struct file_job *job = &file->writer->job;
    if (file->writer->worker.is_busy || backlog->count == 0 || file->awaits_retry ||
        file->is_given_up)
        return;

    /* The path may now be a new file, which has to be readable by itself. A second hello in the
     * same file harms no reader, but a second header would be a row of text among the numbers. */
    job->reopens = file->should_reopen;
    file->should_reopen = false;
    struct packet *hello =
        backlog_at(backlog, 0)->type != MESSAGE_HELLO ? file->written_hello : NULL;
    bool repeats = job->reopens && output->encoder.encoding != ENCODING_CSV;
    job->heading =
        hello && !repeats ? (struct iovec){hello->bytes, hello->size} : (struct iovec){0};
    if (hello && repeats && !backlog_force_first(backlog, hello)) {
        give_up(file, ENOMEM);
        return;
    }
    job->part_count = backlog_peek(backlog, job->parts, COUNT_OF(job->parts));
    const struct file_settings *own = output->settings->own;
    if (own->splits)
        split_job(file, &own->rotation);

    /* The bytes of the running job do not count towards the limit. */
    for (size_t i = 0; !file->failure && i < job->part_count; i++)
        backlog->limit_bytes += job->parts[i].iov_len;
    file_writer_start(file->writer);
}

static void note_outcome(struct file_output *file, int failure)
{
    const struct output_context *context = file->base.context;
    const char *name = file->base.settings->name;
    bool is_permanent = failure == EPIPE && is_standard_output(file);

    if (failure && (context->is_lossless || (is_permanent && context->is_sole_output)))
        give_up(file, failure);
    else if (failure && failure != file->failure)
        log_error("output %s: cannot write to %s: %s; trying again each second", name,
                  name_of(file), file_writer_explain(failure));
    else if (!failure && file->failure)
        log_info("output %s: writing to %s again", name, name_of(file));

    /* A FIFO's next reader needs a hello, which reopening sends. */
    if (failure == EPIPE && !is_permanent)
        file->should_reopen = true;
    file->failure = failure;
    file->awaits_retry = failure != 0;
    file->backlog.cause = failure ? CAUSE_OUTPUT_ERROR : CAUSE_SLOW_CLIENT;
}

static void on_done(evutil_socket_t fd, short events, void *argument)
{
    (void)fd;
    (void)events;
    struct file_output *file = argument;
    const struct file_job *job = &file->writer->job;
    if (!async_worker_collect(&file->writer->worker))
        return;

    for (size_t i = 0; i < job->written_parts; i++) {
        struct packet *packet = backlog_at(&file->backlog, 0);
        if (packet->type == MESSAGE_HELLO)
            packet_replace(&file->written_hello, packet);
        backlog_consume(&file->backlog, packet->size);
    }
    file->backlog.limit_bytes = file->base.settings->queue_kb * KIB;
    note_outcome(file, job->failure);
    flush(&file->base);
    if (file->base.context->holds_back || file->backlog.count == 0)
        output_notify(&file->base);
}

static bool is_full(const struct output *output)
{
    const struct file_output *file = (const struct file_output *)output;
    return !file->is_given_up && backlog_is_overfull(&file->backlog);
}

static void queue(struct output *output, struct packet *packet)
{
    struct file_output *file = (struct file_output *)output;
    struct backlog *backlog = &file->backlog;
    if (file->is_given_up)
        return;

    /* An idle writer takes all of one turn of the loop at the next flush, and a run that is held
     * back stops giving frames at `is_full`. So forcing them in is bounded. */
    bool keeps_up =
        !file->failure && !file->writer->worker.is_busy && !backlogs_lack_memory(backlog->totals);
    bool is_forced = keeps_up || packet->type == MESSAGE_HELLO ||
                     (output->context->holds_back && packet->type != MESSAGE_STATUS);
    if (!is_forced && packet->type == MESSAGE_EVENT && !backlog_fits(backlog, packet)) {
        if (file->events_lost++ == 0)
            log_error("output %s: %s is too far behind to be given its events",
                      output->settings->name, name_of(file));
        return;
    }
    if (!is_forced && packet->type == MESSAGE_FRAME &&
        (file->failure || output->context->is_lossless))
        file->frames_lost += !backlog_fits(backlog, packet);
    if (!(is_forced ? backlog_force(backlog, packet) : backlog_offer(backlog, packet)))
        give_up(file, ENOMEM);
}

static void finish(struct output *output)
{
    ((struct file_output *)output)->awaits_retry = false; /* One last try. */
}

static void tick(struct output *output)
{
    ((struct file_output *)output)->awaits_retry = false;
    flush(output);
}

static void reopen(struct output *output)
{
    struct file_output *file = (struct file_output *)output;
    file->should_reopen = !is_standard_output(file);
    tick(output);
}

static bool open_file(struct output *output, struct error *err)
{
    struct file_output *file = (struct file_output *)output;
    file->backlog = output_new_backlog(output);
    const struct file_settings *own = output->settings->own;
    file->writer = file_writer_create(output->settings->path, output->encoder.encoding,
                                      own->splits ? &own->rotation : NULL, err);
    return file->writer &&
           (file->done = output_watch_worker(output, &file->writer->worker, on_done, err));
}

static size_t worst_backlog(const struct output *output)
{
    return ((const struct file_output *)output)->backlog.bytes;
}

static bool is_drained(const struct output *output)
{
    const struct file_output *file = (const struct file_output *)output;
    return file->is_given_up || file->backlog.count == 0;
}

static bool close_file(struct output *output, struct error *err)
{
    struct file_output *file = (struct file_output *)output;
    size_t unwritten = file->is_given_up ? 0 : file->backlog.count;
    if (file->done)
        event_free(file->done);
    if (file_writer_destroy(file->writer, file->backlog.packets)) {
        packet_release(file->written_hello);
        backlog_free(&file->backlog);
    }

    if (unwritten > 0)
        return error_set(err, "%zu messages were not written to %s: %s", unwritten, name_of(file),
                         file->failure ? file_writer_explain(file->failure)
                                       : "it was not read in time");
    if (file->frames_lost > 0)
        return error_set(err, "%" PRIu64 " frames were lost while %s could not be written",
                         file->frames_lost, name_of(file));
    if (file->events_lost > 0)
        return error_set(err, "%" PRIu64 " events were not written to %s", file->events_lost,
                         name_of(file));
    return true;
}

const struct output_type output_file = {
    .name = "file",
    .summary = "appends",
    .keys = &(const struct config_table)CONFIG_TABLE(keys, struct file_settings),
    .needed_key = "path",
    .example = "path = results.jsonl, or - for standard output",
    .takes_csv = true,
    .stores_results = true,
    .size = sizeof(struct file_output),
    .configure = configure,
    .claim = claim_file,
    .inspect = inspect,
    .open = open_file,
    .queue = queue,
    .finish = finish,
    .flush = flush,
    .is_drained = is_drained,
    .worst_backlog = worst_backlog,
    .is_full = is_full,
    .tick = tick,
    .reopen = reopen,
    .close = close_file,
};
