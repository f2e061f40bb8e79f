/* FITS, with CFITSIO. The pages are the planes of the first image in the file, which may be in an
 * extension and may be compressed. BZERO and BSCALE are applied.
 *
 * This is a module because CFITSIO loads libcurl and some twenty other libraries. */
#include <ctype.h>
#include <fitsio.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/module.h"
#include "imageio/stack.h"

enum { MOST_AXES = 8, CARD_BYTES = 80, VALUE_COLUMN = 10 };

struct fits_file {
    fitsfile *fits;
    int axis_count;
    LONGLONG lengths[MOST_AXES], first_pixel[MOST_AXES]; /* The pixel is counted from 1. */
};

static bool check(int status, struct error *err)
{
    char text[FLEN_STATUS];
    if (status == 0)
        return true;
    fits_get_errstatus(status, text);
    fits_clear_errmsg();
    bool is_cut = status == END_OF_FILE || status == READ_ERROR;
    error_format(err, status == MEMORY_ALLOCATION ? ERROR_FAILURE : ERROR_CONFIG, 0,
                 "cannot decode it as a FITS image: %s", is_cut ? "it is cut short" : text);
    return false;
}

static bool starts_with(const char *card, const char *key)
{
    return strncmp(card, key, strlen(key)) == 0;
}

/* CFITSIO uses a compressed image's parameters unchecked as soon as it comes to its header, and
 * crashes on some. */
static bool is_header_safe(const struct stack *stack, uint64_t offset)
{
    char card[CARD_BYTES + 1] = "";
    struct error ignored;
    bool is_pixel_size = false, is_block_size = false;
    for (; stack_read_at(stack, offset, card, CARD_BYTES, &ignored) && isprint((uint8_t)card[0]) &&
           !starts_with(card, "END     ");
         offset += CARD_BYTES) {
        long long value = strtoll(card + VALUE_COLUMN, NULL, 10);
        bool is_value = starts_with(card, "ZVAL");
        bool is_size = starts_with(card, "ZTILE") || starts_with(card, "ZNAXIS") ||
                       (is_value && is_block_size);
        if ((is_size && (value < 1 || value > INT32_MAX)) ||
            (is_value && is_pixel_size && value != 1 && value != 2 && value != 4))
            return false;
        is_pixel_size = starts_with(card, "ZNAME") && strstr(card, "BYTEPIX");
        is_block_size = starts_with(card, "ZNAME") && strstr(card, "BLOCKSIZE");
    }
    return true;
}

static bool has_image(fitsfile *fits, int *status)
{
    int type, axis_count = 0;
    return fits_get_hdu_type(fits, &type, status) == 0 && type == IMAGE_HDU &&
           fits_get_img_dim(fits, &axis_count, status) == 0 && axis_count >= 2;
}

/* Returns false if no later unit has a picture. */
static bool move_to_next_image(const struct stack *stack, fitsfile *fits, int *status)
{
    LONGLONG end;
    while (fits_get_hduaddrll(fits, NULL, NULL, &end, status) == 0) {
        if (!is_header_safe(stack, (uint64_t)end))
            *status = DATA_DECOMPRESSION_ERR;
        if (fits_movrel_hdu(fits, 1, NULL, status) == 0 && has_image(fits, status))
            return true;
    }
    return false;
}

/* Further images may be other chips, errors or quality flags as well as frames. */
static void warn_of_other_images(const struct stack *stack, fitsfile *fits, int *status)
{
    int unit, search_status = 0;
    fits_get_hdu_num(fits, &unit);
    if (move_to_next_image(stack, fits, &search_status))
        log_once(LOG_LEVEL_WARNING,
                 "%s: only its first image is read, and those in later extensions are left out",
                 stack->path);
    fits_clear_errmsg();
    fits_movabs_hdu(fits, unit, NULL, status);
}

static bool has_blanks(fitsfile *fits)
{
    char card[FLEN_CARD];
    int status = 0;
    return fits_read_card(fits, "BLANK", card, &status) == 0;
}

static bool check_length(const struct stack *stack, int stored_bits, struct error *err)
{
    const struct fits_file *file = stack->state;
    int status = 0;
    LONGLONG start = 0;
    uint64_t bytes = (uint64_t)stack->page.width * stack->page.height * (uint64_t)stored_bits / 8;
    fits_get_hduaddrll(file->fits, NULL, &start, NULL, &status);
    if (!fits_is_compressed_image(file->fits, &status) &&
        (uint64_t)start + bytes > stack->file_bytes)
        status = END_OF_FILE;
    return check(status, err);
}

static bool open_fits(struct stack *stack, struct error *err)
{
    struct fits_file *file = stack->state;
    /* The library takes only a name, and gives some names a meaning. */
    char name[32];
    snprintf(name, sizeof name, "/proc/self/fd/%d", stack->fd);
    int status = 0, stored_type, type;
    if (!check(fits_open_diskfile(&file->fits, name, READONLY, &status), err))
        return false;
    if (!has_image(file->fits, &status) && !move_to_next_image(stack, file->fits, &status))
        return status == END_OF_FILE ? error_set_config(err, "it has no image of two or more axes")
                                     : check(status, err);

    warn_of_other_images(stack, file->fits, &status);
    fits_get_img_paramll(file->fits, MOST_AXES, &stored_type, &file->axis_count, file->lengths,
                         &status);
    if (!check(fits_get_img_equivtype(file->fits, &type, &status), err))
        return false;
    if (file->axis_count > MOST_AXES)
        return error_set_config(err, "it has %d axes; the limit is %d", file->axis_count,
                                MOST_AXES);
    stack->page_count = 1;
    for (int axis = 0; axis < file->axis_count; axis++) {
        file->first_pixel[axis] = 1;
        stack->page_count *= axis < 2 ? 1 : (uint64_t)file->lengths[axis];
        if (file->lengths[axis] < 1)
            return error_set_config(err, "its image has no pixels");
    }

    stack->page.channels = 1;
    if ((type == BYTE_IMG || type == USHORT_IMG) && !has_blanks(file->fits))
        page_set_type(&stack->page, SAMPLE_UNSIGNED, type == BYTE_IMG ? 8 : 16);
    else
        page_set_type(&stack->page, SAMPLE_FLOAT, 64);
    if (type == BYTE_IMG)
        stack->page.max_value = UINT8_MAX;
    return page_set_size(&stack->page, (uint64_t)file->lengths[0], (uint64_t)file->lengths[1],
                         err) &&
           check_length(stack, abs(stored_type), err);
}

static enum page_result next_fits(struct stack *stack, struct error *err)
{
    (void)err;
    struct fits_file *file = stack->state;
    for (int axis = 2; axis < file->axis_count; axis++) {
        if (file->first_pixel[axis]++ < file->lengths[axis])
            return PAGE_FOUND;
        file->first_pixel[axis] = 1;
    }
    return PAGE_END;
}

static bool read_fits(struct stack *stack, uint8_t *samples, struct error *err)
{
    struct fits_file *file = stack->state;
    const struct page *page = &stack->page;
    int type = page->kind == SAMPLE_FLOAT ? TDOUBLE : page->sample_bytes == 2 ? TUSHORT : TBYTE;
    double blank = NAN;
    int status = 0, has_blank;
    fits_read_pixll(file->fits, type, file->first_pixel, (LONGLONG)page->width * page->height,
                    type == TDOUBLE ? &blank : NULL, samples, &has_blank, &status);
    return check(status, err);
}

static void close_fits(void *state)
{
    struct fits_file *file = state;
    int status = 0;
    if (file->fits)
        fits_close_file(file->fits, &status);
}

MODULE_EXPORT const struct decoder module_decoder = {sizeof(struct fits_file), open_fits, next_fits,
                                                     read_fits, .close = close_fits};
