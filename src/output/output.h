/* The interface of a type of output. Each type is a file or a folder here, with its own keys, and
 * a row in output.c.
 *
 * Threads: the calls that take an output are made on the event loop, and must not block. Those
 *          that take only settings may be made on any thread. */
#pragma once

#include <event2/event.h>
#include <limits.h>

#include "base/async_worker.h"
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
    bool holds_back;  /* A file that is behind makes the pipeline wait. */
    bool is_sole_output;
    /* Called when a backlog has shrunk or an output has failed. It must not call back in. */
    void (*on_change)(void *argument);
    void (*on_release)(void *argument, struct release frame);
    void (*print_config)(const void *argument, FILE *out);
    void *argument;
    struct frame_tap **taps;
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
    bool is_ending; /* `finish` is to be called once the delay line is empty. */
};

/* Something that no two outputs may use at once. */
struct output_claim {
    char resource[2 * PATH_MAX]; /* Equal text means the same thing, whatever the output's type. */
    const char *key;             /* The key that the error is reported at. */
    const char *conflict;        /* The error, after "output NAME" of the earlier output. */
};

struct output_type {
    const char *name;
    const char *summary;              /* For the help of the `type` key, after the name. */
    const struct config_table *keys;  /* They fill the struct at `settings->own`. */
    const char *needed_key, *example; /* The key that must be given, and a line that gives it. */
    uint32_t messages_off_by_default; /* Bit N stands for enum message_type N. */
    bool wants_shorter_hello; /* Its limit is not known, so it gets a hello in both forms. */
    bool takes_csv;
    /* It is in the module of the same name, whose `module_output` takes its place once the keys are
     * read. */
    bool is_module;
    bool stores_results; /* hub_files_are_drained waits for it. */
    size_t size; /* Of the type's struct, which starts with a struct output and is zeroed. */

    /* Optional. Refuses keys that do not go together, and sets `path` if it writes a file. */
    bool (*configure)(struct output_settings *settings, struct error *err);
    /* Optional. Fills in what no other output may use. */
    void (*claim)(const struct output_settings *settings, struct output_claim *claim);
    /* Optional. Reads the files that its settings name, and refuses bad ones. Opens no socket. */
    bool (*inspect)(const struct output_settings *settings, struct error *err);
    /* Optional. A longer hello is sent in its short form. */
    size_t (*max_message_bytes)(const struct output_settings *settings);
    /* Optional. Refuses a layout that this output cannot carry. Opens nothing. */
    bool (*check)(const struct output_settings *settings, const struct hello *hello,
                  struct error *err);

    /* `close` is called later, whatever the result. */
    bool (*open)(struct output *output, struct error *err);
    /* Optional. While it is 0, no message but hello is encoded. */
    size_t (*client_count)(const struct output *output);
    /* Optional. Gets each message at once and not encoded, whatever the output's view and delay. */
    void (*observe)(struct output *output, const struct message *message);
    void (*queue)(struct output *output, struct packet *packet);
    /* In place of `queue`: gets the messages of the output's view, not encoded and not delayed. */
    void (*take)(struct output *output, const struct message *message);
    /* Optional. Nothing more will be queued, and a `flush` follows. */
    void (*finish)(struct output *output);
    /* Sends what can be sent now, and schedules the rest. */
    void (*flush)(struct output *output);
    /* Optional, for a type that connects to a server. */
    bool (*is_connected)(const struct output *output);
    /* Whether every reader has been given everything. */
    bool (*is_drained)(const struct output *output);
    /* Optional. Whether the pipeline must wait for it, if `holds_back` is set. */
    bool (*is_full)(const struct output *output);
    /* The largest backlog among its readers, in bytes. */
    size_t (*worst_backlog)(const struct output *output);
    /* Optional. Disconnects the reader with that backlog. */
    void (*drop_worst)(struct output *output, const char *reason);
    /* Optional. Called once a second. */
    void (*tick)(struct output *output);
    /* Optional. Called on SIGHUP. */
    void (*reopen)(struct output *output);
    /* Optional, both or none: for hub_record and hub_recording. */
    void (*record)(struct output *output, bool is_on, int64_t duration_ns);
    void (*describe)(const struct output *output, struct recording *recording);
    /* False, with the reason, if data was lost that should have been kept. */
    bool (*close)(struct output *output, struct error *err);
};

/* The table of types. NULL past its end. */
const struct output_type *output_type_at(size_t index);

/* The type of the output that has no section. Its defaults must mean standard output. */
extern const struct output_type *const output_implied_type;

/* For the hub and the delay line. These call `queue` and `flush`; they also keep the current hello,
 * and call `finish` when that is due. */
void output_deliver(struct output *output, struct packet *packet);
void output_flush(struct output *output);

/* The rest is for the types. */

/* The row of the `address` key, for settings that have a struct address of that name. */
#define OUTPUT_ADDRESS_KEY(settings)                                                               \
    {                                                                                              \
        .name = "address", KEY_ADDRESS(settings, address), .help = "HOST:PORT or [IPV6]:PORT."     \
    }

/* An empty backlog with the output's limit. */
struct backlog output_new_backlog(struct output *output);

/* Calls `on_done` with the output whenever the worker signals. Release it with event_free. */
MUST_USE struct event *output_watch_worker(struct output *output, const struct async_worker *worker,
                                           event_callback_fn on_done, struct error *err);

/* Calls the context's `on_change`. */
void output_notify(const struct output *output);

/* Ends the run with this error, unless an output has failed already. */
void output_fail(const struct output *output, const struct error *err);
