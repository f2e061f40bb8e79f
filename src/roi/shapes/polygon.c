/* Polygons by the even-odd rule, in integers: a pixel exactly on an edge belongs. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "config/words.h"
#include "roi/shape.h"

enum { FEWEST_CORNERS = 3, MOST_CORNERS = 4096 };

struct corner {
    int32_t x, y;
};

/* `top` is not below `bottom`. */
struct edge {
    struct corner top, bottom;
};

struct run {
    int32_t begin, end;
};

/* What the edges do in one row. */
struct crossings {
    int32_t flips[MOST_CORNERS]; /* From each of these pixels on, inside and outside swap. */
    struct run runs[MOST_CORNERS + MOST_CORNERS / 2];
    size_t flip_count, run_count;
};

/* "0,5 1, 9,5 1, 9 8" reads as four corners, and means three: with each comma between two digits
 * taken for a decimal one, the other commas part it into pairs. "0,5 1,9 5,1" is three as it is. */
static bool has_decimal_commas(const char *text)
{
    size_t inner_commas = 0, numbers = 0;
    while (list_next(&text).length > 0) {
        if (text[0] == ',' && isdigit((unsigned char)text[1])) {
            inner_commas++;
            continue;
        }
        char next = text[strspn(text, " \t")];
        if ((next == ',' || next == '\0') != (++numbers % 2 == 0))
            return false;
    }
    return inner_commas > 0 && numbers / 2 >= FEWEST_CORNERS;
}

static bool read_corners(const struct config_key *key, const char *text, struct corner *corners,
                         size_t *count, struct error *err)
{
    size_t numbers = 0;
    for (const char *rest = text; list_next(&rest).length > 0;)
        numbers++;
    *count = numbers / 2;
    if (has_decimal_commas(text))
        return error_set_config(
            err, "seems to have decimal commas, which would read as further corners; "
                 "write a decimal point, as in 0.5 1, 9.5 1, 9 8");
    if (numbers % 2 != 0)
        return error_set_config(err, "has %zu numbers, so a corner lacks one; write x y, x y, ...",
                                numbers);
    if (*count < FEWEST_CORNERS || *count > MOST_CORNERS)
        return error_set_config(err, "needs %d to %d corners (x y, x y, ...), not %zu",
                                FEWEST_CORNERS, MOST_CORNERS, *count);
    return config_parse_scaled(key, text, "x y, x y, ...", SHAPE_UNITS, (int32_t *)corners, numbers,
                               err);
}

/* Of an edge that reaches the row. It flips at its upper end and not at its lower one, so that the
 * two edges of a corner count once where the outline passes through it. */
static void cross(struct corner top, struct corner bottom, int64_t y, struct crossings *row)
{
    if (top.y == bottom.y) {
        row->runs[row->run_count++] =
            (struct run){pixel_from(MIN(top.x, bottom.x)), pixel_after(MAX(top.x, bottom.x))};
        return;
    }

    int64_t height = (int64_t)bottom.y - top.y;
    int64_t scaled = top.x * height + (y - top.y) * ((int64_t)bottom.x - top.x); /* Below 2^63. */
    int32_t x = (int32_t)floor_divide(scaled, height * SHAPE_UNITS);
    if (scaled == x * height * SHAPE_UNITS)
        row->runs[row->run_count++] = (struct run){x, x + 1};
    if (y < bottom.y)
        row->flips[row->flip_count++] = x + 1;
}

/* Of flips and of runs, which start with their first pixel too. */
static int compare_starts(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

static int compare_tops(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return a->top.y - b->top.y;
}

/* The edges from the top down. Those before `first` have ended, and those from `end` not begun. */
struct outline {
    struct edge edges[MOST_CORNERS];
    size_t count, first, end;
};

static void move_down(struct outline *outline, int64_t y)
{
    while (outline->end < outline->count && outline->edges[outline->end].top.y <= y)
        outline->end++;
    for (size_t i = outline->first; i < outline->end; i++) {
        if (outline->edges[i].bottom.y < y)
            outline->edges[i] = outline->edges[outline->first++];
    }
}

static bool trace_row(struct outline *outline, int32_t y, struct span_list *list, struct error *err)
{
    struct crossings row;
    row.flip_count = row.run_count = 0;
    move_down(outline, (int64_t)y * SHAPE_UNITS);
    for (size_t i = outline->first; i < outline->end; i++)
        cross(outline->edges[i].top, outline->edges[i].bottom, (int64_t)y * SHAPE_UNITS, &row);

    qsort(row.flips, row.flip_count, sizeof *row.flips, compare_starts);
    for (size_t i = 0; i + 1 < row.flip_count; i += 2)
        row.runs[row.run_count++] = (struct run){row.flips[i], row.flips[i + 1]};
    qsort(row.runs, row.run_count, sizeof *row.runs, compare_starts);
    for (size_t i = 0; i < row.run_count; i++) {
        if (!span_list_add(list, y, row.runs[i].begin, row.runs[i].end, err))
            return false;
    }
    return true;
}

static bool trace(const struct shape *polygon, struct span_list *list, struct error *err)
{
    static const struct config_key any = {.min = -SHAPE_MAX_COORDINATE,
                                          .max = SHAPE_MAX_COORDINATE};
    struct corner corners[MOST_CORNERS];
    size_t count;
    if (!read_corners(&any, polygon->text, corners, &count, err))
        return false;

    struct outline outline;
    outline.count = count;
    outline.first = outline.end = 0;
    int32_t top = INT32_MAX, bottom = INT32_MIN;
    for (size_t i = 0; i < count; i++) {
        struct corner a = corners[i], b = corners[i + 1 < count ? i + 1 : 0];
        outline.edges[i] = a.y < b.y ? (struct edge){a, b} : (struct edge){b, a};
        top = MIN(top, a.y);
        bottom = MAX(bottom, a.y);
    }
    qsort(outline.edges, count, sizeof *outline.edges, compare_tops);

    struct row_range rows = shape_rows(list, top, bottom);
    for (int32_t y = rows.first; y < rows.end; y++) {
        if (!trace_row(&outline, y, list, err))
            return false;
    }
    return true;
}

bool polygon_parse(const struct config_key *key, const char *text, void *field, struct error *err)
{
    static const struct shape_type type = {.key = "polygon", .trace = trace};
    struct corner corners[MOST_CORNERS];
    size_t count;
    *(struct shape *)field = (struct shape){&type, .text = text};
    return read_corners(key, text, corners, &count, err);
}
