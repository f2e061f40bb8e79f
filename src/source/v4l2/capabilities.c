#include "source/v4l2/capabilities.h"

#include <ctype.h>
#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "source/v4l2/controls.h"
#include "source/v4l2/format.h"

/* Ends the lists of a driver that ignores the index. */
enum { MOST_ENTRIES = 256 };

/* The fourcc of the camera's format number `index`, or 0 past the end. */
static uint32_t fourcc_at(const struct node *node, uint32_t index)
{
    struct v4l2_fmtdesc entry = {.index = index, .type = node->buffer_type};
    return index < MOST_ENTRIES && !node_ioctl(node, VIDIOC_ENUM_FMT, &entry) ? entry.pixelformat
                                                                              : 0;
}

void capabilities_name_format(uint32_t fourcc, struct buffer *out)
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
    for (uint32_t i = 0; (fourcc = fourcc_at(node, i)); i++) {
        if ((format_of_fourcc(fourcc) != NULL) != can_be_read)
            continue;
        buffer_printf(out, "%s", lead);
        capabilities_name_format(fourcc, out);
        lead = ", ";
    }
}

void capabilities_list_formats(const struct node *node, struct buffer *out)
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
    for (; entry.index < MOST_ENTRIES && !node_ioctl(node, VIDIOC_ENUM_FRAMEINTERVALS, &entry);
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

void capabilities_list_sizes(const struct node *node, uint32_t fourcc, bool with_rates,
                             const char *separator, struct buffer *out)
{
    struct v4l2_frmsizeenum entry = {.pixel_format = fourcc};
    for (; entry.index < MOST_ENTRIES && !node_ioctl(node, VIDIOC_ENUM_FRAMESIZES, &entry);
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

enum { LINE_COLUMNS = 96 };

/* The names that stay the same when the node's number changes. */
static void print_links(const struct node *node, FILE *out)
{
    glob_t links = {0};
    glob("/dev/v4l/by-*/*", 0, NULL, &links);
    for (size_t i = 0; i < links.gl_pathc; i++) {
        if (path_is_same(links.gl_pathv[i], node->path))
            fprintf(out, "  also at %s\n", links.gl_pathv[i]);
    }
    globfree(&links);
}

static void print_state(const struct node *node, FILE *out)
{
    struct layout layout;
    if (layout_get(node, &layout))
        return;
    struct buffer text = {0};
    capabilities_name_format(layout.pixels.pixelformat, &text);
    buffer_printf(&text, " %ux%u", layout.pixels.width, layout.pixels.height);
    double fps = rate_get(node, false);
    if (fps > 0)
        buffer_printf(&text, " at %.5g fps", fps);
    struct v4l2_rect bounds;
    if (!selection_get(node, V4L2_SEL_TGT_CROP_BOUNDS, &bounds))
        buffer_printf(&text, "; the sensor is %d, %d, %u, %u", bounds.left, bounds.top,
                      bounds.width, bounds.height);
    fprintf(out, "  now %s\n", buffer_text(&text));
    buffer_free(&text);
}

static void print_sizes(const struct buffer *sizes, FILE *out)
{
    fprintf(out, "\n%s%s%s", sizes->size ? "      " : "", buffer_text(sizes),
            sizes->size ? "\n" : "");
}

/* Formats in a row that have the same sizes and rates share one list of them. */
static void print_formats(const struct node *node, FILE *out)
{
    struct buffer shared = {0}, sizes = {0}, name = {0};
    size_t column = 0;
    uint32_t fourcc;
    fputs("  formats, with their sizes and rates:\n", out);
    for (uint32_t i = 0; (fourcc = fourcc_at(node, i)); i++) {
        buffer_clear(&sizes);
        buffer_clear(&name);
        capabilities_list_sizes(node, fourcc, true, "\n      ", &sizes);
        capabilities_name_format(fourcc, &name);
        buffer_printf(&name, "%s", format_of_fourcc(fourcc) ? "" : " (not supported)");

        if (column > 0 && strcmp(buffer_text(&sizes), buffer_text(&shared)) != 0) {
            print_sizes(&shared, out);
            column = 0;
        } else if (column + name.size > LINE_COLUMNS) {
            fputs(",\n", out);
            column = 0;
        }
        column += (size_t)fprintf(out, "%s%s", column > 0 ? ", " : "    ", buffer_text(&name));
        buffer_clear(&shared);
        buffer_printf(&shared, "%s", buffer_text(&sizes));
    }
    if (column > 0)
        print_sizes(&shared, out);
    buffer_free(&shared);
    buffer_free(&sizes);
    buffer_free(&name);
}

/* Prints each control as a line for [controls]. */
static void print_controls(const struct node *node, FILE *out)
{
    const char *heading = "  controls:\n";
    for (struct control control = {0}; control_next(node, &control); heading = "") {
        struct buffer line = {0};
        int64_t value;
        buffer_printf(&line, "%s", control.name);
        if (!control_get(node, &control, &value))
            buffer_printf(&line, " = %" PRId64, value);
        buffer_printf(&line, "%*s ; ", (int)(40 - MIN(line.size, 40)), "");
        control_describe(node, &control, &line);
        fprintf(out, "%s    %s%s%s\n", heading, buffer_text(&line),
                control.query.flags & V4L2_CTRL_FLAG_READ_ONLY ? "; read only" : "",
                control.query.flags & V4L2_CTRL_FLAG_INACTIVE ? "; inactive" : "");
        buffer_free(&line);
    }
}

static bool print_camera(const char *path, FILE *out, struct error *err)
{
    struct node node;
    bool is_camera = node_open(&node, path, false, err) == SOURCE_OK;
    if (is_camera) {
        fprintf(out, "%s: %.32s (driver %.16s, %.32s%s)\n", path, node.capability.card,
                node.capability.driver, node.capability.bus_info,
                node.is_multiplanar ? ", multi-planar" : "");
        print_links(&node, out);
        print_state(&node, out);
        print_formats(&node, out);
        print_controls(&node, out);
    }
    node_close(&node);
    return is_camera;
}

static int compare_numbered(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

bool capabilities_list_cameras(const char *path, FILE *out, struct error *err)
{
    if (path)
        return print_camera(path, out, err);

    glob_t nodes = {0};
    if (glob("/dev/video[0-9]*", 0, NULL, &nodes) == 0)
        qsort(nodes.gl_pathv, nodes.gl_pathc, sizeof *nodes.gl_pathv, compare_numbered);
    else
        fputs("There is no /dev/video*: no camera is plugged in, or its driver is not loaded.\n",
              out);
    for (size_t i = 0; i < nodes.gl_pathc; i++) {
        fputs(i > 0 ? "\n" : "", out);
        if (!print_camera(nodes.gl_pathv[i], out, err))
            fprintf(out, "%s\n", err->text);
    }
    globfree(&nodes);
    return true;
}
