/* /metrics, in Prometheus's text format. docs/reference/http.md lists them. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "http/pictures.h"
#include "http/routes.h"

static void declare(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_printf(out, "# HELP roicast_%s %s\n# TYPE roicast_%s %s\n", name, help, name, type);
}

static void append_quoted(struct buffer *out, const char *text)
{
    buffer_append(out, "\"", 1);
    for (size_t length; *text; text += MAX(length, 1)) {
        uint32_t character;
        length = utf8_decode(text, &character);
        if (length == 0 || character < ' ')
            buffer_printf(out, "\ufffd");
        else
            buffer_printf(out, "%s%.*s", character == '"' || character == '\\' ? "\\" : "",
                          (int)length, text);
    }
    buffer_append(out, "\"", 1);
}

static void sample(struct buffer *out, const char *name, const char *label, const char *text,
                   uint64_t value)
{
    buffer_printf(out, "roicast_%s{%s=", name, label);
    append_quoted(out, text);
    buffer_printf(out, "} %" PRIu64 "\n", value);
}

static void single(struct buffer *out, const char *name, uint64_t value, const char *help)
{
    declare(out, name, strstr(name, "_total") ? "counter" : "gauge", help);
    buffer_printf(out, "roicast_%s %" PRIu64 "\n", name, value);
}

static void append_frames(struct buffer *out, const struct status *status)
{
    static const char *const states[] = {"streaming", "stalled", "reconnecting"};
    declare(out, "source_state", "gauge", "1 for the state that the source is in.");
    for (size_t i = 0; i < COUNT_OF(states); i++)
        sample(out, "source_state", "state", states[i], strcmp(states[i], status->source) == 0);

    single(out, "frames_total", status->frames, "Frames measured.");
    declare(out, "dropped_frames_total", "counter",
            "Frames lost; by slow_client and output_error, once for each reader.");
    for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
        sample(out, "dropped_frames_total", "cause", cause_names[cause], status->dropped[cause]);
    single(out, "late_frames_total", status->late,
           "Frames that were ready only after their delay_ms.");
    single(out, "early_frames_total", status->early, "Frames that left before their delay_ms.");
    single(out, "skipped_timings_total", status->timing_skipped, "GPU stages that went untimed.");
    single(out, "plugin_errors_total", status->plugin_errors,
           "Frames in which a Python plugin's fields are null, as it failed or was late.");
}

static void append_rules(struct buffer *out, const struct status *status)
{
    const struct rule_state *rules = status->rules.states;
    declare(out, "rule_raised", "gauge", "1 while the rule is raised.");
    for (size_t i = 0; i < status->rules.count; i++)
        sample(out, "rule_raised", "rule", rules[i].name, rules[i].is_raised);
    declare(out, "rule_raises_total", "counter", "Times that the rule was raised.");
    for (size_t i = 0; i < status->rules.count; i++)
        sample(out, "rule_raises_total", "rule", rules[i].name, rules[i].raises);
    declare(out, "clips_total", "counter", "Clips of raised rules.");
    sample(out, "clips_total", "result", "saved", status->clips_saved);
    sample(out, "clips_total", "result", "lost", status->clips_lost);
}

static void append_latency(struct buffer *out, const char *stage,
                           const struct latency_histogram *histogram)
{
    static const int64_t bounds_us[] = {10,   25,    50,    100,   250,    500,    1000,   2500,
                                        5000, 10000, 25000, 50000, 100000, 250000, 1000000};
    static const char name[] = "roicast_stage_duration_seconds";
    for (size_t i = 0; i < COUNT_OF(bounds_us); i++)
        buffer_printf(out, "%s_bucket{stage=\"%s\",le=\"%g\"} %" PRIu64 "\n", name, stage,
                      (double)bounds_us[i] / 1e6,
                      latency_count_within(histogram, bounds_us[i] * NS_PER_US));
    buffer_printf(out, "%s_bucket{stage=\"%s\",le=\"+Inf\"} %" PRIu64 "\n", name, stage,
                  histogram->total);
    buffer_printf(out, "%s_sum{stage=\"%s\"} %.9f\n", name, stage, histogram->sum_ns / NS_PER_S);
    buffer_printf(out, "%s_count{stage=\"%s\"} %" PRIu64 "\n", name, stage, histogram->total);
}

static void append_queues(struct buffer *out, const struct http_host *host)
{
    struct pipeline_load load = pipeline_load(host->pipeline);
    declare(out, "queue_frames", "gauge", "Frames in a queue of the pipeline.");
    sample(out, "queue_frames", "queue", "ring", load.ring.frames);
    sample(out, "queue_frames", "queue", "results", load.results.frames);
    declare(out, "queue_capacity_frames", "gauge", "The most frames that it holds.");
    sample(out, "queue_capacity_frames", "queue", "ring", load.ring.capacity);
    sample(out, "queue_capacity_frames", "queue", "results", load.results.capacity);

    struct output_load output;
    declare(out, "output_clients", "gauge", "Clients of a TCP output.");
    for (size_t i = 0; hub_load(host->hub, i, &output); i++) {
        if (output.has_clients)
            sample(out, "output_clients", "output", output.name, output.client_count);
    }
    declare(out, "output_connected", "gauge", "1 while an MQTT output has its broker.");
    for (size_t i = 0; hub_load(host->hub, i, &output); i++) {
        if (output.has_broker)
            sample(out, "output_connected", "output", output.name, output.is_connected);
    }
    declare(out, "output_backlog_bytes", "gauge", "The largest backlog among an output's readers.");
    for (size_t i = 0; hub_load(host->hub, i, &output); i++)
        sample(out, "output_backlog_bytes", "output", output.name, output.worst_backlog_bytes);
    declare(out, "output_delayed_bytes", "gauge", "What an output holds for its delay_ms.");
    for (size_t i = 0; hub_load(host->hub, i, &output); i++)
        sample(out, "output_delayed_bytes", "output", output.name, output.delayed_bytes);
}

static void append_configuration(struct buffer *out, const struct call *call)
{
    const struct wire_layout *layout = call->hello ? call->hello->layout : &(struct wire_layout){0};
    size_t roi_count = 0;
    for (size_t i = 0; i < layout->section_count; i++)
        roi_count += layout->sections[i].count;
    single(out, "layout", layout->number, "The number of the layout in force.");
    single(out, "rois", roi_count, "ROIs being measured, with each cell and label.");

    const struct reload_counts *reloads = call->host->reloads;
    declare(out, "reloads_total", "counter", "Times that the files were read again.");
    sample(out, "reloads_total", "result", "done", reloads->done);
    sample(out, "reloads_total", "result", "refused", reloads->refused);
    single(out, "last_reload_successful", !reloads->was_last_refused,
           "0 if the last reload was refused.");
}

void get_metrics(const struct call *call)
{
    const struct http_host *host = call->host;
    struct buffer out = {0};
    declare(&out, "build_info", "gauge", "Always 1; the labels say what is running.");
    buffer_printf(&out, "roicast_build_info{version=\"%s\",backend=\"%s\",name=", ROICAST_VERSION,
                  host->backend);
    append_quoted(&out, host->name);
    buffer_printf(&out, "} 1\n");

    struct status status = host->status(host->argument);
    append_frames(&out, &status);
    append_rules(&out, &status);
    declare(&out, "stage_duration_seconds", "histogram",
            "The time that frames or batches spend in a stage.");
    for (size_t timer = 0; timing_name(host->timing, timer); timer++)
        append_latency(&out, timing_name(host->timing, timer), &host->timing->since_start[timer]);
    append_queues(&out, host);
    append_configuration(&out, call);
    single(&out, "http_connections", call->connection_count, "Open HTTP connections.");
    single(&out, "pictures_total", pictures_taken(call->pictures),
           "Frames copied for previews, snapshots and pixels.");
    exchange_send_text(call->exchange, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", &out);
}
