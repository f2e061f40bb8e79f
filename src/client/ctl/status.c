/* roicastctl status. */
#include "client/ctl/api.h"
#include "client/ctl/report.h"
#include "client/ctl/text.h"

static bool print_status(const json_t *hello, const json_t *status, struct error *err)
{
    struct buffer out = {0};
    char counts[64];
    report_source(&out, hello, report_text(status, "source", "?"));
    snprintf(counts, sizeof counts, "%" JSON_INTEGER_FORMAT " frames measured",
             json_integer_value(json_object_get(status, "frames")));
    report_losses(&out, counts, json_object_get(status, "dropped"));

    json_int_t late = json_integer_value(json_object_get(status, "late"));
    json_int_t early = json_integer_value(json_object_get(status, "early"));
    if (late > 0 || early > 0)
        text_append_line(&out,
                         "delay_ms: %" JSON_INTEGER_FORMAT
                         " frames left late, and %" JSON_INTEGER_FORMAT " early",
                         late, early);
    report_rules(&out, json_object_get(status, "rules"));
    report_latency(&out, json_object_get(status, "latency_us"));
    bool is_printed = text_flush(&out, err);
    buffer_free(&out);
    return is_printed;
}

bool command_status(const struct options *options, struct error *err)
{
    struct api api;
    json_t *status = api_open(&api, options, err) ? api_get(&api, "/api/v1/status", err) : NULL;
    if (!status)
        return false;
    /* There is no hello while the source is being opened, and the status is worth having then. */
    struct error unused;
    json_t *hello = options->wants_json ? NULL : api_get(&api, "/api/v1/hello", &unused);
    bool is_printed =
        options->wants_json ? api_print(status, err) : print_status(hello, status, err);
    json_decref(hello);
    json_decref(status);
    return is_printed;
}
