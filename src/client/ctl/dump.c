/* roicastctl dump. */
#include <string.h>

#include "base/clock.h"
#include "client/ctl/reader.h"
#include "client/ctl/rows.h"
#include "client/ctl/text.h"

#define FLUSH_BYTES (64 * KIB)
#define HELLO_TIMEOUT_NS (3 * NS_PER_S)
#define IS_ARRAY "%s.%s is an array, and a CSV cell holds one number; "

enum { MOST_WARNINGS = 10 };

struct dump {
    struct reader reader;
    struct buffer out;
    struct buffer header; /* The last CSV header, */
    int64_t run, layout;  /* and what it was for. */
    uint64_t frame_count, damaged_count;
    int64_t hello_due_ns;
    bool is_away, is_done;
};

/* An array that a reload or a restart brings is no reason to end a recording. */
static bool check_arrays(const struct selection *selection, bool is_first, struct error *err)
{
    for (size_t i = 0; i < selection->cell_count; i++) {
        const struct cell *cell = &selection->cells[i];
        if (!cell->is_array)
            continue;
        if (is_first)
            return error_set_usage(err,
                                   IS_ARRAY "choose other fields with --fields, or leave out --csv",
                                   cell->roi, cell->name);
        text_warn(IS_ARRAY "arrays are left out", cell->roi, cell->name);
        break;
    }
    return true;
}

/* Recordings of one run and layout may be put together, and differ in their fields. */
static bool add_csv_header(struct dump *dump, bool is_first, struct error *err)
{
    struct reader *reader = &dump->reader;
    int64_t run = roicast_integer(reader->client, "run");
    int64_t layout = roicast_integer(reader->client, "layout");
    struct buffer header = {0};
    rows_append_csv_header(&header, &reader->selection);
    bool is_same = run == dump->run && layout == dump->layout &&
                   strcmp(buffer_text(&header), buffer_text(&dump->header)) == 0;
    buffer_free(&dump->header);
    dump->header = header;
    dump->run = run;
    dump->layout = layout;
    if (header.has_failed)
        return error_set(err, "there is no memory left");
    if (is_same)
        return true;
    if (!check_arrays(&reader->selection, is_first, err))
        return false;
    buffer_append(&dump->out, header.data, header.size);
    return true;
}

static bool take_hello(struct dump *dump, struct error *err)
{
    struct reader *reader = &dump->reader;
    bool is_first = !reader->has_rois;
    dump->is_away = false;
    if (!reader_take_hello(reader, err))
        return false;
    if (reader->options->wants_csv)
        return !roicast_roi_name(reader->client, 0) || add_csv_header(dump, is_first, err);
    rows_append_json_hello(&dump->out, &reader->selection, reader->client);
    return true;
}

/* A recording may hold several runs. */
static bool take_end(struct dump *dump, struct error *err)
{
    const char *reason = roicast_text(dump->reader.client, "error");
    dump->is_done = !dump->reader.is_file && !dump->reader.options->follows;
    if (dump->is_done)
        return reader_check_end(&dump->reader, ROICAST_END, err);
    if (reason)
        text_warn("the daemon has failed: %s", reason);
    return true;
}

static bool take_disconnection(struct dump *dump, struct error *err)
{
    const char *reason = roicast_error(dump->reader.client);
    if (!dump->reader.options->follows)
        return reader_check_end(&dump->reader, ROICAST_DISCONNECTED, err);
    if (!dump->is_away)
        text_warn("%s; trying again", reason);
    dump->is_away = true;
    return true;
}

static bool take(struct dump *dump, int kind, struct error *err)
{
    struct reader *reader = &dump->reader;
    bool wants_csv = reader->options->wants_csv;
    if (kind == ROICAST_HELLO)
        return take_hello(dump, err);

    if (kind == ROICAST_FRAME) {
        (wants_csv ? rows_append_csv_frame : rows_append_json_frame)(&dump->out, &reader->selection,
                                                                     reader->client);
        dump->is_done = ++dump->frame_count == reader->options->count;
    } else if (kind == ROICAST_GAP && wants_csv) {
        rows_append_csv_gap(&dump->out, &reader->selection, reader->client);
    } else if (!wants_csv && roicast_json(reader->client)) {
        text_append_json(&dump->out, roicast_json(reader->client));
    } else if (kind == ROICAST_DAMAGED && dump->damaged_count++ < MOST_WARNINGS) {
        text_warn("%s: %s", reader->options->address, roicast_error(reader->client));
    }
    dump->is_done = dump->is_done || kind == ROICAST_FINISHED;
    return kind == ROICAST_END            ? take_end(dump, err)
           : kind == ROICAST_DISCONNECTED ? take_disconnection(dump, err)
                                          : true;
}

/* Such as at the HTTP port, which takes a connection and then waits for a request. */
static void explain_silence(struct dump *dump)
{
    const struct reader *reader = &dump->reader;
    if (reader->has_hello || reader->is_file || dump->is_away ||
        clock_now_ns() < dump->hello_due_ns)
        return;
    text_warn("no hello has come from %s yet; is this the address of an [output] section?",
              reader->options->address);
    dump->hello_due_ns = NO_DEADLINE;
}

static bool run(struct dump *dump, struct error *err)
{
    struct reader *reader = &dump->reader;
    while (!dump->is_done && !reader_is_over(reader)) {
        /* Lines are gathered while messages are at hand, and never wait for one. */
        int kind = roicast_next(reader->client,
                                dump->out.size > 0 ? 0 : reader_timeout_ms(reader, NO_DEADLINE));
        if (!take(dump, kind, err))
            return false;
        explain_silence(dump);
        if ((kind == ROICAST_NOTHING || dump->out.size >= FLUSH_BYTES || dump->out.has_failed) &&
            !text_flush(&dump->out, err))
            return false;
    }
    /* JSON has hello and status to say so. */
    if (reader->options->wants_csv && reader->has_hello && dump->frame_count == 0)
        text_warn("no frame has come%s", reader->has_rois ? "" : ": the daemon has seen no camera");
    return reader_check_received(reader, err) &&
           (dump->damaged_count == 0 ||
            error_set(err, "damaged input was passed over in %llu place%s",
                      (unsigned long long)dump->damaged_count, dump->damaged_count > 1 ? "s" : ""));
}

bool command_dump(const struct options *options, struct error *err)
{
    struct dump dump = {.run = -1, .hello_due_ns = clock_now_ns() + HELLO_TIMEOUT_NS};
    struct error later;
    bool is_clean = reader_open(&dump.reader, options, err) && run(&dump, err);
    is_clean = text_flush(&dump.out, is_clean ? err : &later) && is_clean;
    reader_close(&dump.reader);
    buffer_free(&dump.out);
    buffer_free(&dump.header);
    return is_clean;
}
