/* roicastctl watch. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "client/ctl/report.h"
#include "client/ctl/rows.h"
#include "client/ctl/summary.h"
#include "client/ctl/table.h"
#include "client/ctl/terminal.h"
#include "client/ctl/text.h"
#include "client/ctl/waterfall.h"

#define SCREEN_INTERVAL_NS (100 * NS_PER_MS)

enum { PLAIN_COLUMNS = 100, FEWEST_TABLE_LINES = 6 };

struct watch {
    struct reader reader;
    struct summary summary;
    struct terminal terminal;
    struct waterfall waterfall;
    bool has_screen, is_done;
    size_t first_line, page_lines; /* Of the table. */
    struct buffer lines, foot;
};

static size_t count_lines(const struct buffer *text)
{
    size_t count = 0;
    for (size_t i = 0; i < text->size; i++)
        count += text->data[i] == '\n';
    return count;
}

static void append_head(struct buffer *out, const struct watch *watch)
{
    const struct summary *summary = &watch->summary;
    if (summary->hello) {
        char counts[128];
        report_source(out, summary->hello, summary_state(summary));
        snprintf(counts, sizeof counts, "%.1f frames/s, seq %" PRId64 ", %" PRIu64 " received",
                 summary_rate_hz(summary), summary->seq, summary->frame_count);
        report_losses(out, counts, summary->losses);
    } else {
        text_append_line(out, "Waiting for %s", watch->reader.options->address);
    }
    if (summary->warning[0])
        text_append_line(out, "%s", summary->warning);
    report_rules(out, summary->rules);
}

/* `detail` is 2 for all stages and events, 1 for the total and the last event, 0 for nothing. */
static void append_foot(struct buffer *out, const struct summary *summary, int detail)
{
    json_t *stages = json_object_get(summary->status, "latency_us");
    if (detail == 0)
        return;
    if (json_object_size(stages) > 0 || summary->events[0][0])
        buffer_append(out, "\n", 1);
    if (detail == 1)
        report_total_latency(out, stages);
    else
        report_latency(out, stages);
    if (detail > 1 && summary->events[0][0] && json_object_size(stages) > 0)
        buffer_append(out, "\n", 1);
    for (size_t i = 0; i < (detail == 1 ? 1 : SUMMARY_EVENTS) && summary->events[i][0]; i++)
        text_append_line(out, "%s", summary->events[i]);
}

/* Builds the most detailed foot that leaves enough of `room` for the table. Returns the rest. */
static size_t fit_foot(struct watch *watch, size_t room, size_t table_lines)
{
    for (int detail = 2;; detail--) {
        buffer_clear(&watch->foot);
        append_foot(&watch->foot, &watch->summary, detail);
        size_t foot_lines = count_lines(&watch->foot);
        size_t needed = MIN(table_lines, detail == 2 ? 2 * foot_lines : FEWEST_TABLE_LINES);
        if (detail == 0 || foot_lines + needed <= room)
            return room - foot_lines;
    }
}

static bool draw_screen(struct watch *watch, struct error *err)
{
    const struct selection *selection = &watch->reader.selection;
    struct terminal *terminal = &watch->terminal;
    struct buffer *lines = &watch->lines;
    terminal_refresh(terminal);
    for (size_t i = 0; i < watch->reader.options->title_count; i++)
        terminal_add_title(terminal, watch->reader.options->titles[i]);
    append_head(lines, watch);
    buffer_append(lines, "\n", 1);

    size_t head_lines = count_lines(lines);
    size_t total = table_append(lines, selection, terminal->columns, 0, 0);
    size_t body_lines = terminal->rows - MIN(head_lines, terminal->rows);
    /* The waterfall gets a fifth of the screen, and whatever the table does not need. */
    size_t reserved = watch->waterfall.source ? MIN(body_lines / 5, WATERFALL_MOST_LINES) : 0;
    size_t room = fit_foot(watch, body_lines - reserved, total);
    size_t shown = watch->page_lines = total <= room ? total : room - (room > 2);
    watch->first_line = MIN(watch->first_line, total - shown);
    table_append(lines, selection, terminal->columns, watch->first_line, shown);
    if (shown < total)
        text_append_line(lines, "-- lines %zu to %zu of %zu; arrows and PgDn scroll, q quits --",
                         watch->first_line + 1, watch->first_line + shown, total);
    buffer_printf(lines, "%s", buffer_text(&watch->foot));

    struct buffer coloured = {0};
    waterfall_add_row(&watch->waterfall);
    waterfall_append(&watch->waterfall, terminal->columns,
                     terminal->rows - MIN(count_lines(lines), terminal->rows), lines, &coloured);

    bool is_drawn = terminal_draw(terminal, lines->has_failed ? NULL : lines->data,
                                  coloured.has_failed ? NULL : coloured.data, err);
    buffer_free(&coloured);
    buffer_clear(lines);
    return is_drawn;
}

static bool print_plain(struct watch *watch, struct error *err)
{
    for (size_t i = 0; i < watch->reader.options->title_count; i++)
        text_append_line(&watch->lines, "%s", watch->reader.options->titles[i]);
    append_head(&watch->lines, watch);
    buffer_append(&watch->lines, "\n", watch->reader.selection.row_count > 0);
    table_append(&watch->lines, &watch->reader.selection, PLAIN_COLUMNS, 0, SIZE_MAX);
    append_foot(&watch->lines, &watch->summary, 2);
    buffer_append(&watch->lines, "\n", 1);
    return text_flush(&watch->lines, err);
}

static json_t *object_or_empty(json_t *value)
{
    return json_is_object(value) ? json_incref(value) : json_object();
}

static bool print_json(struct watch *watch, struct error *err)
{
    const struct summary *summary = &watch->summary;
    json_t *object =
        json_pack("{s:s, s:f, s:I, s:o, s:o, s:o}", "state", summary_state(summary), "rate_hz",
                  summary_rate_hz(summary), "received", (json_int_t)summary->frame_count, "lost",
                  object_or_empty(summary->losses), "rules", object_or_empty(summary->rules),
                  "latency_us", object_or_empty(json_object_get(summary->status, "latency_us")));
    char *members = json_dumps(object, JSON_COMPACT | JSON_EMBED | JSON_REAL_PRECISION(6));
    json_decref(object);
    if (!members)
        return error_set(err, "there is no memory left");

    struct buffer json = {0};
    buffer_printf(&json, "{%s,\"rois\":", members);
    rows_append_json_rois(&json, &watch->reader.selection);
    buffer_printf(&json, "}");
    text_append_built_json(&watch->lines, &json);
    free(members);
    return text_flush(&watch->lines, err);
}

static bool print(struct watch *watch, struct error *err)
{
    return watch->reader.options->wants_json ? print_json(watch, err) : print_plain(watch, err);
}

static void take_keys(struct watch *watch)
{
    size_t *first = &watch->first_line;
    for (enum key key; (key = terminal_next_key(&watch->terminal)) != KEY_NONE;) {
        size_t step = key == KEY_UP || key == KEY_DOWN    ? 1
                      : key == KEY_HOME || key == KEY_END ? INT32_MAX
                                                          : watch->page_lines;
        if (key == KEY_QUIT)
            watch->is_done = true;
        else if (key == KEY_UP || key == KEY_PAGE_UP || key == KEY_HOME)
            *first -= MIN(*first, step);
        else
            *first = MIN(*first + step, INT32_MAX);
    }
}

/* Returns with `is_done` set if the user has quit. */
static bool run(struct watch *watch, struct error *err)
{
    struct reader *reader = &watch->reader;
    int64_t interval_ns = watch->has_screen ? SCREEN_INTERVAL_NS : NS_PER_S;
    int64_t due_ns = clock_now_ns() + interval_ns;
    while (!watch->is_done && !reader_is_over(reader)) {
        if (clock_now_ns() >= due_ns) {
            if (watch->has_screen)
                take_keys(watch);
            if (!(watch->has_screen ? draw_screen(watch, err) : print(watch, err)))
                return false;
            due_ns = clock_now_ns() + interval_ns;
        }
        int kind = roicast_next(reader->client, reader_timeout_ms(reader, due_ns));
        if (kind == ROICAST_FINISHED)
            break;
        if (kind == ROICAST_HELLO) {
            if (!reader_take_hello(reader, err))
                return false;
            waterfall_reset(&watch->waterfall, &reader->selection);
        }
        summary_take(&watch->summary, reader->client, kind);
        if (reader->options->stops_at_end && (kind == ROICAST_END || kind == ROICAST_DISCONNECTED))
            return reader_check_end(reader, kind, err);
    }
    return true;
}

bool command_watch(const struct options *options, struct error *err)
{
    struct watch watch = {.has_screen = !options->wants_json && terminal_is_capable()};
    bool is_clean = reader_open(&watch.reader, options, err);
    if (is_clean) {
        if (watch.has_screen)
            terminal_enter(&watch.terminal);
        is_clean = run(&watch, err);
        if (watch.has_screen)
            terminal_leave(&watch.terminal);
    }

    /* The screen is gone by now, so the last state is printed, unless the user has seen enough. */
    bool has_left = watch.has_screen && (watch.is_done || reader_is_interrupted());
    if (is_clean && !has_left)
        is_clean = reader_check_received(&watch.reader, err) && print(&watch, err);
    reader_close(&watch.reader);
    summary_free(&watch.summary);
    buffer_free(&watch.lines);
    buffer_free(&watch.foot);
    return is_clean;
}
