#include "output/hub.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "output/output.h"
#include "wire/json_frame.h"

/* The most that the Python client reads. */
#define MAX_HELLO_BYTES (128 * MIB)

/* Packets may take this much without a look at the free memory. */
#define UNCHECKED_BYTES (4 * MIB)

struct hub {
    struct output_context context;
    int64_t next_memory_check_ns;
    size_t count;
    struct output *outputs[];
};

bool hub_inspect(const struct output_settings *outputs, size_t output_count, struct error *err)
{
    for (size_t i = 0; i < output_count; i++) {
        const struct output_type *type = outputs[i].type;
        if (type->inspect && !type->inspect(&outputs[i], err))
            return false;
    }
    return true;
}

/* Turns the daemon's hello into this output's. */
static bool adapt_hello(struct view *view, struct hello *hello, struct error *err)
{
    const struct output_settings *settings = view->settings;
    const struct output_type *type = settings->type;
    hello->max_bytes = type->max_message_bytes ? type->max_message_bytes(settings) : SIZE_MAX;
    hello->max_bytes = MIN(hello->max_bytes, MAX_HELLO_BYTES);
    return view_greet(view, hello, err);
}

bool hub_check(const struct output_settings *outputs, size_t output_count,
               const struct hello *hello, struct error *err)
{
    for (size_t i = 0; i < output_count; i++) {
        const struct output_type *type = outputs[i].type;
        struct view view = {&outputs[i]};
        struct hello own = *hello;
        bool is_carried =
            !type->check || (adapt_hello(&view, &own, err) && type->check(&outputs[i], &own, err));
        view_free(&view);
        if (!is_carried)
            return false;
    }
    return true;
}

/* Adds what an output needs for a reader that is behind: two messages in the backlog, a third
 * that is being offered, and the encoder's buffer, which grows by doubling. */
static bool add_memory_needed(const struct output_settings *settings, struct hello hello,
                              size_t *bytes, struct error *err)
{
    enum { COPIES = 5, ASSUMED_FPS = 1000 };
    struct view view = {settings};
    if (!view_greet(&view, &hello, err))
        return false;
    size_t frame_bytes = !view_shows(settings, MESSAGE_FRAME) ? 0
                         : settings->encoding == ENCODING_BINARY
                             ? hello.layout->record_bytes
                             : json_frame_max_bytes(hello.layout);
    double delayed_frames = settings->delay_ms / 1000 * (hello.fps > 0 ? hello.fps : ASSUMED_FPS);
    *bytes += COPIES * MAX(frame_bytes, hello_estimate_bytes(hello.layout)) +
              (size_t)MIN(delayed_frames * (double)frame_bytes, DELAY_MAX_BYTES) +
              (view.projection ? hello.layout->record_bytes : 0);
    view_free(&view);
    return true;
}

bool hub_check_memory(const struct output_settings *outputs, size_t output_count,
                      const struct hello *before, const struct hello *hello, struct error *err)
{
    size_t bytes_before = 0, bytes = 0;
    for (size_t i = 0; i < output_count; i++) {
        if (!add_memory_needed(&outputs[i], *before, &bytes_before, err) ||
            !add_memory_needed(&outputs[i], *hello, &bytes, err))
            return false;
    }
    return bytes <= bytes_before || memory_check(bytes, "the outputs' messages", err);
}

static bool add_output(struct hub *hub, const struct output_settings *settings, uint32_t run,
                       struct error *err)
{
    const struct output_type *type = settings->type;
    struct output *output = memory_new(1, type->size, "an output", err);
    if (!output)
        return false;
    *output = (struct output){
        .type = type,
        .settings = settings,
        .context = &hub->context,
        .view = {settings},
        .encoder = {.encoding = (enum encoding)settings->encoding,
                    .run = run,
                    .memory_bytes = &hub->context.totals.memory_bytes},
    };
    hub->outputs[hub->count++] = output;
    if (!type->open(output, err))
        return config_blame(err, settings->section, type->needed_key);
    return settings->delay_ms == 0 || delay_open(output, err);
}

struct hub *hub_create(const struct hub_options *options, struct error *err)
{
    if (!hub_inspect(options->outputs, options->output_count, err))
        return NULL;
    struct hub *hub = memory_new(1, sizeof *hub + options->output_count * sizeof(struct output *),
                                 "the outputs", err);
    if (!hub)
        return NULL;
    hub->context = (struct output_context){
        .base = options->base,
        .daemon_name = options->daemon_name,
        .is_stuck = options->is_stuck,
        .inherited = inherited_take(),
        .totals = {.memory_limit_bytes = SIZE_MAX},
        .is_sole_output = options->output_count == 1,
        .on_change = options->on_change,
        .on_release = options->on_release,
        .print_config = options->print_config,
        .argument = options->argument,
        .taps = options->taps,
    };

    for (size_t i = 0; i < options->output_count; i++) {
        if (!add_output(hub, &options->outputs[i], options->run, err)) {
            struct error later;
            inherited_release(&hub->context.inherited, false);
            bool was_clean = hub_destroy(hub, &later);
            (void)was_clean; /* Nothing has been queued that could be lost. */
            return NULL;
        }
    }
    inherited_release(&hub->context.inherited, true);
    return hub;
}

bool hub_destroy(struct hub *hub, struct error *err)
{
    bool is_clean = true;
    for (size_t i = 0; hub && i < hub->count; i++) {
        struct output *output = hub->outputs[i];
        if (!output->type->close(output, err))
            is_clean = error_add_context(err, "output %s", output->settings->name);
        delay_close(output);
        view_free(&output->view);
        packet_release(output->hello);
        encoder_free(&output->encoder);
        free(output);
    }
    free(hub);
    return is_clean;
}

static int64_t delay_of(const struct output *output)
{
    return (int64_t)(output->settings->delay_ms * NS_PER_MS);
}

static bool drop_furthest_behind(struct hub *hub, const char *reason)
{
    struct output *worst = NULL;
    size_t worst_bytes = 0;
    for (size_t i = 0; i < hub->count; i++) {
        struct output *output = hub->outputs[i];
        size_t bytes = output->type->drop_worst ? output->type->worst_backlog(output) : 0;
        if (bytes > worst_bytes) {
            worst = output;
            worst_bytes = bytes;
        }
    }
    if (worst)
        worst->type->drop_worst(worst, reason);
    return worst != NULL;
}

/* Packets may have half of the memory that would be free without them. The backlogs that are
 * within their fair share can take them to three quarters. */
static void limit_memory(struct hub *hub)
{
    struct backlog_totals *totals = &hub->context.totals;
    if (totals->memory_bytes <= UNCHECKED_BYTES || clock_now_ns() < hub->next_memory_check_ns)
        return;
    hub->next_memory_check_ns = clock_now_ns() + NS_PER_S;
    size_t half = memory_room_find("").free.bytes / 2 + totals->memory_bytes / 2;
    totals->memory_limit_bytes = MAX(half, UNCHECKED_BYTES);
    totals->fair_bytes = totals->memory_limit_bytes / 2 / hub->count;
}

/* NULL if there is no memory for it, even without the clients that are behind. */
static struct packet *encode(struct hub *hub, struct output *output, const struct message *message)
{
    struct packet *packet;
    while (!(packet = packet_encode(&output->encoder, message)) &&
           drop_furthest_behind(hub, "it is furthest behind, and memory has run out"))
        continue;
    limit_memory(hub);
    return packet;
}

static void queue_on(struct hub *hub, struct output *output, struct message message)
{
    struct error err;
    bool is_hello = message.type == MESSAGE_HELLO;
    if (is_hello && !adapt_hello(&output->view, &message.hello, &err)) {
        output_fail(output, &err);
        return;
    }
    /* CSV needs no header before the frame's format is known, or if the ROIs have not changed. */
    if (is_hello && output->encoder.encoding == ENCODING_CSV &&
        (!message.hello.format || message.hello.has_same_rois))
        return;
    bool has_listener = !output->type->client_count || output->type->client_count(output) > 0;
    if (!has_listener) /* The next client must not get old frames and then a hole. */
        delay_empty(output);
    if (!is_hello && !(has_listener && view_apply(&output->view, &message)))
        return;
    if (output->type->take) {
        output->type->take(output, &message);
        return;
    }

    struct packet *packet = encode(hub, output, &message);
    if (packet && is_hello && output->type->wants_shorter_hello) {
        message.hello.max_bytes = 1;
        packet->shorter = encode(hub, output, &message); /* It can do without. */
    }
    if (!packet) {
        error_set_errno(&err, ENOMEM, "cannot encode a message");
        output_fail(output, &err);
        return;
    }
    if (message.type == MESSAGE_FRAME)
        packet->due_ns =
            message.frame.header->mono_us * NS_PER_US - message.frame.ahead_ns + delay_of(output);
    if (output->delay.timer && message.type != MESSAGE_STATUS)
        delay_add(output, packet);
    else
        output_deliver(output, packet);
    packet_release(packet);
}

void hub_queue(struct hub *hub, const struct message *message)
{
    for (size_t i = 0; i < hub->count; i++) {
        struct output *output = hub->outputs[i];
        if (output->type->observe)
            output->type->observe(output, message);
        queue_on(hub, output, *message);
        output->is_ending = message->type == MESSAGE_END;
    }
}

void hub_flush(struct hub *hub)
{
    /* Outputs without a delay go first. */
    for (size_t i = 0; i < hub->count; i++) {
        if (!hub->outputs[i]->delay.timer)
            output_flush(hub->outputs[i]);
    }
    for (size_t i = 0; i < hub->count; i++) {
        if (hub->outputs[i]->delay.timer)
            delay_release(hub->outputs[i]);
    }
    while (hub->context.totals.bytes > OUTPUT_MAX_BACKLOG_KIB * KIB &&
           drop_furthest_behind(
               hub, "it is furthest behind, and the backlogs have passed the limit of 256 MiB"))
        continue;
}

void hub_tick(struct hub *hub)
{
    for (size_t i = 0; i < hub->count; i++) {
        struct output *output = hub->outputs[i];
        if (!output->type->tick || (output->is_ending && !output->delay.first))
            continue;
        output->type->tick(output);
        output_flush(output);
    }
}

void hub_reopen(struct hub *hub)
{
    for (size_t i = 0; i < hub->count; i++) {
        if (hub->outputs[i]->type->reopen)
            hub->outputs[i]->type->reopen(hub->outputs[i]);
    }
}

bool hub_is_full(const struct hub *hub)
{
    for (size_t i = 0; hub->context.holds_back && i < hub->count; i++) {
        const struct output *output = hub->outputs[i];
        if (output->type->is_full && output->type->is_full(output))
            return true;
    }
    return false;
}

void hub_make_lossless(struct hub *hub)
{
    hub->context.is_lossless = hub->context.holds_back = true;
}

void hub_stop_holding_back(struct hub *hub)
{
    hub->context.holds_back = false;
}

static bool are_drained(const struct hub *hub, bool only_stored)
{
    for (size_t i = 0; i < hub->count; i++) {
        const struct output *output = hub->outputs[i];
        if ((!only_stored || output->type->stores_results) &&
            (output->delay.first || !output->type->is_drained(output)))
            return false;
    }
    return true;
}

bool hub_is_drained(const struct hub *hub)
{
    return are_drained(hub, false);
}

bool hub_files_are_drained(const struct hub *hub)
{
    return are_drained(hub, true);
}

const struct error *hub_error(const struct hub *hub)
{
    return hub->context.has_failed ? &hub->context.error : NULL;
}

struct delay_range hub_delays(const struct hub *hub)
{
    struct delay_range range = {hub->count > 0 ? INT64_MAX : 0, 0};
    for (size_t i = 0; i < hub->count; i++) {
        range.shortest_ns = MIN(range.shortest_ns, delay_of(hub->outputs[i]));
        range.longest_ns = MAX(range.longest_ns, delay_of(hub->outputs[i]));
    }
    return range;
}

bool hub_load(const struct hub *hub, size_t index, struct output_load *load)
{
    if (index >= hub->count)
        return false;
    const struct output *output = hub->outputs[index];
    const struct output_type *type = output->type;
    *load = (struct output_load){output->settings->name,
                                 type->client_count != NULL,
                                 type->client_count ? type->client_count(output) : 0,
                                 type->worst_backlog(output),
                                 output->delay.bytes,
                                 type->is_connected != NULL,
                                 type->is_connected && type->is_connected(output)};
    return true;
}

void hub_report(const struct hub *hub, struct status *status)
{
    for (size_t cause = CAPTURE_CAUSE_COUNT; cause < CAUSE_COUNT; cause++)
        status->dropped[cause] = hub->context.totals.dropped[cause];
    for (size_t i = 0; i < hub->count; i++) {
        status->late += hub->outputs[i]->delay.late;
        status->early += hub->outputs[i]->delay.early;
    }
}

static struct output *find_recorder(const struct hub *hub, size_t index)
{
    for (size_t i = 0; i < hub->count; i++) {
        if (hub->outputs[i]->type->record && index-- == 0)
            return hub->outputs[i];
    }
    return NULL;
}

bool hub_recording(const struct hub *hub, size_t index, struct recording *recording)
{
    const struct output *output = find_recorder(hub, index);
    if (output)
        output->type->describe(output, recording);
    return output != NULL;
}

void hub_record(struct hub *hub, size_t index, bool is_on, int64_t duration_ns)
{
    struct output *output = find_recorder(hub, index);
    if (output)
        output->type->record(output, is_on, duration_ns);
}
