#include "imageio/picture.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"

enum {
    /* No exposure gives a flat with a lower mean, so it has been divided by its mean or peak. */
    LEAST_FLAT_COUNTS = 4,
    /* Rounding a dimmer flat would add errors of its own to the gains. */
    LEAST_ROUNDED_FLAT = 1024,
};

static bool is_flat_mapped(struct sample_range range, struct value_survey survey)
{
    return sample_range_is_set(range) && survey.most <= range.high &&
           (survey.mean >= LEAST_FLAT_COUNTS || range.high < 4 * LEAST_FLAT_COUNTS);
}

/* Only the ratios in a flat matter, so it may be scaled to fill the 16 bits. A pixel that is not
 * positive becomes 0, which marks it as bad. */
static void scale_flat(const struct stack *stack, const uint8_t *samples,
                       struct value_survey survey, struct picture *picture)
{
    values_convert(&stack->page, samples, (struct sample_range){0, survey.most}, 2,
                   (uint8_t *)picture->values);
    bool is_relative = survey.mean < LEAST_FLAT_COUNTS || survey.most > UINT16_MAX;
    picture->scale = is_relative ? 0 : UINT16_MAX / survey.most;
    if (is_relative)
        log_once(LOG_LEVEL_INFO,
                 "%s: with a mean of %.4g it is not in the frames' units, so the dark frame is not "
                 "subtracted from it",
                 stack->path, survey.mean);
}

static bool convert(const struct stack *stack, const uint8_t *samples, struct sample_range range,
                    struct picture *picture, struct error *err)
{
    const struct page *page = &stack->page;
    uint8_t *values = (uint8_t *)picture->values;
    bool is_mapped = !page_has_plain_type(page) && !image_use_marks(stack->use);
    struct value_policy policy = {is_mapped ? range : (struct sample_range){0}};
    struct value_survey survey = values_convert(page, samples, policy.range, 2, values);
    if (stack->use != IMAGE_AS_FLAT || is_flat_mapped(policy.range, survey))
        return values_accept(&policy, stack, survey, err);

    if (survey.most > 0 && (sample_range_is_set(policy.range) || survey.most > UINT16_MAX ||
                            (survey.has_fractions && survey.most < LEAST_ROUNDED_FLAT)))
        scale_flat(stack, samples, survey, picture);
    else if (survey.has_fractions)
        log_once(LOG_LEVEL_INFO, "%s: its values are rounded to whole numbers", stack->path);
    return true;
}

/* A drawing program keeps a colour under what has been erased. */
static void clear_transparent(const struct page *page, uint8_t *samples)
{
    static const uint8_t zeros[sizeof(uint64_t)];
    size_t step = page_pixel_bytes(page);
    for (uint8_t *pixel = samples; pixel < samples + page_bytes(page); pixel += step) {
        if (memcmp(pixel + step - page->sample_bytes, zeros, page->sample_bytes) == 0)
            memset(pixel, 0, step);
    }
}

/* Leaves one value for each pixel. */
static bool merge_colours(enum image_use use, struct picture *picture, struct error *err)
{
    for (size_t i = 0; i < (size_t)picture->width * picture->height; i++) {
        const uint16_t *rgb = picture->values + 3 * i;
        if (use == IMAGE_AS_LABELS && (rgb[0] != rgb[1] || rgb[1] != rgb[2]))
            return error_set_config(err,
                                    "the pixel at %zu, %zu has a colour and not a number; save "
                                    "labels as gray, or indexed with a colour table",
                                    i % picture->width, i / picture->width);
        uint16_t brightest = (uint16_t)MAX(MAX(rgb[0], rgb[1]), rgb[2]);
        picture->values[i] = image_use_marks(use) ? brightest
                                                  : (uint16_t)unpack_value(PACKING_RGB_WORDS,
                                                                           (const uint8_t *)rgb, 0);
    }
    return true;
}

/* JPEG leaves faint ripples in the black around every edge. */
static void remove_ripples(const char *path, struct picture *picture)
{
    size_t count = (size_t)picture->width * picture->height;
    uint16_t most = 0;
    for (size_t i = 0; i < count; i++)
        most = MAX(most, picture->values[i]);
    for (size_t i = 0; i < count; i++)
        picture->values[i] = picture->values[i] > most / 2;
    log_once(LOG_LEVEL_INFO, "%s: JPEG does not keep black at 0, so only values above %u count",
             path, most / 2);
}

static bool read_picture(struct stack *stack, struct sample_range range, struct picture *picture,
                         struct error *err)
{
    const struct page *page = &stack->page;
    bool is_colour = page->channels >= 3;
    *picture = (struct picture){page->width, page->height, .scale = 1};
    struct samples samples = {0};
    bool is_read = stack_read(stack, &samples, err) &&
                   (picture->values = memory_new((size_t)page->width * page->height,
                                                 (is_colour ? 3 : 1) * sizeof *picture->values,
                                                 "a picture", err));
    if (is_read && page->channels % 2 == 0 && image_use_marks(stack->use))
        clear_transparent(page, samples.bytes);
    is_read = is_read && convert(stack, samples.bytes, range, picture, err) &&
              (!is_colour || merge_colours(stack->use, picture, err));
    free(samples.bytes);

    if (is_read && stack->container == CONTAINER_JPEG && stack->use == IMAGE_AS_LABELS)
        log_once(LOG_LEVEL_WARNING, "%s: JPEG changes the values near edges; save labels as PNG",
                 stack->path);
    else if (is_read && stack->container == CONTAINER_JPEG && image_use_marks(stack->use))
        remove_ripples(stack->path, picture);
    struct error ignored;
    if (is_read && stack_next(stack, &ignored) == PAGE_FOUND)
        log_once(LOG_LEVEL_INFO, "%s: only its first picture is used", stack->path);
    return is_read;
}

static bool check_size(const struct page *page, const struct plane *frame, struct error *err)
{
    return !frame || (page->width == frame->width && page->height == frame->height) ||
           error_set_config(err, "it is %ux%u, and must have the frame's size, %ux%u", page->width,
                            page->height, frame->width, frame->height);
}

/* Closes the stack, and names the file in the error. */
static bool finish(struct stack *stack, const char *path, bool is_good, struct error *err)
{
    bool was_open = stack->path != NULL;
    stack_close(stack);
    if (!was_open)
        return error_set_config_errno(err, err->errnum, "cannot open %s", path);
    return is_good || error_add_context(err, "%s", path);
}

bool picture_load(enum image_use use, const char *path, const struct plane *frame,
                  struct sample_range range, struct picture *picture, struct error *err)
{
    *picture = (struct picture){0};
    struct stack stack;
    bool is_read = stack_open(&stack, path, use, err) && check_size(&stack.page, frame, err) &&
                   read_picture(&stack, range, picture, err);
    return finish(&stack, path, is_read, err);
}

bool picture_check(enum image_use use, const char *path, struct error *err)
{
    struct stack stack;
    bool is_good = stack_open(&stack, path, use, err) &&
                   (!stack.decoder->check || stack.decoder->check(&stack, err));
    return finish(&stack, path, is_good, err);
}

void picture_free(struct picture *picture)
{
    free(picture->values);
    picture->values = NULL;
}
