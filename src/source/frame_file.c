#include "source/frame_file.h"

#include <ctype.h>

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
        if (available == sizeof input->buffer) {
            error_set_config(err, "a header is longer than the limit of 64 KiB");
            return SOURCE_FAILED;
        }
        enum source_result result = input_peek(input, available + 1, err);
        if (result != SOURCE_OK)
            return result;
    }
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
    if (!image_recognise(input->buffer, input->size, &file->container, err))
        return SOURCE_FAILED;
    if (file->container == CONTAINER_RAW)
        return SOURCE_OK;

    file->is_header_read = file->container == CONTAINER_PGM;
    result = parse(input, file->is_header_read ? pgm_parse_header : y4m_parse_header, &file->header,
                   err);
    if (result == SOURCE_END && !input->was_stopped) {
        error_set_config(err, "it ends inside its header");
        return SOURCE_FAILED;
    }
    if (result == SOURCE_OK)
        file->stride = format_row_bytes(file->header.storage, file->header.width);
    return result;
}

/* Editors and some writers put a line feed after a PGM's pixels. */
static enum source_result skip_space(struct input *input, struct error *err)
{
    enum source_result result;
    while ((result = input_peek(input, 1, err)) == SOURCE_OK && isspace(input->buffer[input->at]))
        input->at++;
    return result;
}

enum source_result frame_file_next(struct frame_file *file, bool *is_partial, struct error *err)
{
    *is_partial = false;
    if (file->is_header_read) {
        file->is_header_read = false;
        return SOURCE_OK;
    }
    if (file->container == CONTAINER_RAW)
        return input_peek(&file->input, 1, err);

    enum source_result result = skip_space(&file->input, err);
    if (result != SOURCE_OK)
        return result;

    const struct image_header *first = &file->header;
    struct image_header header = *first;
    result = parse(&file->input,
                   file->container == CONTAINER_PGM ? pgm_parse_header : y4m_parse_frame_header,
                   &header, err);
    *is_partial = result == SOURCE_END;
    if (result == SOURCE_OK && (header.width != first->width || header.height != first->height ||
                                header.max_value != first->max_value)) {
        error_set_config(err,
                         "this image is %ux%u with values up to %u, and the first was %ux%u "
                         "up to %u; all must be alike",
                         header.width, header.height, header.max_value, first->width, first->height,
                         first->max_value);
        return SOURCE_FAILED;
    }
    return result;
}

uint64_t frame_file_frame_bytes(const struct frame_file *file)
{
    return (uint64_t)file->stride * file->header.height + file->header.trailing_bytes;
}

static enum source_result unpack_rows(struct frame_file *file, const struct source_info *info,
                                      uint8_t *pixels, struct error *err)
{
    const struct plane *plane = &info->plane;
    const struct pixel_format *storage = file->header.storage;
    if (format_is_plain(storage, info->shift) && file->stride == plane->stride)
        return input_read(&file->input, pixels, file->stride * plane->height, err);

    size_t row_bytes = format_row_bytes(storage, plane->width);
    for (size_t y = 0; y < plane->height; y++) {
        enum source_result result = input_read(&file->input, file->row, row_bytes, err);
        if (result == SOURCE_OK)
            result = input_read(&file->input, NULL, file->stride - row_bytes, err);
        if (result != SOURCE_OK)
            return result;
        unpack_row(storage->packing, info->shift, file->row, plane->width,
                   pixels + y * plane->stride);
    }
    return SOURCE_OK;
}

enum source_result frame_file_take(struct frame_file *file, const struct source_info *info,
                                   uint8_t *pixels, struct error *err)
{
    if (!pixels)
        return input_read(&file->input, NULL, frame_file_frame_bytes(file), err);
    enum source_result result = unpack_rows(file, info, pixels, err);
    return result == SOURCE_OK ? input_read(&file->input, NULL, file->header.trailing_bytes, err)
                               : result;
}
