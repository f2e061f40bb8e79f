/* The file source: PGM, Y4M or raw frames, from a file, a FIFO or standard input. It hands other
 * pictures over to stack_source.c, recordings to recording_source.c, and a video to the GStreamer
 * module. */
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/module.h"
#include "imageio/recording_reader.h"
#include "source/file/frame_file.h"
#include "source/file/recording_source.h"
#include "source/file/results_file.h"
#include "source/file/series.h"
#include "source/file/settings.h"
#include "source/file/stack_source.h"
#include "source/video_reader.h"

struct file_source {
    struct source base;
    const struct source_settings *settings;
    uint64_t frames_read;   /* Since the start of the file. */
    uint64_t frames_before; /* In the earlier passes of a loop. */
    bool has_warned;
    struct frame_file file;
};

static const char *name_of(const struct source_settings *settings)
{
    return strcmp(file_settings_of(settings)->path, "-") == 0 ? "standard input"
                                                              : file_settings_of(settings)->path;
}

static enum source_result blame_file(const struct file_source *source, struct error *err)
{
    if (source->frames_read > 0)
        error_prepend(err, "after %" PRIu64 " frames", source->frames_read);
    error_prepend(err, "%s", name_of(source->settings));
    config_place_error(err, source->settings->section, "path");
    return SOURCE_FAILED;
}

static bool adopt_raw_layout(const struct source_settings *settings, uint32_t stride,
                             struct frame_file *file, struct error *err)
{
    if (settings->size.width == 0 || !settings->format)
        return config_fail(err, settings->section, "path",
                           "%s is no picture or video of a known type; to read it as raw frames, "
                           "give source.size and source.format",
                           name_of(settings));

    if (settings->format->coding != CODING_ROWS)
        return config_fail(err, settings->section, "format",
                           "%s is read from cameras only; save the frames as Y4M, or in a raw "
                           "format such as GREY or RGB24",
                           settings->format->name);

    uint32_t row_bytes = format_row_bytes(settings->format, settings->size.width);
    if (stride > 0 && stride < row_bytes)
        return config_fail(err, settings->section, "stride",
                           "%u is less than the %u bytes that a row of %u %s pixels takes", stride,
                           row_bytes, settings->size.width, settings->format->name);

    file->stride = MAX(stride, row_bytes);
    file->header = (struct image_header){
        .width = settings->size.width,
        .height = settings->size.height,
        .format = settings->format,
        .storage = settings->format,
        .trailing_bytes =
            format_chroma_bytes(settings->format, file->stride, settings->size.height),
        .chroma.stride = format_chroma_stride(settings->format, file->stride),
    };
    return true;
}

static bool check_against_header(const struct source_settings *settings, uint32_t stride,
                                 const struct frame_file *file, struct error *err)
{
    const struct image_header *header = &file->header;
    const char *name = name_of(settings);
    if (settings->size.width > 0 &&
        (settings->size.width != header->width || settings->size.height != header->height))
        return config_fail(err, settings->section, "size",
                           "%s holds frames of %ux%u; correct the key or remove it", name,
                           header->width, header->height);
    if (settings->format && settings->format != header->format)
        return config_fail(err, settings->section, "format",
                           "%s holds %s frames; correct the key or remove it", name,
                           header->format->name);
    if (stride > 0 && stride != file->stride)
        return config_fail(err, settings->section, "stride",
                           "%s has rows of %zu bytes; remove the key", name, file->stride);
    return true;
}

/* Warns at the start, because a run may stop long before the end, and --check never gets there. */
static void check_raw_length(struct file_source *source)
{
    const struct frame_file *file = &source->file;
    uint64_t bytes = input_bytes_left(&file->input), frame_bytes = frame_file_frame_bytes(file);
    source->has_warned = bytes % frame_bytes != 0;
    if (source->has_warned)
        log_once(LOG_LEVEL_WARNING,
                 "%s: its %" PRIu64 " bytes are %" PRIu64 " frames of %ux%u %s and %" PRIu64
                 " bytes more; check size, format and stride. The partial frame is left out",
                 name_of(source->settings), bytes, bytes / frame_bytes, file->header.width,
                 file->header.height, file->header.format->name, bytes % frame_bytes);
}

bool file_apply_timestamps(const struct source_settings *settings, bool has_times,
                           struct source_info *info, struct error *err)
{
    if (file_settings_of(settings)->timestamps != TIMESTAMPS_FILE &&
        !(settings->is_replay && has_times))
        return true;
    if (!has_times)
        return config_fail(err, settings->section, "timestamps",
                           "%s states neither times nor a frame rate; remove the key, and set "
                           "source.fps to give the frames a rate",
                           name_of(settings));
    info->has_file_times = true;
    info->timestamp_source = "file";
    return true;
}

static bool describe(struct file_source *source, struct error *err)
{
    struct frame_file *file = &source->file;
    const struct image_header *header = &file->header;

    /* A clip is already unpacked and shifted. Ignoring these keys lets the job that saved it replay
     * it. */
    struct source_settings copy = *source->settings, *settings = &copy;
    uint32_t stride = file_settings_of(settings)->stride;
    if (header->is_clip) {
        copy.format = NULL;
        stride = copy.shift = 0;
    }
    if (file->container == CONTAINER_RAW ? !adopt_raw_layout(settings, stride, file, err)
                                         : !check_against_header(settings, stride, file, err))
        return false;

    if (frame_file_is_cut(file))
        return config_fail(err, settings->section, "path",
                           "%s is cut short: a %ux%u %s frame takes %s%" PRIu64
                           " bytes, and there are only %" PRIu64,
                           name_of(settings), header->width, header->height, header->format->name,
                           header->is_text ? "at least " : "", frame_file_frame_bytes(file),
                           input_bytes_left(&file->input));
    if (file->container == CONTAINER_RAW && file->input.is_regular)
        check_raw_length(source);

    bool states_max =
        file->container == CONTAINER_PGM || header->format->bits == 16 || header->is_clip;
    uint32_t max_value = states_max ? header->max_value : 0;
    if (!source_describe(settings, header->format,
                         (struct config_size){header->width, header->height}, max_value,
                         &source->base.info, err))
        return false;
    struct source_info *info = &source->base.info;
    info->is_stream = !file->input.is_regular;
    if (!info->is_stream)
        info->frame_count = input_bytes_left(&file->input) / frame_file_frame_bytes(file);
    source_state_colorimetry(settings, MATRIX_UNSTATED, header->range, info);
    const struct pixel_format *given = source->settings->format;
    if (header->is_clip && given && given->model == MODEL_BAYER)
        info->colour_format = given; /* The clip has the mosaic, but not its order. */
    else if (header->storage->chroma_planes > 0)
        info->colour_format = header->storage;
    return file_apply_timestamps(settings, header->period_ns > 0, info, err);
}

static bool refuse_loop(const struct source_settings *settings, struct error *err)
{
    return config_fail(err, settings->section, "loop",
                       "%s is a stream, which cannot be repeated; save it to a file first",
                       name_of(settings));
}

/* Some videos start with nothing that raw frames could not start with. */
static bool is_video(const struct file_source *source)
{
    static const char *const extensions[] = {".ts",   ".mts", ".m2ts", ".mpg", ".mpeg",
                                             ".mov",  ".flv", ".ogv",  ".wmv", ".mxf",
                                             ".h264", ".264", ".h265", ".hevc"};
    const struct source_settings *settings = source->settings;
    const char *extension = strrchr(file_settings_of(settings)->path, '.');
    bool is_unknown = source->file.container == CONTAINER_RAW && extension &&
                      (settings->size.width == 0 || !settings->format);
    for (size_t i = 0; is_unknown && i < COUNT_OF(extensions); i++) {
        if (strcasecmp(extension, extensions[i]) == 0)
            return true;
    }
    return source->file.container == CONTAINER_VIDEO;
}

static void close_file(struct source *source)
{
    frame_file_close(&((struct file_source *)source)->file);
    free(source);
}

/* Replaces the source with one that decodes the video. */
static enum source_result open_video(struct waiter *waiter, struct source **opened,
                                     struct error *err)
{
    struct file_source *source = (struct file_source *)*opened;
    const struct source_settings *settings = source->settings;
    if (!source->file.input.is_regular || strcmp(file_settings_of(settings)->path, "-") == 0) {
        error_set_config(err,
                         "a video must be named as a file; for a pipe set type = gstreamer and "
                         "pipeline = fdsrc ! decodebin");
        return blame_file(source, err);
    }
    const struct video_reader *reader = module_load("gstreamer", "module_video_reader", err);
    if (!reader) {
        error_prepend(err, "this is a video");
        return blame_file(source, err);
    }

    close_file(*opened);
    *opened = NULL;
    const struct file_settings *own = file_settings_of(settings);
    struct video_file file = {own->path, own->loops,
                              own->timestamps == TIMESTAMPS_FILE || settings->is_replay};
    return reader->open(settings, file, waiter, opened, err);
}

static bool is_recording(const struct input *input)
{
    return input->size >= strlen(HDF5_MAGIC) &&
           memcmp(input->buffer, HDF5_MAGIC, strlen(HDF5_MAGIC)) == 0;
}

/* Replaces the source with one that reads the recording. */
static enum source_result open_recording(struct source **opened, struct error *err)
{
    struct file_source *source = (struct file_source *)*opened;
    const struct source_settings *settings = source->settings;
    if (!source->file.input.is_regular || strcmp(file_settings_of(settings)->path, "-") == 0) {
        error_set_config(err, "an HDF5 recording must be named as a file");
        return blame_file(source, err);
    }
    close_file(*opened);
    *opened = NULL;
    return recording_source_open(settings, opened, err);
}

/* Replaces the source with one that decodes the pictures. */
static enum source_result open_stack(struct source **opened, struct error *err)
{
    struct file_source *source = (struct file_source *)*opened;
    const struct source_settings *settings = source->settings;
    if (!source->file.input.is_regular) {
        error_set_config(err, "%s must be named as a file; a pipe takes PGM, Y4M or raw frames",
                         image_container_name(source->file.container));
        return blame_file(source, err);
    }
    close_file(*opened);
    *opened = NULL;
    return stack_source_open(settings, opened, err);
}

/* Opens the file and reads its first header. */
static enum source_result open_header(const struct source_settings *settings, struct waiter *waiter,
                                      struct source **opened, struct error *err)
{
    const char *path = file_settings_of(settings)->path;
    if (series_is_named_by(path))
        return series_has_recordings(path) ? recording_source_open(settings, opened, err)
                                           : stack_source_open(settings, opened, err);
    struct file_source *source = memory_new(1, sizeof *source, "the file source", err);
    if (!source)
        return SOURCE_FAILED;
    *opened = &source->base;
    source->settings = settings;

    if (!input_open(&source->file.input, path, waiter, err))
        return blame_file(source, err);
    if (file_settings_of(settings)->loops && !source->file.input.is_regular) {
        refuse_loop(settings, err);
        return SOURCE_FAILED;
    }
    enum source_result result = frame_file_begin(&source->file, err);
    if (result != SOURCE_OK)
        return result == SOURCE_FAILED ? blame_file(source, err) : result;
    if (source->file.container == CONTAINER_RAW && is_recording(&source->file.input))
        return open_recording(opened, err);
    if (source->file.container == CONTAINER_RAW &&
        !results_file_refuse(source->file.input.buffer, source->file.input.size, err))
        return blame_file(source, err);
    if (container_needs_decoder(source->file.container))
        return open_stack(opened, err);
    if (sample_range_is_set(settings->value_range) && !source->file.header.is_clip) {
        config_fail(err, settings->section, "value_range",
                    "applies to PNG, TIFF, FITS, JPEG and NPY, which %s is not; remove it",
                    name_of(settings));
        return SOURCE_FAILED;
    }
    if (is_video(source))
        return open_video(waiter, opened, err);
    return describe(source, err) ? SOURCE_OK : SOURCE_FAILED;
}

static enum source_result open_file(const struct source_settings *settings, struct waiter *waiter,
                                    struct source **opened, struct error *err)
{
    enum source_result result = open_header(settings, waiter, opened, err);
    struct file_source *source = (struct file_source *)*opened;
    if (result != SOURCE_OK || source->base.delegate)
        return result;
    source->file.mapping.name = name_of(settings);
    source->file.mapping.is_read_once = !file_settings_of(settings)->loops;
    if (!frame_file_prepare(&source->file, &source->base.info, err))
        return SOURCE_FAILED;
    source->base.max_waiting = source->file.mapping.bytes ? UINT32_MAX : 0;
    return SOURCE_OK;
}

/* For `inspect`, which nothing interrupts. */
static enum wait_result wait_plainly(struct waiter *waiter, int fd, int64_t deadline_ns)
{
    (void)waiter, (void)deadline_ns;
    poll(&(struct pollfd){fd, POLLIN}, 1, -1);
    return WAIT_READY;
}

static bool inspect(const struct source_settings *settings, struct source_info *info,
                    struct error *err)
{
    if (!config_is_given(settings->section, "path"))
        return config_fail(err, settings->section, "type",
                           "a file source needs a path: add path = FILE, or - for standard input");

    struct stat status;
    if (strcmp(file_settings_of(settings)->path, "-") == 0)
        return true;
    if (stat(file_settings_of(settings)->path, &status) == 0 && !S_ISREG(status.st_mode) &&
        !S_ISDIR(status.st_mode))
        return !file_settings_of(settings)->loops || refuse_loop(settings, err);

    struct source *source = NULL;
    bool is_open = open_header(settings, &(struct waiter){wait_plainly}, &source, err) == SOURCE_OK;
    if (is_open)
        *info = source->info;
    if (source)
        (source->delegate ? source->delegate->close : close_file)(source);
    return is_open;
}

/* The data ran out, in the middle of a frame if `is_partial`. */
static enum source_result reach_end(struct file_source *source, bool is_partial, struct error *err)
{
    if (source->file.input.was_stopped)
        return SOURCE_END;
    if (source->frames_read == 0) {
        if (source->file.header.is_text)
            error_set_config(err, "it has fewer numbers than its %ux%u pixels",
                             source->file.header.width, source->file.header.height);
        else
            error_set_config(err, "it ends before its first whole frame of %" PRIu64 " bytes",
                             frame_file_frame_bytes(&source->file));
        return blame_file(source, err);
    }
    bool starts_again = !is_partial && file_settings_of(source->settings)->loops;
    if (!starts_again && source->file.input.is_regular && input_has_shrunk(&source->file.input)) {
        error_set(err, "it was cut short while it was being read");
        return blame_file(source, err);
    }
    if (is_partial && !source->has_warned)
        log_warning("%s: a partial frame follows the %" PRIu64 " whole ones, and is left out%s",
                    name_of(source->settings), source->frames_read,
                    source->file.container == CONTAINER_RAW ? "; check size, format and stride"
                                                            : "");
    source->has_warned = source->has_warned || is_partial;
    return SOURCE_END;
}

static enum source_result find_frame(struct file_source *source, struct error *err)
{
    bool is_partial;
    enum source_result result = frame_file_next(&source->file, &is_partial, err);
    if (result == SOURCE_END)
        return reach_end(source, is_partial, err);
    return result == SOURCE_FAILED ? blame_file(source, err) : result;
}

/* At the end of a file that loops, starts again. */
static enum source_result find_frame_or_loop(struct file_source *source, struct error *err)
{
    enum source_result result = find_frame(source, err);
    if (result != SOURCE_END || !file_settings_of(source->settings)->loops)
        return result;

    struct frame_file *file = &source->file;
    struct image_header before = file->header;
    source->frames_before += source->frames_read;
    source->frames_read = 0;
    if (!input_rewind(&file->input, err) || frame_file_begin(file, err) != SOURCE_OK)
        return blame_file(source, err);
    if (file->header.width != before.width || file->header.height != before.height ||
        file->header.storage != before.storage ||
        file->header.trailing_bytes != before.trailing_bytes) {
        error_set_config(err, "its size or format has changed while it was being repeated");
        return blame_file(source, err);
    }
    return find_frame(source, err);
}

static enum source_result acquire(struct source *base, struct slot_provider *slots,
                                  struct frame_ref *frame, struct error *err)
{
    struct file_source *source = (struct file_source *)base;
    enum source_result result = find_frame_or_loop(source, err);
    if (result != SOURCE_OK)
        return result;
    uint8_t *slot;
    if (!slots->offer(slots, frame, &slot))
        return SOURCE_END;

    source->file.avoids_slot =
        source->file.trailing && base->ring && base->ring->demand != COLOUR_UNWANTED;
    result = frame_file_read(&source->file, &base->info, slot, frame, err);
    if (result == SOURCE_END)
        return reach_end(source, true, err);
    if (result == SOURCE_FAILED)
        return blame_file(source, err);
    frame->stored = source->file.header.stored;
    if (source->file.header.is_clip && !frame->stored.has_seq) /* It states only its first seq. */
        frame->stored = (struct stored_stamp){source->file.header.first_seq + source->frames_read,
                                              .has_seq = true};
    uint64_t number = source->frames_before + source->frames_read++;
    frame->file_ns = llround(MIN((double)number * source->file.header.period_ns, LATEST_FILE_NS));
    base->max_held = frame->check ? UINT32_MAX : 0; /* Only a mapped frame stays where it is. */
    return SOURCE_OK;
}

static const struct config_key keys[] = {
    {SOURCE_KEY_PATH, KEY_TEXT(struct file_settings, path)},
    {SOURCE_KEY_STRIDE, KEY_WHOLE(struct file_settings, stride)},
    {SOURCE_KEY_TIMESTAMPS, KEY_WORD(struct file_settings, timestamps)},
    {
        .name = "loop",
        KEY_BOOL(struct file_settings, loops),
        .fallback = "no",
        .help = "Repeat the file.",
    },
};

const struct source_type source_file = {
    .name = "file",
    .keys = CONFIG_TABLE(keys, struct file_settings),
    .inspect = inspect,
    .open = open_file,
    .acquire = acquire,
    .close = close_file,
};
