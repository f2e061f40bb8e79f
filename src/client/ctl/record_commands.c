/* roicastctl record start, stop and status. */
#include <string.h>

#include "base/clock.h"
#include "client/ctl/api.h"
#include "client/ctl/report.h"
#include "client/ctl/text.h"

enum { PATH_BYTES = 256 };

static double number_of(const json_t *recording, const char *key)
{
    return json_number_value(json_object_get(recording, key));
}

static void append_size(struct buffer *out, double bytes)
{
    bool is_large = bytes >= 1024.0 * MIB;
    buffer_printf(out, "%.1f %s", bytes / MIB / (is_large ? 1024 : 1), is_large ? "GiB" : "MiB");
}

static void append_duration(struct buffer *out, double seconds)
{
    static const struct {
        double seconds;
        const char *name;
    } units[] = {{86400, "days"}, {3600, "hours"}, {60, "minutes"}, {1, "seconds"}};
    size_t i = 0;
    while (i + 1 < COUNT_OF(units) && seconds < 2 * units[i].seconds)
        i++;
    buffer_printf(out, "%.0f %s", seconds / units[i].seconds, units[i].name);
}

static void describe(struct buffer *out, const json_t *recording)
{
    const char *state = report_text(recording, "state", "?");
    const char *path = report_text(recording, "path", NULL);
    buffer_printf(out, "%s: %s", report_text(recording, "name", "?"), state);
    if (path)
        buffer_printf(out, "%s %s", strcmp(state, "recording") == 0 ? " to" : ";", path);
    if (number_of(recording, "frames") + number_of(recording, "lost") > 0) {
        buffer_printf(out, "; %.0f frames, %.0f lost, ", number_of(recording, "frames"),
                      number_of(recording, "lost"));
        append_size(out, number_of(recording, "bytes"));
    }
    buffer_printf(out, "; ");
    append_size(out, number_of(recording, "free_bytes"));
    buffer_printf(out, " free");
    if (json_is_number(json_object_get(recording, "seconds_left"))) {
        buffer_printf(out, ", enough for ");
        append_duration(out, number_of(recording, "seconds_left"));
    }
    if (report_text(recording, "error", NULL))
        buffer_printf(out, "; %s", report_text(recording, "error", ""));
    if (report_text(recording, "warning", NULL))
        buffer_printf(out, "; warning: %s", report_text(recording, "warning", ""));
}

static bool print(const struct options *options, const json_t *recording, struct error *err)
{
    if (options->wants_json)
        return api_print(recording, err);
    struct buffer out = {0}, line = {0};
    describe(&line, recording);
    text_append_line(&out, "%s", buffer_text(&line));
    out.has_failed = out.has_failed || line.has_failed;
    bool is_printed = text_flush(&out, err);
    buffer_free(&line);
    buffer_free(&out);
    return is_printed;
}

static bool call(struct api *api, const char *method, const char *name, struct error *err)
{
    char path[PATH_BYTES];
    int length = snprintf(path, sizeof path, "/api/v1/recordings/%.128s", name);
    if (api->options->duration_ns > 0)
        snprintf(path + length, sizeof path - (size_t)length, "?seconds=%.9f",
                 (double)api->options->duration_ns / NS_PER_S);
    json_t *recording = api_call(api, &(struct request){method, path}, err);
    bool is_printed = recording && print(api->options, recording, err);
    json_decref(recording);
    return is_printed;
}

/* For the output that is named, or else for each that records. */
static bool call_each(const struct options *options, const char *method, struct error *err)
{
    struct api api;
    json_t *answer = api_open(&api, options, err) ? api_get(&api, "/api/v1/recordings", err) : NULL;
    const json_t *recordings = json_object_get(answer, "recordings");
    const char *wanted = options->arguments[0];
    bool is_done = answer != NULL, is_found = false;
    for (size_t i = 0; is_done && i < json_array_size(recordings); i++) {
        const char *name = report_text(json_array_get(recordings, i), "name", "");
        if (wanted && strcmp(wanted, name) != 0)
            continue;
        is_found = true;
        is_done = call(&api, method, name, err);
    }
    if (is_done && !is_found && json_array_size(recordings) > 0)
        is_done = error_set_config(err,
                                   "there is no output '%s' with type = hdf5; see roicastctl "
                                   "record status",
                                   wanted);
    else if (is_done && !is_found)
        is_done = error_set_config(err, "the daemon has no output that records; add an [output "
                                        "NAME] with type = hdf5 and a path, and restart it");
    json_decref(answer);
    return is_done;
}

bool command_record_start(const struct options *options, struct error *err)
{
    return call_each(options, "POST", err);
}

bool command_record_stop(const struct options *options, struct error *err)
{
    return call_each(options, "DELETE", err);
}

bool command_record_status(const struct options *options, struct error *err)
{
    return call_each(options, "GET", err);
}
