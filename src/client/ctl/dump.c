/* roicastctl dump. */
#include "base/clock.h"
#include "client/ctl/feed.h"
#include "client/ctl/rows.h"
#include "client/ctl/text.h"

#define FLUSH_BYTES (64 * KIB)

enum { MOST_WARNINGS = 10 };

struct dump {
    struct feed feed;
    struct buffer out;
    int64_t run, layout; /* Of the last CSV header. */
    uint64_t frame_count, damaged_count;
    bool is_away, is_done;
};

static bool take_hello(struct dump *dump, struct error *err)
{
    struct feed *feed = &dump->feed;
    int64_t run = roicast_integer(feed->client, "run");
    int64_t layout = roicast_integer(feed->client, "layout");
    dump->is_away = false;
    if (!feed_take_hello(feed, err))
        return false;
    if (!feed->options->wants_csv || !roicast_roi_name(feed->client, 0) ||
        (run == dump->run && layout == dump->layout))
        return true;
    dump->run = run;
    dump->layout = layout;
    return rows_append_csv_header(&dump->out, &feed->selection, err);
}

/* A recording may hold several runs. */
static bool take_end(struct dump *dump, struct error *err)
{
    const char *reason = roicast_text(dump->feed.client, "error");
    dump->is_done = !dump->feed.is_file && !dump->feed.options->follows;
    if (reason && dump->is_done)
        return error_set(err, "the daemon has failed: %s", reason);
    if (reason)
        text_warn("the daemon has failed: %s", reason);
    return true;
}

static bool take_disconnection(struct dump *dump, struct error *err)
{
    const char *reason = roicast_error(dump->feed.client);
    if (!dump->feed.options->follows)
        return feed_check_heard(&dump->feed, err) &&
               error_set_code(err, ERROR_UNREACHABLE, "%s; --follow would connect again", reason);
    if (!dump->is_away)
        text_warn("%s; trying again", reason);
    dump->is_away = true;
    return true;
}

static bool take(struct dump *dump, int kind, struct error *err)
{
    struct feed *feed = &dump->feed;
    bool wants_csv = feed->options->wants_csv;
    if (kind == ROICAST_HELLO && !take_hello(dump, err))
        return false;

    if (kind == ROICAST_FRAME) {
        (wants_csv ? rows_append_csv_frame : rows_append_json_frame)(&dump->out, &feed->selection,
                                                                     feed->client);
        dump->is_done = ++dump->frame_count == feed->options->count;
    } else if (kind == ROICAST_GAP && wants_csv) {
        rows_append_csv_gap(&dump->out, &feed->selection, feed->client);
    } else if (!wants_csv && roicast_json(feed->client)) {
        text_append_json(&dump->out, roicast_json(feed->client));
    } else if (kind == ROICAST_DAMAGED && dump->damaged_count++ < MOST_WARNINGS) {
        text_warn("%s: %s", feed->options->address, roicast_error(feed->client));
    }
    dump->is_done = dump->is_done || kind == ROICAST_FINISHED;
    return kind == ROICAST_END            ? take_end(dump, err)
           : kind == ROICAST_DISCONNECTED ? take_disconnection(dump, err)
                                          : true;
}

static bool run(struct dump *dump, struct error *err)
{
    struct feed *feed = &dump->feed;
    while (!dump->is_done && !feed_is_over(feed)) {
        /* Lines are gathered while messages are at hand, and never wait for one. */
        int kind = roicast_next(feed->client,
                                dump->out.size > 0 ? 0 : feed_patience_ms(feed, NO_DEADLINE));
        if (!take(dump, kind, err))
            return false;
        if ((kind == ROICAST_NOTHING || dump->out.size >= FLUSH_BYTES || dump->out.has_failed) &&
            !text_flush(&dump->out, err))
            return false;
    }
    return feed_check_heard(feed, err) &&
           (dump->damaged_count == 0 ||
            error_set(err, "damaged input was passed over in %llu place%s",
                      (unsigned long long)dump->damaged_count, dump->damaged_count > 1 ? "s" : ""));
}

bool command_dump(const struct options *options, struct error *err)
{
    struct dump dump = {.run = -1};
    struct error later;
    bool is_clean = feed_open(&dump.feed, options, err) && run(&dump, err);
    is_clean = text_flush(&dump.out, is_clean ? err : &later) && is_clean;
    feed_close(&dump.feed);
    buffer_free(&dump.out);
    return is_clean;
}
