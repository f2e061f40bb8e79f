/* PNG, with libpng. No gamma, profile or count of significant bits is applied. Images that follow
 * each other in one file are its pages. */
#include <png.h>
#include <string.h>

#include "base/log.h"
#include "imageio/stack.h"

#define ANIMATION_CHUNK "acTL"

struct png_file {
    png_structp png;
    png_infop info;
    int pass_count;
    bool is_past_pixels;
    const struct stack *stack;
    struct error *err;
    uint64_t offset;
};

static void on_error(png_structp png, const char *message)
{
    struct png_file *file = png_get_error_ptr(png);
    error_format(file->err, strcasestr(message, "memory") ? ERROR_FAILURE : ERROR_CONFIG, 0,
                 "cannot decode it as a PNG image: %s", message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, const char *message)
{
    (void)png, (void)message; /* They are about chunks that hold no pixels. */
}

static void on_read(png_structp png, png_bytep out, size_t count)
{
    struct png_file *file = png_get_io_ptr(png);
    if (!stack_read_at(file->stack, file->offset, out, count, file->err)) {
        error_prepend(file->err, "a PNG image");
        png_longjmp(png, 1);
    }
    file->offset += count;
}

static void close_png(void *state)
{
    struct png_file *file = state;
    png_destroy_read_struct(&file->png, &file->info, NULL);
}

static bool read_header(struct stack *stack, png_structp png, png_infop info, struct error *err)
{
    struct png_file *file = stack->state;
    png_set_read_fn(png, file, on_read);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); /* Ours has the clearer message. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS, (png_const_bytep)ANIMATION_CHUNK, 1);
    png_read_info(png, info);
    if (!page_set_size(&stack->page, png_get_image_width(png, info),
                       png_get_image_height(png, info), err))
        return false;
    png_unknown_chunkp chunks;
    if (png_get_unknown_chunks(png, info, &chunks) > 0)
        log_once(LOG_LEVEL_WARNING, "%s: only the first picture of an animated PNG is read",
                 stack->path);

    bool takes_colours =
        png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE && stack->use != IMAGE_AS_LABELS;
    page_set_type(&stack->page, SAMPLE_UNSIGNED, takes_colours ? 8 : png_get_bit_depth(png, info));
    if (takes_colours)
        png_set_palette_to_rgb(png);
    png_set_packing(png);
    png_set_swap(png);
    file->pass_count = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    stack->page.channels = png_get_channels(png, info);
    return true;
}

static bool open_png(struct stack *stack, struct error *err)
{
    struct png_file *file = stack->state;
    *file = (struct png_file){.stack = stack, .err = err, .offset = file->offset};
    file->png = png_create_read_struct(PNG_LIBPNG_VER_STRING, file, on_error, on_warning);
    file->info = png_create_info_struct(file->png);
    if (!file->info)
        return error_set(err, "cannot allocate memory for the PNG decoder");
    if (setjmp(png_jmpbuf(file->png)))
        return false;
    return read_header(stack, file->png, file->info, err);
}

static void read_rows(const struct page *page, struct png_file *file, uint8_t *samples)
{
    size_t row_bytes = page->width * page_pixel_bytes(page);
    for (int pass = 0; pass < file->pass_count; pass++) {
        for (size_t y = 0; y < page->height; y++)
            png_read_row(file->png, samples ? samples + y * row_bytes : NULL, NULL);
    }
    png_read_end(file->png, NULL);
    file->is_past_pixels = true;
}

/* Skips them if `samples` is NULL. */
static bool read_png(struct stack *stack, uint8_t *samples, struct error *err)
{
    struct png_file *file = stack->state;
    file->err = err;
    if (setjmp(png_jmpbuf(file->png)))
        return false;
    read_rows(&stack->page, file, samples);
    return true;
}

static enum page_result next_png(struct stack *stack, struct error *err)
{
    struct png_file *file = stack->state;
    if (!file->is_past_pixels && !read_png(stack, NULL, err))
        return PAGE_FAILED;
    if (!stack_has_at(stack, file->offset, PNG_MAGIC, strlen(PNG_MAGIC)))
        return PAGE_END;
    close_png(file);
    return open_png(stack, err) ? PAGE_FOUND : PAGE_FAILED;
}

const struct decoder png_decoder = {sizeof(struct png_file), open_png, next_png, read_png,
                                    .close = close_png};
