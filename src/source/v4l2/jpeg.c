#include "source/v4l2/jpeg.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

#include <jerror.h>

#include "base/memory.h"

struct jpeg {
    struct jpeg_decompress_struct decoder;
    struct jpeg_error_mgr errors;
    jmp_buf escape;
    bool is_created;
};

static void on_error(j_common_ptr decoder)
{
    longjmp(((struct jpeg *)decoder)->escape, 1);
}

/* After a warning the library makes pixels up, so all count as damage but those that sound cameras
 * cause. Where missing data is more than the end marker, a baseline frame gets another warning. */
static void on_message(j_common_ptr decoder, int level)
{
    int code = decoder->err->msg_code;
    bool is_harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                       code == JWRN_NOT_SEQUENTIAL ||
                       (code == JWRN_JPEG_EOF && !((j_decompress_ptr)decoder)->progressive_mode &&
                        !((j_decompress_ptr)decoder)->arith_code);
    if (level < 0 && !is_harmless)
        on_error(decoder);
}

struct jpeg *jpeg_open(struct error *err)
{
    struct jpeg *jpeg = memory_new(1, sizeof *jpeg, "the JPEG decoder", err);
    if (jpeg) {
        jpeg->decoder.err = jpeg_std_error(&jpeg->errors);
        jpeg->errors.error_exit = on_error;
        jpeg->errors.emit_message = on_message;
    }
    return jpeg;
}

static void forget(struct jpeg *jpeg)
{
    jpeg_destroy_decompress(&jpeg->decoder);
    jpeg->is_created = false;
}

void jpeg_close(struct jpeg *jpeg)
{
    if (jpeg)
        forget(jpeg);
    free(jpeg);
}

static bool read_luma(struct jpeg *jpeg, const uint8_t *bytes, size_t size,
                      const struct plane *plane, uint8_t *pixels)
{
    struct jpeg_decompress_struct *decoder = &jpeg->decoder;
    if (!jpeg->is_created)
        jpeg_create_decompress(decoder);
    jpeg->is_created = true;

    jpeg_mem_src(decoder, bytes, size);
    jpeg_read_header(decoder, TRUE);
    if (decoder->image_width != plane->width || decoder->image_height != plane->height)
        return false;
    decoder->out_color_space = JCS_GRAYSCALE;
    jpeg_start_decompress(decoder);
    for (size_t y = 0; y < plane->height; y++) {
        if (jpeg_read_scanlines(decoder, &(JSAMPROW){pixels + y * plane->stride}, 1) != 1)
            return false;
    }
    jpeg_abort_decompress(decoder);
    return true;
}

bool jpeg_decode(struct jpeg *jpeg, const uint8_t *bytes, size_t size, const struct plane *plane,
                 uint8_t *pixels)
{
    if (setjmp(jpeg->escape) == 0) {
        if (read_luma(jpeg, bytes, size, plane, pixels))
            return true;
    }
    forget(jpeg); /* A damaged frame's tables must not serve the next one. */
    return false;
}
