#include "client/ctl/report.h"

#include <string.h>

#include "client/ctl/text.h"

/* Room for "plugin_" and a name of 40 bytes. The table then still fits in 80 columns. */
enum { MOST_STAGE_COLUMNS = 48 };

const char *report_text(const json_t *object, const char *key, const char *fallback)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : fallback;
}

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

void report_source(struct buffer *out, const json_t *hello, const char *state)
{
    const char *name = report_text(hello, "name", "roicast");
    char rate[32] = "";
    if (number(hello, "fps") > 0)
        snprintf(rate, sizeof rate, " at %g fps", number(hello, "fps"));
    if (number(hello, "width") > 0)
        text_append_line(out, "%s: %s, %.0fx%.0f %s%s, %s back end", name, state,
                         number(hello, "width"), number(hello, "height"),
                         report_text(hello, "format", "?"), rate,
                         report_text(hello, "backend", "?"));
    else
        text_append_line(out, "%s: %s, no camera has been seen yet", name, state);
}

void report_losses(struct buffer *out, const char *before, json_t *counts)
{
    struct buffer causes = {0};
    double total = 0;
    for (void *at = json_object_iter(counts); at; at = json_object_iter_next(counts, at)) {
        double count = json_number_value(json_object_iter_value(at));
        if (count > 0)
            buffer_printf(&causes, "%s%s %.0f", total > 0 ? ", " : " (", json_object_iter_key(at),
                          count);
        total += MAX(count, 0);
    }
    text_append_line(out, "%s, %.0f lost%s%s", before, total, buffer_text(&causes),
                     total > 0 ? ")" : "");
    buffer_free(&causes);
}

static void list_rules(struct buffer *list, json_t *rules, bool wants_raised)
{
    for (void *at = json_object_iter(rules); at; at = json_object_iter_next(rules, at)) {
        const char *name = json_object_iter_key(at), *state = report_text(rules, name, "?");
        if ((strcmp(state, "raised") == 0) == wants_raised)
            buffer_printf(list, "%s%s %s", list->size > 0 ? ", " : "", name,
                          wants_raised ? "RAISED" : state);
    }
}

void report_rules(struct buffer *out, json_t *rules)
{
    struct buffer list = {0};
    list_rules(&list, rules, true);
    list_rules(&list, rules, false);
    if (list.size > 0)
        text_append_line(out, "rules: %s", list.data);
    buffer_free(&list);
}

/* Pads the name to `width` columns. */
static void append_stage_name(struct buffer *out, const char *name, size_t width)
{
    size_t used = text_append_cut(out, name, width);
    buffer_printf(out, "%*s", (int)(width - used), "");
}

void report_latency(struct buffer *out, json_t *stages)
{
    static const char heading[] = "latency in us";
    if (json_object_size(stages) == 0)
        return;
    size_t width = strlen(heading);
    for (void *at = json_object_iter(stages); at; at = json_object_iter_next(stages, at)) {
        size_t own = text_append_cut(NULL, json_object_iter_key(at), MOST_STAGE_COLUMNS);
        width = MAX(width, own);
    }

    append_stage_name(out, heading, width);
    text_append_line(out, " %7s %7s %7s %7s", "p50", "p99", "p99.9", "max");
    for (void *at = json_object_iter(stages); at; at = json_object_iter_next(stages, at)) {
        const json_t *stage = json_object_iter_value(at);
        append_stage_name(out, json_object_iter_key(at), width);
        text_append_line(out, " %7.0f %7.0f %7.0f %7.0f", number(stage, "p50"),
                         number(stage, "p99"), number(stage, "p999"), number(stage, "max"));
    }
    if (json_object_get(stages, "age")) /* Only a delay_ms brings it. */
        text_append_line(out, "age is the frame's true age; total leaves out delay_ms");
}

void report_total_latency(struct buffer *out, const json_t *stages)
{
    const json_t *age = json_object_get(stages, "age");
    const json_t *total = age ? age : json_object_get(stages, "total");
    if (total)
        text_append_line(out, "latency in us: p50 %.0f, p99 %.0f, max %.0f", number(total, "p50"),
                         number(total, "p99"), number(total, "max"));
}
