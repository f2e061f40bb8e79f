/* All the outputs of a daemon, as one.
 *
 * Threads:   the event loop's. No call blocks, but for hub_create, which may look up names.
 * Ownership: a message is encoded during the call, and no pointer into it is kept but a hello's
 *            layout, until the next hello. The settings must outlive the hub. */
#pragma once

#include "output/settings.h"
#include "wire/message.h"

struct event_base;
struct frame_tap;
struct hub;

/* A frame that an output has held for its delay_ms. */
struct release {
    uint64_t seq;
    int64_t captured_ns, held_since_ns, due_ns;
};

struct hub_options {
    const struct output_settings *outputs;
    size_t output_count;
    struct event_base *base;
    uint32_t run;
    /* Says that hub_is_full, hub_is_drained or hub_error may have changed. It must not call the
     * hub. */
    void (*on_change)(void *argument);
    /* Says that such a frame has just left. It must not call the hub either. */
    void (*on_release)(void *argument, struct release frame);
    void *argument;
    const char *daemon_name;
    /* hub_destroy sets it if it leaves a thread behind. The process must then end with _exit. */
    bool *is_stuck;
    /* Prints the configuration in force, without its secrets. It is called with a hello. */
    void (*print_config)(const void *argument, FILE *out);
    struct frame_tap **taps; /* An output that wants raw frames adds a tap to this list. */
};

/* Refuses files that the outputs name and cannot use. hub_create does this too. */
MUST_USE bool hub_inspect(const struct output_settings *outputs, size_t output_count,
                          struct error *err);

/* Refuses a layout that one of the outputs cannot carry. Opens nothing. */
MUST_USE bool hub_check(const struct output_settings *outputs, size_t output_count,
                        const struct hello *hello, struct error *err);

/* Refuses a new layout whose messages are larger than those of the one `before`, if there is no
 * memory for them. Call it when everything else for that layout has been allocated. */
MUST_USE bool hub_check_memory(const struct output_settings *outputs, size_t output_count,
                               const struct hello *before, const struct hello *hello,
                               struct error *err);

MUST_USE struct hub *hub_create(const struct hub_options *options, struct error *err);

/* Accepts NULL. False, with the reason, if a file did not get all of its data. */
MUST_USE bool hub_destroy(struct hub *hub, struct error *err);

/* The first message must be a `hello`. Nothing need leave before hub_flush. */
void hub_queue(struct hub *hub, const struct message *message);
void hub_flush(struct hub *hub);

void hub_tick(struct hub *hub); /* Once a second. */
void hub_reopen(struct hub *hub);

/* From now on a file that is behind holds the run back, and one that fails ends it. */
void hub_make_lossless(struct hub *hub);
/* In a lossless run: whether a file is so far behind that no frame should be queued now. */
bool hub_is_full(const struct hub *hub);
/* From now on such a file loses frames instead, which hub_destroy reports. */
void hub_stop_holding_back(struct hub *hub);

bool hub_is_drained(const struct hub *hub);
bool hub_files_are_drained(const struct hub *hub);

/* Why the run cannot go on, or NULL. */
const struct error *hub_error(const struct hub *hub);

/* The shortest and the longest delay_ms among the outputs. */
struct delay_range {
    int64_t shortest_ns, longest_ns;
};
struct delay_range hub_delays(const struct hub *hub);

/* Fills the counts of frames that single readers lost, or that missed their time. */
void hub_report(const struct hub *hub, struct status *status);

struct output_load {
    const char *name;
    bool has_clients;
    size_t client_count, worst_backlog_bytes, delayed_bytes;
    bool has_broker, is_connected;
};

/* Of each output in turn. False past the last. */
MUST_USE bool hub_load(const struct hub *hub, size_t index, struct output_load *load);

/* An output that can be started and stopped, and its latest recording. */
struct recording {
    const char *name;
    bool is_on, has_frames;
    bool is_changing;                   /* The file is still being made or closed. */
    const char *path, *error, *warning; /* Or NULL. They last until the loop turns. */
    uint64_t frames, lost, bytes, free_bytes;
    double seconds, seconds_left; /* The second is until the disk is full, or NaN. */
};

/* Of each such output in turn. False past the last. */
MUST_USE bool hub_recording(const struct hub *hub, size_t index, struct recording *recording);

/* Starts or stops that one. It stops by itself after `duration_ns`, unless that is 0. */
void hub_record(struct hub *hub, size_t index, bool is_on, int64_t duration_ns);
