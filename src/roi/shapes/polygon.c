/* Polygons by the even-odd rule, in integers: a pixel exactly on an edge belongs. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "config/words.h"
#include "roi/shape.h"

enum { FEWEST_CORNERS = 3, MOST_CORNERS = 4096, MOST_MOVES_PER_EDGE = 8 };

struct corner {
    int32_t x, y;
};

/* `top` is not below `bottom`. In the current row the edge is at x + rest / divisor pixels. */
struct edge {
    struct corner top, bottom;
    int32_t x, x_step;
    int64_t rest, rest_step, divisor;
};

/* The first `active` edges reach the current row, and stand from left to right. Those from `next`
 * on begin below it, and stand from the top down. */
struct outline {
    struct edge *edges;
    size_t count, active, next;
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

static void start_edge(struct edge *edge, int64_t y)
{
    struct corner top = edge->top, bottom = edge->bottom;
    int64_t width = (int64_t)bottom.x - top.x, height = (int64_t)bottom.y - top.y;
    if (height == 0) {
        edge->x = pixel_from(MIN(top.x, bottom.x));
        return;
    }
    int64_t scaled = top.x * height + (y - top.y) * width; /* Below 2^63. */
    edge->divisor = height * SHAPE_UNITS;
    edge->x = (int32_t)floor_divide(scaled, edge->divisor);
    edge->rest = scaled - edge->x * edge->divisor;
    edge->x_step = (int32_t)floor_divide(width, height);
    edge->rest_step = (width - edge->x_step * height) * SHAPE_UNITS;
}

static void step_edge(struct edge *edge)
{
    edge->rest += edge->rest_step;
    bool carries = edge->rest >= edge->divisor;
    edge->rest -= carries * edge->divisor;
    edge->x += edge->x_step + carries;
}

static int compare_tops(const void *left, const void *right)
{
    return ((const struct edge *)left)->top.y - ((const struct edge *)right)->top.y;
}

static int compare_places(const void *left, const void *right)
{
    return ((const struct edge *)left)->x - ((const struct edge *)right)->x;
}

/* By insertion, since the order seldom changes much from one row to the next. Where it does, qsort
 * takes over. */
static void sort_edges(struct edge *edges, size_t count)
{
    for (size_t i = 1, moves = 0; i < count; i++) {
        if (edges[i - 1].x <= edges[i].x)
            continue;
        if (moves > MOST_MOVES_PER_EDGE * count) {
            qsort(edges, count, sizeof *edges, compare_places);
            return;
        }
        struct edge edge = edges[i];
        size_t place = i;
        for (; place > 0 && edges[place - 1].x > edge.x; place--, moves++)
            edges[place] = edges[place - 1];
        edges[place] = edge;
    }
}

/* To the row at `y`, which is the first or the next. */
static void move_down(struct outline *outline, int64_t y)
{
    struct edge *edges = outline->edges;
    size_t kept = 0;
    for (size_t i = 0; i < outline->active; i++) {
        if (edges[i].bottom.y < y)
            continue;
        if (kept < i)
            edges[kept] = edges[i];
        step_edge(&edges[kept++]);
    }
    for (; outline->next < outline->count && edges[outline->next].top.y <= y; outline->next++) {
        if (edges[outline->next].bottom.y < y)
            continue;
        edges[kept] = edges[outline->next];
        start_edge(&edges[kept++], y);
    }
    outline->active = kept;
    sort_edges(edges, kept);
}

/* Inside and outside swap behind an edge, except at its lower end. So the two edges of a corner
 * count once where the outline passes through it. */
static bool trace_row(struct outline *outline, int32_t row, struct span_list *list,
                      struct error *err)
{
    int64_t y = (int64_t)row * SHAPE_UNITS;
    move_down(outline, y);
    bool is_inside = false;
    for (size_t i = 0; i < outline->active; i++) {
        const struct edge *edge = &outline->edges[i];
        if (is_inside && !span_list_add(list, row, edge[-1].x + 1, edge->x + 1, err))
            return false;
        is_inside ^= y < edge->bottom.y;

        /* The pixels that lie exactly on it. */
        int32_t end = edge->top.y == edge->bottom.y ? pixel_after(MAX(edge->top.x, edge->bottom.x))
                                                    : edge->x + (edge->rest == 0);
        if (end > edge->x && !span_list_add(list, row, edge->x, end, err))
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

    struct outline outline = {memory_new(count, sizeof(struct edge), "a polygon", err), count};
    if (!outline.edges)
        return false;
    int32_t top = INT32_MAX, bottom = INT32_MIN;
    for (size_t i = 0; i < count; i++) {
        struct corner a = corners[i], b = corners[i + 1 < count ? i + 1 : 0];
        outline.edges[i] = a.y < b.y ? (struct edge){a, b} : (struct edge){b, a};
        top = MIN(top, a.y);
        bottom = MAX(bottom, a.y);
    }
    qsort(outline.edges, count, sizeof *outline.edges, compare_tops);

    struct row_range rows = shape_rows(list, top, bottom);
    bool is_traced = true;
    for (int32_t y = rows.first; is_traced && y < rows.end; y++)
        is_traced = trace_row(&outline, y, list, err);
    free(outline.edges);
    return is_traced;
}

bool polygon_parse(const struct config_key *key, const char *text, void *field, struct error *err)
{
    static const struct shape_type type = {.key = "polygon", .trace = trace};
    struct corner corners[MOST_CORNERS];
    size_t count;
    *(struct shape *)field = (struct shape){&type, .text = text};
    return read_corners(key, text, corners, &count, err);
}
