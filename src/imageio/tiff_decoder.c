/* TIFF and BigTIFF, with libtiff. Each directory that is not a thumbnail is a page. The samples
 * stay as they are: no colour table, orientation or inverted gray scale is applied. */
#include <stdlib.h>
#include <string.h>
#include <tiffio.h>
#include <unistd.h>

#include "base/log.h"
#include "imageio/stack.h"

enum {
    /* libtiff remembers every directory that it has read, and older releases stop at 65,535. */
    DIRECTORIES_PER_OPENING = 4096,
    LEAST_DIRECTORY_BYTES = 42, /* With a width, a height and the pixels' place. */
};

/* How a page is cut into blocks, which are its strips or its tiles. */
struct blocks {
    uint32_t width, height;
    uint16_t bits, samples; /* A block has so many samples of each pixel. */
    uint16_t plane_count;   /* Those that are read; above 1 if each channel has its own blocks. */
    size_t row_bytes;
};

struct tiff_file {
    TIFF *tiff;
    uint64_t position;
    uint8_t header[16]; /* The library is given `header_bytes` of it, in place of the file's. */
    size_t header_bytes;
    uint64_t directory_count;
    struct blocks blocks;
    struct samples block;
    /* Unless 0, so many pages lie back to back, and only the first has a directory. ImageJ saves
     * stacks above 4 GiB like that. */
    uint64_t run_length, run_offset;
};

/* The library's handlers serve the whole process, and take no context before release 4.5. */
static _Thread_local char first_complaint[256];

PRINTF_LIKE(2, 0) static void on_error(const char *module, const char *format, va_list arguments)
{
    (void)module;
    if (!first_complaint[0])
        vsnprintf(first_complaint, sizeof first_complaint, format, arguments);
}

__attribute__((constructor)) static void set_handlers(void)
{
    TIFFSetErrorHandler(on_error);
    TIFFSetWarningHandler(NULL); /* It warns of every tag that it does not know. */
}

static bool refuse_damage(struct error *err)
{
    return error_set_config(err, "cannot decode it as a TIFF image: %s",
                            first_complaint[0] ? first_complaint : "it is damaged or cut short");
}

static uint16_t short_field(TIFF *tiff, uint32_t tag, uint16_t fallback)
{
    TIFFGetField(tiff, tag, &fallback);
    return fallback;
}

static uint32_t long_field(TIFF *tiff, uint32_t tag, uint32_t fallback)
{
    TIFFGetField(tiff, tag, &fallback);
    return fallback;
}

static bool describe_type(TIFF *tiff, uint16_t bits, struct page *page, struct error *err)
{
    uint16_t format = short_field(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    bool is_float = format == SAMPLEFORMAT_IEEEFP;
    page_set_type(page,
                  is_float                     ? SAMPLE_FLOAT
                  : format == SAMPLEFORMAT_INT ? SAMPLE_SIGNED
                                               : SAMPLE_UNSIGNED,
                  bits);
    bool is_known = bits == 16 || bits == 32 || bits == 64 || (!is_float && bits > 0 && bits < 32);
    return (format <= SAMPLEFORMAT_VOID && is_known) ||
           error_set_config(err, "its samples are %s of %u bits, which roicast does not read",
                            format > SAMPLEFORMAT_VOID ? "complex numbers"
                            : is_float                 ? "floats"
                                                       : "integers",
                            bits);
}

static bool describe_colours(TIFF *tiff, uint16_t samples, struct page *page, struct error *err)
{
    uint16_t model = short_field(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    if (model == PHOTOMETRIC_YCBCR &&
        short_field(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE) == COMPRESSION_JPEG &&
        short_field(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_CONTIG &&
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB))
        model = PHOTOMETRIC_RGB;
    if (model > PHOTOMETRIC_MASK && model != PHOTOMETRIC_CFA)
        return error_set_config(err, "its colours are neither gray nor RGB; save it as either");

    uint16_t extra_count = 0, *extras = NULL;
    TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extra_count, &extras);
    bool has_alpha = extra_count > 0 && extras[0] != EXTRASAMPLE_UNSPECIFIED;
    page->channels = (model == PHOTOMETRIC_RGB ? 3U : 1U) + has_alpha;
    return samples == page->channels || (model == PHOTOMETRIC_RGB && samples == 4) ||
           error_set_config(err,
                            "it has %u samples in a pixel, which are neither gray nor RGB; "
                            "save each as a page of its own",
                            samples);
}

static bool describe_page(struct stack *stack, struct error *err)
{
    struct tiff_file *file = stack->state;
    struct page *page = &stack->page;
    TIFF *tiff = file->tiff;
    uint16_t bits = short_field(tiff, TIFFTAG_BITSPERSAMPLE, 1);
    uint16_t samples = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    if (!page_set_size(page, long_field(tiff, TIFFTAG_IMAGEWIDTH, 0),
                       long_field(tiff, TIFFTAG_IMAGELENGTH, 0), err) ||
        !describe_type(tiff, bits, page, err) || !describe_colours(tiff, samples, page, err))
        return false;
    if (long_field(tiff, TIFFTAG_IMAGEDEPTH, 1) > 1)
        return error_set_config(err, "it is a volume in one page; save a page for each frame");

    bool is_planar = short_field(tiff, TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE;
    struct blocks *blocks = &file->blocks;
    *blocks = (struct blocks){
        page->width, MIN(long_field(tiff, TIFFTAG_ROWSPERSTRIP, UINT32_MAX), page->height), bits,
        is_planar ? 1 : samples, is_planar ? (uint16_t)page->channels : 1};
    if (TIFFIsTiled(tiff)) {
        blocks->width = long_field(tiff, TIFFTAG_TILEWIDTH, 0);
        blocks->height = long_field(tiff, TIFFTAG_TILELENGTH, 0);
    }
    blocks->row_bytes = ((size_t)blocks->width * blocks->samples * bits + 7) / 8;
    return page_set_size(&(struct page){0}, blocks->width, blocks->height, err) ||
           error_add_context(err, "its tiles");
}

static void close_library(struct tiff_file *file)
{
    if (file->tiff)
        TIFFClose(file->tiff);
    file->tiff = NULL;
}

static tmsize_t on_read(thandle_t handle, void *out, tmsize_t wanted)
{
    const struct stack *stack = handle;
    struct tiff_file *file = stack->state;
    ssize_t count = pread(stack->fd, out, (size_t)wanted, (off_t)file->position);
    for (ssize_t i = 0; i < count && file->position + (size_t)i < file->header_bytes; i++)
        ((uint8_t *)out)[i] = file->header[file->position + (size_t)i];
    file->position += (uint64_t)MAX(count, 0);
    return count;
}

static toff_t on_seek(thandle_t handle, toff_t offset, int whence)
{
    const struct stack *stack = handle;
    struct tiff_file *file = stack->state;
    uint64_t base = whence == SEEK_SET   ? 0
                    : whence == SEEK_CUR ? file->position
                                         : stack->file_bytes;
    return file->position = base + offset;
}

static toff_t on_size(thandle_t handle)
{
    return ((const struct stack *)handle)->file_bytes;
}

static int on_close(thandle_t handle)
{
    (void)handle;
    return 0;
}

/* It is not mapped, since the pages would stay resident, and a truncation would be fatal. */
static bool open_library(struct stack *stack, struct error *err)
{
    struct tiff_file *file = stack->state;
    file->position = 0;
    file->tiff = TIFFClientOpen("the file", "rm", stack, on_read, on_read, on_seek, on_close,
                                on_size, NULL, NULL);
    return file->tiff || refuse_damage(err);
}

/* Opens the file again, with a header that has the present directory as the first. The library's
 * own way to go to a directory reads all those before it. */
static bool forget_directories(struct stack *stack, struct error *err)
{
    struct tiff_file *file = stack->state;
    uint64_t offset = TIFFCurrentDirOffset(file->tiff);
    close_library(file);
    if (!stack_read_at(stack, 0, file->header, sizeof file->header, err))
        return false;
    size_t link_bytes = memchr(file->header, '+', 4) ? 8 : 4; /* The header's second half. */
    for (size_t i = 0; i < link_bytes; i++)
        file->header[file->header[0] == 'I' ? link_bytes + i : 2 * link_bytes - 1 - i] =
            (uint8_t)(offset >> 8 * i);
    file->header_bytes = 2 * link_bytes;
    return open_library(stack, err);
}

static enum page_result next_directory(struct stack *stack, struct error *err)
{
    struct tiff_file *file = stack->state;
    if (TIFFLastDirectory(file->tiff))
        return PAGE_END;
    bool is_read = ++file->directory_count <= stack->file_bytes / LEAST_DIRECTORY_BYTES &&
                   TIFFReadDirectory(file->tiff);
    if (!is_read) {
        refuse_damage(err);
        return PAGE_FAILED;
    }
    return file->directory_count % DIRECTORIES_PER_OPENING != 0 || forget_directories(stack, err)
               ? PAGE_FOUND
               : PAGE_FAILED;
}

/* From the present directory on. */
static enum page_result find_page(struct stack *stack, struct error *err)
{
    const struct tiff_file *file = stack->state;
    while (long_field(file->tiff, TIFFTAG_SUBFILETYPE, 0) &
           (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) {
        enum page_result result = next_directory(stack, err);
        if (result != PAGE_FOUND)
            return result;
    }
    return describe_page(stack, err) ? PAGE_FOUND : PAGE_FAILED;
}

/* ImageJ's description has lines of KEY=VALUE. NULL if there is no such line. */
static const char *imagej_value(TIFF *tiff, const char *line_start)
{
    const char *text = "";
    TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &text);
    const char *at = strncmp(text, "ImageJ=", strlen("ImageJ=")) ? NULL : strstr(text, line_start);
    return at ? at + strlen(line_start) : NULL;
}

static double imagej_number(TIFF *tiff, const char *line_start)
{
    const char *value = imagej_value(tiff, line_start);
    double number = value ? strtod(value, NULL) : 0;
    return number > 0 && number < 1e12 ? number : 0;
}

static bool has_plain_blocks(const struct page *page, const struct blocks *blocks)
{
    return blocks->width == page->width && blocks->samples == page->channels &&
           blocks->bits == 8 * page->sample_bytes;
}

static void look_for_run(struct stack *stack)
{
    struct tiff_file *file = stack->state;
    TIFF *tiff = file->tiff;
    uint64_t *offsets = NULL;
    if (!TIFFLastDirectory(tiff) || TIFFIsTiled(tiff) ||
        !has_plain_blocks(&stack->page, &file->blocks) ||
        short_field(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE) != COMPRESSION_NONE ||
        !TIFFGetField(tiff, TIFFTAG_STRIPOFFSETS, &offsets) || !offsets)
        return;
    if (stack->page_count >= 2 && offsets[0] < stack->file_bytes) {
        file->run_length = stack->page_count;
        file->run_offset = offsets[0];
    } else if (stack->file_bytes >= 2 * page_bytes(&stack->page) + 64 * KIB) {
        log_once(LOG_LEVEL_WARNING,
                 "%s: it lists one picture, but is large enough for more; if "
                 "it is a stack, save it with a page for each frame",
                 stack->path);
    }
}

static bool open_tiff(struct stack *stack, struct error *err)
{
    struct tiff_file *file = stack->state;
    first_complaint[0] = '\0';
    enum page_result result = open_library(stack, err) ? find_page(stack, err) : PAGE_FAILED;
    if (result != PAGE_FOUND)
        return result == PAGE_END && error_set_config(err, "it lists only thumbnails");

    stack->page_count = (uint64_t)imagej_number(file->tiff, "\nimages=");
    look_for_run(stack);
    bool has_channels = imagej_number(file->tiff, "\nchannels=") > 1;
    bool has_slices = imagej_number(file->tiff, "\nslices=") > 1;
    bool has_times = imagej_number(file->tiff, "\nframes=") > 1;
    if (has_channels + has_slices + has_times > 1)
        log_once(LOG_LEVEL_WARNING, "%s: each channel and slice of this hyperstack is a frame",
                 stack->path);
    else if (!imagej_value(file->tiff, "\ntunit=")) /* The unit is then seconds. */
        stack->period_ns = 1e9 * imagej_number(file->tiff, "\nfinterval=");
    return true;
}

static enum page_result next_tiff(struct stack *stack, struct error *err)
{
    const struct tiff_file *file = stack->state;
    if (file->run_length > 0)
        return stack->page_index < file->run_length ? PAGE_FOUND : PAGE_END;
    first_complaint[0] = '\0';
    enum page_result result = next_directory(stack, err);
    return result == PAGE_FOUND ? find_page(stack, err) : result;
}

/* libtiff puts samples of 16, 24, 32 and 64 bits in the host's order. Others are a stream of bits,
 * with the highest first. */
static uint64_t sample_at(const uint8_t *row, size_t index, unsigned bits, bool is_signed)
{
    uint64_t value = 0;
    size_t first = index * bits, end = first + bits;
    if (bits % 8 == 0) {
        memcpy(&value, row + first / 8, bits / 8);
    } else {
        for (size_t byte = first / 8; byte * 8 < end; byte++)
            value = value << 8 | row[byte];
        value = value >> (-end % 8) & ((1ULL << bits) - 1);
    }
    uint64_t sign = (uint64_t)is_signed << (bits - 1);
    return (value ^ sign) - sign;
}

/* `out` is the place of the row's first sample. */
static void place_row(const struct page *page, const struct blocks *blocks, const uint8_t *row,
                      size_t width, uint8_t *out)
{
    if (blocks->samples == page->channels && blocks->bits == 8 * page->sample_bytes) {
        memcpy(out, row, width * page_pixel_bytes(page));
        return;
    }
    for (size_t x = 0; x < width; x++, out += page_pixel_bytes(page)) {
        for (size_t i = 0; i < MIN(blocks->samples, page->channels); i++) {
            uint64_t value =
                sample_at(row, x * blocks->samples + i, blocks->bits, page->kind == SAMPLE_SIGNED);
            memcpy(out + i * page->sample_bytes, &value, page->sample_bytes);
        }
    }
}

static bool read_block(const struct stack *stack, uint32_t x, uint32_t y, uint16_t plane,
                       uint8_t *samples, struct error *err)
{
    const struct tiff_file *file = stack->state;
    const struct page *page = &stack->page;
    const struct blocks *blocks = &file->blocks;
    TIFF *tiff = file->tiff;
    size_t rows = MIN(blocks->height, page->height - y);
    tmsize_t bytes = (tmsize_t)(blocks->row_bytes * (TIFFIsTiled(tiff) ? blocks->height : rows));
    tmsize_t count = TIFFIsTiled(tiff)
                         ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, x, y, 0, plane),
                                               file->block.bytes, bytes)
                         : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, y, plane),
                                                file->block.bytes, bytes);
    if (count != bytes)
        return refuse_damage(err);

    for (size_t row = 0; row < rows; row++) {
        size_t first = ((y + row) * page->width + x) * page->channels + plane;
        place_row(page, blocks, file->block.bytes + row * blocks->row_bytes,
                  MIN(blocks->width, page->width - x), samples + first * page->sample_bytes);
    }
    return true;
}

static bool read_from_run(const struct stack *stack, uint8_t *samples, struct error *err)
{
    const struct tiff_file *file = stack->state;
    size_t bytes = page_bytes(&stack->page), size = stack->page.sample_bytes;
    if (!stack_read_at(stack, file->run_offset + stack->page_index * bytes, samples, bytes, err))
        return false;
    if (TIFFIsByteSwapped(file->tiff))
        samples_swap(samples, bytes / size, size);
    return true;
}

static bool read_tiff(struct stack *stack, uint8_t *samples, struct error *err)
{
    struct tiff_file *file = stack->state;
    const struct blocks *blocks = &file->blocks;
    if (file->run_length > 0)
        return read_from_run(stack, samples, err);

    first_complaint[0] = '\0';
    bool is_read = samples_reserve(&file->block, blocks->row_bytes * blocks->height, err);
    for (uint16_t plane = 0; plane < blocks->plane_count; plane++) {
        for (uint32_t y = 0; is_read && y < stack->page.height; y += blocks->height) {
            for (uint32_t x = 0; is_read && x < stack->page.width; x += blocks->width)
                is_read = read_block(stack, x, y, plane, samples, err);
        }
    }
    return is_read;
}

static void close_tiff(void *state)
{
    struct tiff_file *file = state;
    close_library(file);
    free(file->block.bytes);
}

const struct decoder tiff_decoder = {sizeof(struct tiff_file), open_tiff, next_tiff, read_tiff,
                                     .close = close_tiff};
