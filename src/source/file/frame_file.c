#include "source/file/frame_file.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "imageio/pgm.h"
#include "imageio/y4m.h"

/* A smaller frame is read with its header anyway. */
#define FEWEST_MAPPED_BYTES INPUT_BUFFER_BYTES

static enum source_result parse(struct input *input, image_parser *parser,
                                struct image_header *header, struct error *err)
{
    for (;;) {
        size_t available = input->size - input->at, used = 0;
        enum parse_result parsed = parser(input->buffer + input->at, available, header, &used, err);
        if (parsed != PARSE_NEEDS_MORE) {
            input->at += parsed == PARSE_DONE ? used : 0;
            return parsed == PARSE_DONE ? SOURCE_OK : SOURCE_FAILED;
        }
        if (available >= INPUT_BUFFER_BYTES) {
            error_set_config(err, "a header is longer than the limit of 64 KiB");
            return SOURCE_FAILED;
        }
        enum source_result result = input_peek(input, available + 1, err);
        if (result != SOURCE_OK)
            return result;
    }
}

/* Whether the data ends, or a FRAME line starts, after a first frame of this length. */
static enum source_result look_past_frame(struct input *input, size_t bytes, bool *is_at_its_end,
                                          struct error *err)
{
    size_t end = strlen(Y4M_FRAME_LINE) + bytes, mark = strlen("FRAME");
    enum source_result result = input_peek(input, end + mark, err);
    size_t available = input->size - input->at;
    *is_at_its_end = available >= end && memcmp(input->buffer + input->at + end, "FRAME",
                                                MIN(available - end, mark)) == 0;
    return result == SOURCE_END && !input->was_stopped ? SOURCE_OK : result;
}

/* The header does not show which of a Y4M's two layouts is in use, but the first frame's end does.
 */
static enum source_result detect_quirk(struct frame_file *file, struct error *err)
{
    struct image_header *header = &file->header;
    bool is_tight, has_quirk = false;
    enum source_result result =
        look_past_frame(&file->input, frame_file_frame_bytes(file), &is_tight, err);
    if (result == SOURCE_OK && !is_tight)
        result = look_past_frame(
            &file->input, header->quirk_stride * header->height + header->quirk_trailing_bytes,
            &has_quirk, err);
    if (has_quirk) {
        file->stride = header->quirk_stride;
        header->trailing_bytes = header->quirk_trailing_bytes;
        header->chroma = header->quirk_chroma;
        if (header->chroma.stride == 0)
            header->storage = header->format;
    }
    return result;
}

static bool make_room_for_text(struct frame_file *file, struct error *err)
{
    uint16_t *values = memory_grow(file->text_values, &file->text_capacity,
                                   (size_t)file->header.width * file->header.height, sizeof *values,
                                   "a plain PGM's pixels", err);
    if (values)
        file->text_values = values;
    return values != NULL;
}

enum source_result frame_file_begin(struct frame_file *file, struct error *err)
{
    struct input *input = &file->input;
    enum source_result result = input_peek(input, IMAGE_MAGIC_BYTES, err);
    if (result == SOURCE_FAILED || input->was_stopped)
        return result;
    if (input->size == 0) {
        error_set_config(err, "it is empty");
        return SOURCE_FAILED;
    }
    if (!image_recognise(input->buffer, input->size, IMAGE_AS_SOURCE, &file->container, err))
        return SOURCE_FAILED;
    if (file->container != CONTAINER_PGM && file->container != CONTAINER_Y4M)
        return SOURCE_OK;

    file->is_header_read = file->container == CONTAINER_PGM;
    result = parse(input, file->is_header_read ? pgm_parse_header : y4m_parse_header, &file->header,
                   err);
    if (result == SOURCE_END && !input->was_stopped) {
        error_set_config(err, "it ends inside its header");
        return SOURCE_FAILED;
    }
    if (result != SOURCE_OK)
        return result;
    file->stride = format_row_bytes(file->header.storage, file->header.width);
    if (file->header.is_text && !make_room_for_text(file, err))
        return SOURCE_FAILED;
    return file->header.quirk_stride > 0 ? detect_quirk(file, err) : SOURCE_OK;
}

bool frame_file_prepare(struct frame_file *file, const struct source_info *info, struct error *err)
{
    file->mapping.fd = file->input.fd;
    file->mapping.frame_bytes = frame_file_frame_bytes(file);
    if (file->input.is_regular && !file->header.is_text &&
        file->stride * info->plane.height >= FEWEST_MAPPED_BYTES)
        mapping_open(&file->mapping);

    const struct pixel_format *storage = file->header.storage;
    if (storage->chroma_planes > 0 &&
        !(file->trailing = memory_new(1, file->header.trailing_bytes, "a frame of the file", err)))
        return false;
    if (format_is_plain(storage, info->shift) && !file->trailing)
        return true;
    file->packed = memory_new(info->plane.height, format_row_bytes(storage, info->plane.width),
                              "a frame of the file", err);
    return file->packed != NULL;
}

void frame_file_close(struct frame_file *file)
{
    mapping_close(&file->mapping);
    input_close(&file->input);
    free(file->text_values);
    free(file->packed);
    free(file->trailing);
}

/* Editors and some writers put a line feed after a PGM's pixels, and after a plain one a comment.
 */
static enum source_result skip_space(struct frame_file *file, struct error *err)
{
    struct input *input = &file->input;
    struct pgm_text text = {0};
    enum source_result result;
    while ((result = input_peek(input, 1, err)) == SOURCE_OK) {
        const uint8_t *next = input->buffer + input->at;
        if (file->header.is_text ? pgm_text_skip(&text, next, 1) == 0 : !isspace(*next))
            break;
        input->at++;
    }
    return result;
}

static enum source_result read_text(struct frame_file *file, struct error *err)
{
    struct input *input = &file->input;
    struct pgm_text text = {&file->header, file->text_values};
    for (;;) {
        enum source_result result = input_peek(input, 1, err);
        if (result == SOURCE_FAILED || input->was_stopped)
            return result;
        size_t used;
        enum parse_result parsed =
            pgm_text_read(&text, input->buffer + input->at, input->size - input->at, &used, err);
        input->at += used;
        if (parsed != PARSE_NEEDS_MORE)
            return parsed == PARSE_DONE ? SOURCE_OK : SOURCE_FAILED;
        if (result == SOURCE_END)
            return result;
    }
}

static enum source_result find_pixels(struct frame_file *file, bool *is_partial, struct error *err)
{
    *is_partial = false;
    if (file->is_header_read) {
        file->is_header_read = false;
        return SOURCE_OK;
    }
    if (file->container == CONTAINER_RAW)
        return input_peek(&file->input, 1, err);

    enum source_result result = skip_space(file, err);
    if (result != SOURCE_OK)
        return result;

    const struct image_header *first = &file->header;
    struct image_header header = *first;
    result = parse(&file->input,
                   file->container == CONTAINER_PGM ? pgm_parse_header : y4m_parse_frame_header,
                   &header, err);
    *is_partial = result == SOURCE_END;
    file->header.stored = header.stored;
    if (result == SOURCE_OK && (header.width != first->width || header.height != first->height ||
                                header.max_value != first->max_value)) {
        error_set_config(err,
                         "this image is %ux%u with values up to %u, and the first was %ux%u "
                         "up to %u; all must be alike",
                         header.width, header.height, header.max_value, first->width, first->height,
                         first->max_value);
        return SOURCE_FAILED;
    }
    if (result == SOURCE_OK && header.is_text != first->is_text) {
        error_set_config(err, "plain and binary PGM images are mixed; all must be alike");
        return SOURCE_FAILED;
    }
    return result;
}

enum source_result frame_file_next(struct frame_file *file, bool *is_partial, struct error *err)
{
    enum source_result result = find_pixels(file, is_partial, err);
    if (result != SOURCE_OK)
        return result;
    if (file->header.is_text)
        result = read_text(file, err);
    else if (frame_file_is_cut(file))
        result = SOURCE_END;
    *is_partial = result == SOURCE_END;
    return result;
}

bool frame_file_is_cut(const struct frame_file *file)
{
    return file->input.is_regular && input_bytes_left(&file->input) < frame_file_frame_bytes(file);
}

uint64_t frame_file_frame_bytes(const struct frame_file *file)
{
    if (file->header.is_text)
        return 2 * (uint64_t)file->header.width * file->header.height - 1;
    return (uint64_t)file->stride * file->header.height + file->header.trailing_bytes;
}

static enum source_result read_rows(struct frame_file *file, uint8_t *out, size_t out_stride,
                                    struct error *err)
{
    const struct image_header *header = &file->header;
    if (file->stride == out_stride)
        return input_read(&file->input, out, out_stride * header->height, err);

    size_t row_bytes = format_row_bytes(header->storage, header->width);
    enum source_result result = SOURCE_OK;
    for (size_t y = 0; result == SOURCE_OK && y < header->height; y++) {
        result = input_read(&file->input, out + y * out_stride, row_bytes, err);
        if (result == SOURCE_OK)
            result = input_read(&file->input, NULL, file->stride - row_bytes, err);
    }
    return result;
}

static void copy_text_values(const struct frame_file *file, const struct source_info *info,
                             uint8_t *pixels)
{
    const struct plane *plane = &info->plane;
    const uint16_t *value = file->text_values;
    for (uint8_t *row = pixels; row < pixels + (size_t)plane->height * plane->stride;
         row += plane->stride) {
        for (size_t x = 0; x < plane->width; x++, value++) {
            if (plane->sample_bytes == 2)
                ((uint16_t *)row)[x] = (uint16_t)(*value >> info->shift);
            else
                row[x] = (uint8_t)*value;
        }
    }
}

static void add_chroma(const struct image_header *header, const uint8_t *trailing,
                       struct frame_ref *frame)
{
    size_t plane_bytes =
        header->chroma.stride * format_chroma_rows(header->storage, header->height);
    for (size_t i = 0; i < header->storage->chroma_planes; i++)
        frame_add_plane(frame, trailing + header->chroma.gap + i * plane_bytes,
                        header->chroma.stride);
}

enum source_result frame_file_read(struct frame_file *file, const struct source_info *info,
                                   uint8_t *slot, struct frame_ref *frame, struct error *err)
{
    const struct image_header *header = &file->header;
    if (!slot)
        return header->is_text ? SOURCE_OK
                               : input_read(&file->input, NULL, frame_file_frame_bytes(file), err);
    if (header->is_text) {
        copy_text_values(file, info, slot);
        frame_set_unpacked(frame, &info->plane, slot);
        return SOURCE_OK;
    }

    const uint8_t *mapped = file->mapping.bytes
                                ? mapping_find(&file->mapping, input_position(&file->input), frame)
                                : NULL;
    if (mapped) {
        frame_set_plane(frame, header->storage, info->shift, mapped, file->stride);
        add_chroma(header, mapped + file->stride * header->height, frame);
        return input_read(&file->input, NULL, frame_file_frame_bytes(file), err);
    }

    enum source_result result;
    if (format_is_plain(header->storage, info->shift) && !file->avoids_slot) {
        frame_set_plane(frame, header->storage, 0, slot, info->plane.stride);
        result = read_rows(file, slot, info->plane.stride, err);
    } else {
        size_t row_bytes = format_row_bytes(header->storage, header->width);
        frame_set_plane(frame, header->storage, info->shift, file->packed, row_bytes);
        result = read_rows(file, file->packed, row_bytes, err);
    }
    add_chroma(header, file->trailing, frame);
    return result == SOURCE_OK
               ? input_read(&file->input, file->trailing, header->trailing_bytes, err)
               : result;
}
