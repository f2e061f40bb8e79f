/* What a kind of output must do. Each is a file here and a row in output.c.
 *
 * Threads: every call is the event loop's, and none may block. */
#pragma once

#include <event2/event.h>

#include "net/inherited.h"
#include "output/backlog.h"
#include "output/delay.h"
#include "output/hub.h"
#include "output/view.h"

enum { OUTPUT_MAX_BACKLOG_KIB = 256 * 1024 }; /* For all the outputs together. */

/* What the outputs of a daemon share. */
struct output_context {
    struct event_base *base;
    const char *daemon_name;
    bool *is_stuck;
    struct inherited inherited; /* While the outputs are opened. */
    struct backlog_totals totals;
    bool is_lossless; /* A frame that a file does not get fails the run. */
    bool holds_back;  /* So a file that is behind holds up the pipeline. */
    bool is_sole_output;
    /* Called when a backlog has shrunk or an output has failed. It must not call back in. */
    void (*on_change)(void *argument);
    void (*on_release)(void *argument, struct release frame);
    void *argument;
    bool has_failed; /* Set by output_fail: the run cannot go on. */
    struct error error;
};

struct output {
    const struct output_type *type;
    const struct output_settings *settings;
    struct output_context *context;
    struct view view;
    struct encoder encoder;
    struct packet *hello; /* The current one; NULL before the first. */
    struct delay_line delay;
    bool is_ending; /* `finish` is owed, once the delay line is empty. */
};

struct output_type {
    const char *name;
    const char *needed_key, *example;
    size_t size; /* Of the type's struct, which starts with a struct output and then zeros. */

    /* Optional. Refuses the files that its settings name. Opens no socket. */
    bool (*inspect)(const struct output_settings *settings, struct error *err);
    /* Optional. Refuses a layout that this output cannot carry. Opens nothing. */
    bool (*check)(const struct output_settings *settings, const struct hello *hello,
                  struct error *err);
    /* `close` follows, whatever the result. */
    bool (*open)(struct output *output, struct error *err);
    /* Optional. While there is none, nothing is encoded. */
    size_t (*client_count)(const struct output *output);
    /* Optional. Sees each message at once, whatever the output's view and delay. */
    void (*observe)(struct output *output, const struct message *message);
    void (*queue)(struct output *output, struct packet *packet);
    /* Optional. Nothing more will be queued, and a `flush` follows. */
    void (*finish)(struct output *output);
    /* Sends what can be sent now, and arranges for the rest. */
    void (*flush)(struct output *output);
    /* Optional, for one that makes a connection itself. */
    bool (*is_connected)(const struct output *output);
    /* Whether every reader has been given everything. */
    bool (*is_drained)(const struct output *output);
    /* Optional. Whether it holds up the pipeline, under `holds_back`. */
    bool (*is_full)(const struct output *output);
    /* The largest backlog among its readers, in bytes. Optional: cutting that reader off. */
    size_t (*worst_backlog)(const struct output *output);
    void (*drop_worst)(struct output *output);
    /* Optional. Once a second, and on SIGHUP. */
    void (*tick)(struct output *output);
    void (*reopen)(struct output *output);
    /* False, with the reason, if data was lost that should have been kept. */
    bool (*close)(struct output *output, struct error *err);
};

extern const struct output_type output_tcp, output_udp, output_file, output_mqtt;

/* The table, to its end at NULL. */
const struct output_type *output_type_at(size_t index);

/* For the hub and the delay line: `queue` and `flush`, with what goes with them. */
void output_deliver(struct output *output, struct packet *packet);
void output_flush(struct output *output);

/* For the types. */
struct backlog output_new_backlog(struct output *output);
void output_notify(const struct output *output);
void output_fail(const struct output *output, const struct error *err);
