/* PGM images, and the luma of a Y4M, as pages. A source that is one such file does not come here:
 * source/file/frame_file.c maps it, or reads it from a pipe. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "imageio/pgm.h"
#include "imageio/stack.h"
#include "imageio/y4m.h"

enum { LONGEST_HEADER = 64 * 1024 };

struct pgm_file {
    struct image_header header;
    bool is_past_pixels;
    uint64_t offset; /* Of what has not been consumed. */
    size_t count;    /* What `peek` found there. */
    uint8_t bytes[LONGEST_HEADER];
};

static uint64_t bytes_left(const struct stack *stack)
{
    const struct pgm_file *file = stack->state;
    return stack->file_bytes - MIN(stack->file_bytes, file->offset);
}

static bool peek(const struct stack *stack, struct error *err)
{
    struct pgm_file *file = stack->state;
    file->count = MIN(bytes_left(stack), sizeof file->bytes);
    return stack_read_at(stack, file->offset, file->bytes, file->count, err);
}

static bool parse(const struct stack *stack, image_parser *parser, struct error *err)
{
    struct pgm_file *file = stack->state;
    size_t used = 0;
    if (!peek(stack, err))
        return false;
    enum parse_result result = parser(file->bytes, file->count, &file->header, &used, err);
    file->offset += used;
    return result == PARSE_NEEDS_MORE ? error_set_config(err, "its header does not end")
                                      : result == PARSE_DONE;
}

/* Refuses a file whose rows are padded. That shows in where its first frame ends. */
static bool refuse_padding(const struct stack *stack, struct error *err)
{
    const struct pgm_file *file = stack->state;
    const struct image_header *header = &file->header;
    if (header->quirk_stride == 0 || format_sample_bytes(header->storage) == 2)
        return true;
    size_t end = file->offset + strlen(Y4M_FRAME_LINE) + (size_t)header->width * header->height +
                 header->trailing_bytes;
    return end >= stack->file_bytes ||
           stack_has_at(stack, end, "FRAME", MIN(stack->file_bytes - end, strlen("FRAME"))) ||
           error_set_config(err, "its rows seem to have GStreamer's padding; play it as a source, "
                                 "and save a picture with roicastctl snapshot");
}

static image_parser *page_parser(const struct stack *stack)
{
    return stack->container == CONTAINER_PGM ? pgm_parse_header : y4m_parse_frame_header;
}

static bool read_page_header(struct stack *stack, struct error *err)
{
    struct pgm_file *file = stack->state;
    const struct image_header *header = &file->header;
    if (!parse(stack, page_parser(stack), err))
        return false;
    file->is_past_pixels = false;
    stack->page = (struct page){header->width,
                                header->height,
                                1,
                                SAMPLE_UNSIGNED,
                                header->is_text ? 2 : format_sample_bytes(header->storage),
                                header->max_value};
    return true;
}

static bool open_pgm(struct stack *stack, struct error *err)
{
    if (stack->container == CONTAINER_Y4M && stack->use == IMAGE_AS_SOURCE)
        return error_set_config(err, "this is a Y4M video; a series takes only pictures");
    return (stack->container == CONTAINER_PGM ||
            (parse(stack, y4m_parse_header, err) && refuse_padding(stack, err))) &&
           read_page_header(stack, err);
}

static bool refuse_cut(const struct stack *stack, size_t row, struct error *err)
{
    return error_set_config(err, "it ends in row %zu of %u", row, stack->page.height);
}

/* Skips them if `samples` is NULL. */
static bool read_rows(const struct stack *stack, uint8_t *samples, struct error *err)
{
    struct pgm_file *file = stack->state;
    const struct page *page = &stack->page;
    size_t rows = bytes_left(stack) / (page->width * page_pixel_bytes(page));
    if (rows < page->height)
        return refuse_cut(stack, rows, err);
    if (samples && !stack_read_at(stack, file->offset, samples, page_bytes(page), err))
        return false;
    if (samples && file->header.storage->is_big_endian)
        samples_swap(samples, page_bytes(page) / 2, 2);
    file->offset += page_bytes(page) + file->header.trailing_bytes;
    return true;
}

static bool read_text(const struct stack *stack, uint8_t *samples, struct error *err)
{
    struct pgm_file *file = stack->state;
    struct pgm_text text = {&file->header, (uint16_t *)samples};
    while (peek(stack, err)) {
        size_t used;
        enum parse_result result = pgm_text_read(&text, file->bytes, file->count, &used, err);
        file->offset += used;
        if (result != PARSE_NEEDS_MORE)
            return result == PARSE_DONE;
        if (file->count == 0)
            return refuse_cut(stack, text.count / file->header.width, err);
    }
    return false;
}

/* Anything but a further image may mean that the pixels were not where the header put them. It may
 * also be a writer's padding, so it is no error, and is left out. */
static bool look_past_pixels(const struct stack *stack, struct error *err)
{
    struct pgm_file *file = stack->state;
    size_t at = 0, used;
    if (!peek(stack, err))
        return false;
    if (file->header.is_text)
        at = pgm_text_skip(&(struct pgm_text){0}, file->bytes, file->count);
    while (at < file->count && isspace(file->bytes[at]))
        at++;
    file->offset += at;
    file->is_past_pixels = true;

    struct image_header header = file->header;
    struct error problem;
    if (page_parser(stack)(file->bytes + at, file->count - at, &header, &used, &problem) ==
        PARSE_FAILED) {
        log_once(LOG_LEVEL_WARNING, "%s: %s", stack->path, problem.text);
        file->offset = stack->file_bytes;
    }
    return true;
}

static bool read_pgm(struct stack *stack, uint8_t *samples, struct error *err)
{
    const struct pgm_file *file = stack->state;
    return (file->header.is_text ? read_text : read_rows)(stack, samples, err) &&
           look_past_pixels(stack, err);
}

/* Binary pixels cannot be invalid, so only a plain PGM has to be read. */
static bool skip_pixels(struct stack *stack, struct error *err)
{
    const struct pgm_file *file = stack->state;
    struct samples samples = {0};
    bool is_good =
        file->header.is_text ? stack_read(stack, &samples, err) : read_pgm(stack, NULL, err);
    free(samples.bytes);
    return is_good;
}

static enum page_result next_pgm(struct stack *stack, struct error *err)
{
    const struct pgm_file *file = stack->state;
    if (!file->is_past_pixels && !skip_pixels(stack, err))
        return PAGE_FAILED;
    if (bytes_left(stack) == 0)
        return PAGE_END;
    return read_page_header(stack, err) ? PAGE_FOUND : PAGE_FAILED;
}

const struct decoder pgm_decoder = {sizeof(struct pgm_file), open_pgm, next_pgm, read_pgm,
                                    .check = skip_pixels};
