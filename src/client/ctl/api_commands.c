/* roicastctl status, reload and reference; and list, set and delete for roi, calc and rule. */
#include <ctype.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/progress.h"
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
    json_int_t plugin_errors = json_integer_value(json_object_get(status, "plugin_errors"));
    if (plugin_errors > 0)
        text_append_line(&out, "frames without a plugin's results: %" JSON_INTEGER_FORMAT,
                         plugin_errors);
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

enum { PATH_BYTES = 512, KEY_BYTES = 64 };

static const char *const shapes[] = {"rect", "ellipse", "ring", "polygon"};

/* Takes over the answer, which is NULL after a failure. `done` begins the line that says so. */
static bool announce(const struct api *api, json_t *answer, const char *done, struct error *err)
{
    if (!answer)
        return false;
    struct buffer out = {0};
    const json_t *waiting = json_object_get(answer, "restart_needed");
    text_append_line(&out, "%s; layout %" JSON_INTEGER_FORMAT " is in force", done,
                     json_integer_value(json_object_get(answer, "layout")));
    for (size_t i = 0; i < json_array_size(waiting); i++) {
        const char *key = json_string_value(json_array_get(waiting, i));
        text_append_line(&out, "%s needs a restart of the daemon", key ? key : "?");
    }
    bool is_printed = api->options->wants_json ? api_print(answer, err) : text_flush(&out, err);
    buffer_free(&out);
    json_decref(answer);
    return is_printed;
}

static bool change(struct api *api, struct request *request, const char *done, struct error *err)
{
    return announce(api, api_call(api, request, err), done, err);
}

bool command_reference(const struct options *options, struct error *err)
{
    struct api api;
    if (options->clears && options->average > 0)
        return error_set_usage(err, "give one of --average and --clear");
    if (!api_open(&api, options, err))
        return false;
    struct request request = {options->clears ? "DELETE" : "POST", "/api/v1/reference"};
    struct progress progress = {&api};
    progress_start(&progress, &request);
    json_t *answer = api_call(&api, &request, err);
    progress_end(&progress);
    return announce(&api, answer, options->clears ? "Discarded" : "Saved the reference", err);
}

bool command_reload(const struct options *options, struct error *err)
{
    struct api api;
    return api_open(&api, options, err) &&
           change(&api, &(struct request){"POST", "/api/v1/reload"}, "Reloaded", err);
}

static bool is_for_rois(const struct options *options)
{
    return strcmp(options->word, "roi") == 0;
}

static bool has_shape(const json_t *keys)
{
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        if (json_object_get(keys, shapes[i]))
            return true;
    }
    return false;
}

/* As in a configuration file, so that it can be copied into one. */
static bool print_sections(const struct options *options, json_t *sections, struct error *err)
{
    struct buffer out = {0};
    if (json_object_size(sections) == 0 && is_for_rois(options))
        text_append_line(&out,
                         "; There is no ROI section, so the whole frame is measured as frame.");
    for (void *section = json_object_iter(sections); section;
         section = json_object_iter_next(sections, section)) {
        json_t *keys = json_object_iter_value(section);
        buffer_append(&out, "\n", out.size > 0);
        text_append_line(&out, "[%s %s]", options->word, json_object_iter_key(section));
        if (is_for_rois(options) && !has_shape(keys))
            text_append_line(&out,
                             "; Its shape is a mask or labels file, which the API does not name.");
        for (void *at = json_object_iter(keys); at; at = json_object_iter_next(keys, at))
            text_append_line(&out, "%s = %s", json_object_iter_key(at),
                             report_text(keys, json_object_iter_key(at), "?"));
    }
    bool is_printed = text_flush(&out, err);
    buffer_free(&out);
    return is_printed;
}

bool command_section_list(const struct options *options, struct error *err)
{
    struct api api;
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/api/v1/%ss", options->word);
    json_t *sections = api_open(&api, options, err) ? api_get(&api, path, err) : NULL;
    bool is_printed = sections && (options->wants_json ? api_print(sections, err)
                                                       : print_sections(options, sections, err));
    json_decref(sections);
    return is_printed;
}

static bool make_path(const struct options *options, char path[PATH_BYTES], struct error *err)
{
    const char *name = options->arguments[0];
    if (!name[0] || strchr(name, '='))
        return error_set_usage(
            err, "the section's name comes first, as in: roi set beam rect=0,0,64,64");
    char *encoded = curl_easy_escape(NULL, name, 0);
    if (!encoded)
        return error_set(err, "there is no memory left");
    snprintf(path, PATH_BYTES, "/api/v1/%ss/%s", options->word, encoded);
    curl_free(encoded);
    return true;
}

/* As in the files, a shape takes the place of the one before, and an empty value removes a key.
 * A key that is changed keeps its place, which matters in a [calc]. */
static bool apply_setting(json_t *keys, const char *setting, bool has_shapes, struct error *err)
{
    char key[KEY_BYTES] = "";
    size_t length = strcspn(setting, "=");
    if (length == 0 || length >= sizeof key || !setting[length])
        return error_set_usage(err, "'%s' is not KEY=VALUE, such as rect=0,0,64,64", setting);
    for (size_t i = 0; i < length; i++)
        key[i] = (char)tolower((unsigned char)setting[i]);

    const char *value = setting + length + 1;
    bool is_shape = false;
    for (size_t i = 0; has_shapes && i < COUNT_OF(shapes); i++)
        is_shape = is_shape || strcmp(key, shapes[i]) == 0;
    for (size_t i = 0; is_shape && value[0] && i < COUNT_OF(shapes); i++)
        json_object_del(keys, shapes[i]);
    if (!value[0])
        json_object_del(keys, key);
    return !value[0] || json_object_set_new(keys, key, json_string(value)) == 0 ||
           error_set_usage(err, "'%s' is not UTF-8", setting);
}

/* The API replaces a whole section, so this starts from the keys that it has, even if it is off. */
static char *make_body(struct api *api, const char *path, struct error *err)
{
    const struct options *options = api->options;
    char query[PATH_BYTES + 16];
    snprintf(query, sizeof query, "%s?disabled=1", path);
    struct request request = {"GET", query};
    json_t *keys = options->replaces ? NULL : api_call(api, &request, err);
    if (!keys && !options->replaces && request.status != STATUS_NOT_FOUND)
        return NULL;
    keys = keys ? keys : json_object();

    size_t i = 1;
    while (i < options->argument_count &&
           apply_setting(keys, options->arguments[i], is_for_rois(options), err))
        i++;
    char *body = NULL;
    if (i == options->argument_count && !(body = json_dumps(keys, JSON_COMPACT)))
        error_set(err, "there is no memory left");
    json_decref(keys);
    return body;
}

bool command_section_set(const struct options *options, struct error *err)
{
    struct api api;
    char path[PATH_BYTES];
    char *body = make_path(options, path, err) && api_open(&api, options, err)
                     ? make_body(&api, path, err)
                     : NULL;
    bool is_set = body && change(&api, &(struct request){"PUT", path, body}, "Saved", err);
    free(body);
    return is_set;
}

bool command_section_delete(const struct options *options, struct error *err)
{
    struct api api;
    char path[PATH_BYTES];
    return make_path(options, path, err) && api_open(&api, options, err) &&
           change(&api, &(struct request){"DELETE", path}, "Deleted", err);
}
