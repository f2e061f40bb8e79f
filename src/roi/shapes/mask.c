/* Shapes from a picture: a mask, which is one ROI, and labels, which are one for each value. */
#include <stdlib.h>

#include "base/memory.h"
#include "imageio/picture.h"
#include "roi/shape.h"

enum { LABEL_COUNT = UINT16_MAX + 1 };

static enum image_use use_of(const struct shape *shape)
{
    return shape->type->trace_each ? IMAGE_AS_LABELS : IMAGE_AS_MASK;
}

static bool load(const struct shape *shape, const struct plane *frame, struct picture *picture,
                 struct error *err)
{
    return picture_load(use_of(shape), shape->text, frame, (struct sample_range){0}, picture, err);
}

static bool check(const struct shape *shape, struct error *err)
{
    return picture_check(use_of(shape), shape->text, err);
}

static bool refuse_black(const struct shape *shape, struct error *err)
{
    return error_set_config(err, "%s is black all over; pixels that belong must not be 0",
                            shape->text);
}

/* The run of equal values that starts at (x, y). */
static struct span run_at(const struct picture *picture, uint32_t x, uint32_t y, uint16_t *value)
{
    const uint16_t *row = picture->values + (size_t)y * picture->width;
    uint32_t end = x + 1;
    while (end < picture->width && row[end] == row[x])
        end++;
    *value = row[x];
    return (struct span){(uint16_t)x, (uint16_t)y, (uint16_t)(end - x)};
}

static bool add_run(struct span_list *list, struct span run, struct error *err)
{
    return span_list_add(list, run.y, run.x, run.x + run.length, err);
}

static bool trace_mask(const struct shape *shape, struct span_list *list, struct error *err)
{
    struct picture picture;
    bool is_traced = load(shape, list->plane, &picture, err);
    for (uint32_t y = 0; is_traced && y < picture.height; y++) {
        for (uint32_t x = 0; is_traced && x < picture.width;) {
            uint16_t value;
            struct span run = run_at(&picture, x, y, &value);
            is_traced = value == 0 || add_run(list, run, err);
            x += run.length;
        }
    }
    picture_free(&picture);
    return is_traced && (list->count > 0 || refuse_black(shape, err));
}

/* One sweep of a counting sort. Advances each label's place by its runs, and with `sorted` also
 * puts them there. */
static void sweep(const struct picture *picture, size_t *places, struct span *sorted)
{
    for (uint32_t y = 0; y < picture->height; y++) {
        for (uint32_t x = 0; x < picture->width;) {
            uint16_t label;
            struct span run = run_at(picture, x, y, &label);
            if (label > 0 && sorted)
                sorted[places[label]] = run;
            places[label] += label > 0;
            x += run.length;
        }
    }
}

/* Returns all runs in the order of their labels. Those of label N end at `ends[N]`. */
static struct span *sort_runs(const struct picture *picture, size_t *ends, struct error *err)
{
    sweep(picture, ends, NULL);
    size_t total = 0;
    for (size_t label = 1; label < LABEL_COUNT; label++) {
        size_t count = ends[label];
        ends[label] = total;
        total += count;
    }
    struct span *sorted = memory_new(total, sizeof *sorted, "the labels' rows", err);
    if (sorted)
        sweep(picture, ends, sorted);
    return sorted;
}

static bool trace_labels(const struct shape *shape, struct span_list *list, struct shape_sink *sink,
                         struct error *err)
{
    struct picture picture;
    size_t *ends = NULL;
    struct span *runs = NULL;
    bool is_traced = load(shape, list->plane, &picture, err) &&
                     (ends = memory_new(LABEL_COUNT, sizeof *ends, "the labels", err)) &&
                     (runs = sort_runs(&picture, ends, err)) &&
                     (ends[LABEL_COUNT - 1] > 0 || refuse_black(shape, err));
    picture_free(&picture);

    for (uint32_t label = 1; is_traced && label < LABEL_COUNT; label++) {
        for (size_t i = ends[label - 1]; is_traced && i < ends[label]; i++)
            is_traced = add_run(list, runs[i], err);
        is_traced = is_traced && (list->count == 0 || sink->take(sink, list, label, err));
    }
    free(runs);
    free(ends);
    return is_traced;
}

bool mask_parse(const struct config_key *key, const char *text, void *field, struct error *err)
{
    static const struct shape_type type = {"mask", .trace = trace_mask, .check = check};
    struct shape *shape = field;
    *shape = (struct shape){.type = &type};
    return config_parse_text(key, text, (void *)&shape->text, err);
}

bool labels_parse(const struct config_key *key, const char *text, void *field, struct error *err)
{
    static const struct shape_type type = {"labels", .trace_each = trace_labels, .check = check};
    struct shape *shape = field;
    *shape = (struct shape){.type = &type};
    return config_parse_text(key, text, (void *)&shape->text, err);
}
