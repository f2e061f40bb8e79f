#include "source/v4l2/offers.h"

#include <ctype.h>

/* Ends the lists of a driver that ignores the index. */
enum { MOST_OFFERS = 256 };

uint32_t offers_format_at(const struct node *node, uint32_t index)
{
    struct v4l2_fmtdesc entry = {.index = index, .type = node->buffer_type};
    return index < MOST_OFFERS && !node_ioctl(node, VIDIOC_ENUM_FMT, &entry) ? entry.pixelformat
                                                                             : 0;
}

void offers_name_format(uint32_t fourcc, struct buffer *out)
{
    const struct pixel_format *format = format_of_fourcc(fourcc);
    if (format) {
        buffer_printf(out, "%s", format->name);
        return;
    }
    for (int shift = 0; shift < 32; shift += 8) {
        int letter = (int)(fourcc >> shift & 0x7f);
        if (isgraph(letter))
            buffer_printf(out, "%c", letter);
    }
    buffer_printf(out, "%s", fourcc >> 31 ? "_BE" : "");
}

static void list_formats_that(const struct node *node, bool can_be_read, const char *lead,
                              struct buffer *out)
{
    uint32_t fourcc;
    for (uint32_t i = 0; (fourcc = offers_format_at(node, i)); i++) {
        if ((format_of_fourcc(fourcc) != NULL) != can_be_read)
            continue;
        buffer_printf(out, "%s", lead);
        offers_name_format(fourcc, out);
        lead = ", ";
    }
}

void offers_list_formats(const struct node *node, struct buffer *out)
{
    size_t start = out->size;
    list_formats_that(node, true, "", out);
    if (out->size == start)
        buffer_printf(out, "none that roicast reads");
    list_formats_that(node, false, "; not supported: ", out);
}

static double rate_of(struct v4l2_fract period)
{
    return period.numerator > 0 ? (double)period.denominator / period.numerator : 0;
}

static void list_rates(const struct node *node, uint32_t fourcc, uint32_t width, uint32_t height,
                       struct buffer *out)
{
    struct v4l2_frmivalenum entry = {.pixel_format = fourcc, .width = width, .height = height};
    for (; entry.index < MOST_OFFERS && !node_ioctl(node, VIDIOC_ENUM_FRAMEINTERVALS, &entry);
         entry.index++) {
        buffer_printf(out, "%s", entry.index > 0 ? ", " : " at ");
        if (entry.type != V4L2_FRMIVAL_TYPE_DISCRETE) {
            buffer_printf(out, "%.5g to %.5g fps", rate_of(entry.stepwise.max),
                          rate_of(entry.stepwise.min));
            return;
        }
        buffer_printf(out, "%.5g", rate_of(entry.discrete));
    }
    buffer_printf(out, "%s", entry.index > 0 ? " fps" : "");
}

void offers_list_sizes(const struct node *node, uint32_t fourcc, bool with_rates,
                       const char *separator, struct buffer *out)
{
    struct v4l2_frmsizeenum entry = {.pixel_format = fourcc};
    for (; entry.index < MOST_OFFERS && !node_ioctl(node, VIDIOC_ENUM_FRAMESIZES, &entry);
         entry.index++) {
        const struct v4l2_frmsize_stepwise *range = &entry.stepwise;
        bool is_range = entry.type != V4L2_FRMSIZE_TYPE_DISCRETE;
        uint32_t width = is_range ? range->max_width : entry.discrete.width;
        uint32_t height = is_range ? range->max_height : entry.discrete.height;

        buffer_printf(out, "%s", entry.index > 0 ? separator : "");
        if (is_range)
            buffer_printf(out, "%ux%u to ", range->min_width, range->min_height);
        buffer_printf(out, "%ux%u", width, height);
        if (is_range && MAX(range->step_width, range->step_height) > 1)
            buffer_printf(out, " in steps of %ux%u", range->step_width, range->step_height);
        if (with_rates)
            list_rates(node, fourcc, width, height, out);
        if (is_range)
            return;
    }
}
