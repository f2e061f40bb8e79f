#include "source/v4l2/list.h"

#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "source/v4l2/control.h"
#include "source/v4l2/offers.h"
#include "source/v4l2/rate.h"
#include "source/v4l2/window.h"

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
    offers_name_format(layout.pixels.pixelformat, &text);
    buffer_printf(&text, " %ux%u", layout.pixels.width, layout.pixels.height);
    double fps = rate_get(node);
    if (fps > 0)
        buffer_printf(&text, " at %.5g fps", fps);
    struct v4l2_rect bounds;
    if (!window_get(node, V4L2_SEL_TGT_CROP_BOUNDS, &bounds))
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
    for (uint32_t i = 0; (fourcc = offers_format_at(node, i)); i++) {
        buffer_clear(&sizes);
        buffer_clear(&name);
        offers_list_sizes(node, fourcc, true, "\n      ", &sizes);
        offers_name_format(fourcc, &name);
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

/* Each as a line for [controls]. */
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

bool list_cameras(const char *path, FILE *out, struct error *err)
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
