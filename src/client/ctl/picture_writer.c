#include "client/ctl/picture_writer.h"

#include <errno.h>
#include <png.h>
#include <string.h>
#include <tiffio.h>
#include <unistd.h>

#include "base/file.h"

enum { MOST_ROW_BYTES = 2 * 16384 };

static int bits_of(const struct snapshot *snapshot)
{
    return snapshot->maxval > UINT8_MAX ? 16 : 8;
}

static size_t row_bytes_of(const struct snapshot *snapshot)
{
    return snapshot->width * (size_t)bits_of(snapshot) / 8;
}

static const uint8_t *row_of(const struct snapshot *snapshot, size_t y)
{
    return snapshot->bytes + snapshot->header_bytes + y * row_bytes_of(snapshot);
}

static int write_bytes(int fd, const uint8_t *bytes, size_t count)
{
    size_t written;
    return io_write_all(fd, &(struct iovec){(void *)bytes, count}, 1, &written);
}

static int write_pgm(int fd, const struct snapshot *snapshot)
{
    return write_bytes(fd, snapshot->bytes, snapshot->size);
}

struct png_output {
    int fd;
    volatile int failure;
};

static void on_png_write(png_structp png, png_bytep bytes, size_t count)
{
    struct png_output *output = png_get_io_ptr(png);
    output->failure = write_bytes(output->fd, bytes, count);
    if (output->failure)
        png_longjmp(png, 1);
}

static void on_png_flush(png_structp png)
{
    (void)png;
}

/* PNG has the high byte first, as PGM does. */
static bool encode_png(png_structp png, png_infop info, const struct snapshot *snapshot)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_set_IHDR(png, info, (uint32_t)snapshot->width, (uint32_t)snapshot->height,
                 bits_of(snapshot), PNG_COLOR_TYPE_GRAY, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    for (size_t y = 0; y < snapshot->height; y++)
        png_write_row(png, row_of(snapshot, y));
    png_write_end(png, NULL);
    return true;
}

static int write_png(int fd, const struct snapshot *snapshot)
{
    struct png_output output = {fd};
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_set_write_fn(png, &output, on_png_write, on_png_flush);
    bool is_written = info && encode_png(png, info, snapshot);
    png_destroy_write_struct(&png, &info);
    return is_written ? 0 : output.failure ? output.failure : ENOMEM;
}

static bool encode_tiff(TIFF *tiff, const struct snapshot *snapshot)
{
    bool is_written = TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, (uint32_t)snapshot->width) &&
                      TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, (uint32_t)snapshot->height) &&
                      TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, bits_of(snapshot)) &&
                      TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, 1) &&
                      TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK) &&
                      TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, (uint32_t)snapshot->height);
    uint16_t row[MOST_ROW_BYTES / 2]; /* The library takes words in the host's order. */
    for (uint32_t y = 0; is_written && y < snapshot->height; y++) {
        if (bits_of(snapshot) == 16)
            swab(row_of(snapshot, y), row, (ssize_t)row_bytes_of(snapshot));
        else
            memcpy(row, row_of(snapshot, y), row_bytes_of(snapshot));
        is_written = TIFFWriteScanline(tiff, row, y, 0) == 1;
    }
    return is_written && TIFFFlush(tiff);
}

/* Without compression, which not every program reads. */
static int write_tiff(int fd, const struct snapshot *snapshot)
{
    TIFFSetErrorHandler(NULL);
    if (lseek(fd, 0, SEEK_SET) != 0)
        return errno;
    errno = 0;
    TIFF *tiff = TIFFFdOpen(fd, "snapshot", "w");
    int failure = tiff && encode_tiff(tiff, snapshot) ? 0 : errno ? errno : EIO;
    if (tiff)
        TIFFCleanup(tiff); /* It leaves `fd` open. */
    return failure;
}

picture_writer *picture_writer_for(const char *path)
{
    static const struct {
        const char *extension;
        picture_writer *write;
    } types[] = {{".png", write_png},
                 {".tif", write_tiff},
                 {".tiff", write_tiff},
                 {".jpg"},
                 {".jpeg"},
                 {".bmp"},
                 {".gif"},
                 {".webp"},
                 {".fits"},
                 {".npy"}};
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < COUNT_OF(types); i++) {
        if (strcasecmp(extension, types[i].extension) == 0)
            return types[i].write;
    }
    return write_pgm;
}
