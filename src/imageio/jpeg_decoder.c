/* JPEG, with libjpeg-turbo. Images that follow each other, as in Motion JPEG, are its pages. */
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <jpeglib.h>

#include <jerror.h>

#include "base/log.h"
#include "imageio/stack.h"

/* It says that the images after this one are its previews or depth maps. */
#define MULTI_PICTURE_TAG "MPF"
#define MULTI_PICTURE_MARKER (JPEG_APP0 + 2)

enum { LONGEST_PADDING = 4096 };

struct jpeg_file {
    struct jpeg_decompress_struct decoder;
    struct jpeg_error_mgr errors;
    jmp_buf escape;
    struct error *err;
    FILE *stream;
    bool is_past_pixels, is_last;
};

static void on_error(j_common_ptr decoder)
{
    struct jpeg_file *file = (struct jpeg_file *)decoder;
    char message[JMSG_LENGTH_MAX];
    decoder->err->format_message(decoder, message);
    error_format(file->err,
                 decoder->err->msg_code == JERR_OUT_OF_MEMORY ? ERROR_FAILURE : ERROR_CONFIG, 0,
                 "cannot decode it as a JPEG image: %s", message);
    longjmp(file->escape, 1);
}

/* After other warnings the library invents pixels. */
static void on_message(j_common_ptr decoder, int level)
{
    int code = decoder->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR &&
        code != JWRN_NOT_SEQUENTIAL)
        on_error(decoder);
}

static bool read_header(struct stack *stack, uint64_t offset, struct error *err)
{
    struct jpeg_file *file = stack->state;
    struct jpeg_decompress_struct *decoder = &file->decoder;
    if (fseeko(file->stream, (off_t)offset, SEEK_SET) != 0)
        return error_set_errno(err, errno, "cannot read it");
    jpeg_stdio_src(decoder, file->stream);
    jpeg_save_markers(decoder, MULTI_PICTURE_MARKER, sizeof MULTI_PICTURE_TAG);
    jpeg_read_header(decoder, TRUE);
    for (jpeg_saved_marker_ptr marker = decoder->marker_list; marker; marker = marker->next)
        file->is_last |= marker->data_length == sizeof MULTI_PICTURE_TAG &&
                         memcmp(marker->data, MULTI_PICTURE_TAG, marker->data_length) == 0;
    file->is_past_pixels = false;

    if (decoder->out_color_space != JCS_GRAYSCALE && decoder->out_color_space != JCS_RGB)
        return error_set_config(err, "its colours are neither gray nor RGB; save it as either");
    stack->page.channels = decoder->out_color_space == JCS_RGB ? 3 : 1;
    page_set_type(&stack->page, SAMPLE_UNSIGNED, 8);
    return page_set_size(&stack->page, decoder->image_width, decoder->image_height, err);
}

static bool open_jpeg(struct stack *stack, struct error *err)
{
    struct jpeg_file *file = stack->state;
    int fd = fcntl(stack->fd, F_DUPFD_CLOEXEC, 3);
    if (fd < 0)
        return error_set_errno(err, errno, "cannot read it");
    if (!(file->stream = fdopen(fd, "r"))) {
        close(fd);
        return error_set_errno(err, ENOMEM, "cannot read it");
    }
    file->decoder.err = jpeg_std_error(&file->errors);
    file->errors.error_exit = on_error;
    file->errors.emit_message = on_message;
    file->err = err;
    if (setjmp(file->escape))
        return false;
    jpeg_create_decompress(&file->decoder);
    return read_header(stack, 0, err);
}

static void read_rows(const struct page *page, struct jpeg_file *file, uint8_t *samples)
{
    uint8_t unwanted[3 * PLANE_MAX_SIDE];
    jpeg_start_decompress(&file->decoder);
    for (size_t y = 0; y < page->height; y++) {
        JSAMPROW row = samples ? samples + y * page->width * page->channels : unwanted;
        jpeg_read_scanlines(&file->decoder, &row, 1);
    }
    jpeg_finish_decompress(&file->decoder);
    file->is_past_pixels = true;
}

/* Skips them if `samples` is NULL. */
static bool read_jpeg(struct stack *stack, uint8_t *samples, struct error *err)
{
    struct jpeg_file *file = stack->state;
    file->err = err;
    if (setjmp(file->escape))
        return false;
    read_rows(&stack->page, file, samples);
    return true;
}

/* A camera may pad its frames. */
static enum page_result find_image(struct stack *stack, struct error *err)
{
    struct jpeg_file *file = stack->state;
    uint64_t offset = (uint64_t)ftello(file->stream) - file->decoder.src->bytes_in_buffer;
    uint64_t left = stack->file_bytes - MIN(offset, stack->file_bytes);
    uint8_t bytes[LONGEST_PADDING];
    size_t count = MIN(left, sizeof bytes);
    if (!stack_read_at(stack, offset, bytes, count, err))
        return PAGE_FAILED;
    const uint8_t *start = memmem(bytes, count, JPEG_MAGIC, strlen(JPEG_MAGIC));
    if (start)
        return read_header(stack, offset + (size_t)(start - bytes), err) ? PAGE_FOUND : PAGE_FAILED;
    if (left > count)
        log_once(LOG_LEVEL_WARNING, "%s: its last %ju bytes are no JPEG image, and are left out",
                 stack->path, (uintmax_t)left);
    return PAGE_END;
}

static enum page_result next_jpeg(struct stack *stack, struct error *err)
{
    struct jpeg_file *file = stack->state;
    if (file->is_last)
        return PAGE_END;
    if (!file->is_past_pixels && !read_jpeg(stack, NULL, err))
        return PAGE_FAILED;
    file->err = err;
    if (setjmp(file->escape))
        return PAGE_FAILED;
    return find_image(stack, err);
}

static void close_jpeg(void *state)
{
    struct jpeg_file *file = state;
    jpeg_destroy_decompress(&file->decoder);
    if (file->stream)
        fclose(file->stream);
}

const struct decoder jpeg_decoder = {sizeof(struct jpeg_file), open_jpeg, next_jpeg, read_jpeg,
                                     .close = close_jpeg};
