/* roicastctl control list, get and set. */
#include <stdlib.h>
#include <string.h>

#include "client/ctl/api.h"
#include "client/ctl/report.h"
#include "client/ctl/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

enum { NAME_BYTES = 64, PATH_BYTES = 32 + NAME_BYTES, COMMENT_COLUMN = 32 };

static json_int_t number_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static bool has_number(const json_t *control)
{
    return json_is_number(json_object_get(control, "value"));
}

/* Appends `before`, and a whole number or a float. */
static void append_number(struct buffer *out, const char *before, const json_t *control,
                          const char *key)
{
    const json_t *number = json_object_get(control, key);
    if (json_is_real(number))
        buffer_printf(out, "%s%.12g", before, json_real_value(number));
    else
        buffer_printf(out, "%s%" JSON_INTEGER_FORMAT, before, json_integer_value(number));
}

/* Appends what the control takes. */
static void describe(struct buffer *out, const json_t *control)
{
    const char *type = report_text(control, "type", "?");
    const json_t *menu = json_object_get(control, "menu");
    for (size_t i = 0; i < json_array_size(menu); i++) {
        const json_t *item = json_array_get(menu, i);
        buffer_printf(out, "%s%" JSON_INTEGER_FORMAT " for %s", i > 0 ? ", " : "",
                      number_of(item, "value"), report_text(item, "name", "?"));
    }
    if (strcmp(type, "integer") == 0 || strcmp(type, "float") == 0) {
        append_number(out, "", control, "min");
        append_number(out, " to ", control, "max");
        if (number_of(control, "step") > 1)
            append_number(out, " in steps of ", control, "step");
    } else if (json_array_size(menu) == 0) {
        buffer_printf(out, "%s", type);
    }
    if (has_number(control))
        append_number(out, "; default ", control, "default");
    buffer_printf(out, "%s%s",
                  json_is_true(json_object_get(control, "read_only")) ? "; read only" : "",
                  json_is_true(json_object_get(control, "inactive")) ? "; inactive" : "");
}

/* Each as a line for [controls]. */
static bool print_list(const json_t *controls, struct error *err)
{
    struct buffer out = {0}, line = {0};
    if (json_array_size(controls) == 0)
        text_append_line(&out, "; The source has no controls.");
    for (size_t i = 0; i < json_array_size(controls); i++) {
        const json_t *control = json_array_get(controls, i);
        buffer_clear(&line);
        buffer_printf(&line, "%s", report_text(control, "name", "?"));
        if (has_number(control))
            append_number(&line, " = ", control, "value");
        buffer_printf(&line, "%*s ; ", (int)(COMMENT_COLUMN - MIN(line.size, COMMENT_COLUMN)), "");
        describe(&line, control);
        text_append_line(&out, "%s", buffer_text(&line));
        out.has_failed = out.has_failed || line.has_failed;
    }
    bool is_printed = text_flush(&out, err);
    buffer_free(&line);
    buffer_free(&out);
    return is_printed;
}

bool command_control_list(const struct options *options, struct error *err)
{
    struct api api;
    json_t *answer = api_open(&api, options, err) ? api_get(&api, "/api/v1/controls", err) : NULL;
    bool is_printed =
        answer && (options->wants_json ? api_print(answer, err)
                                       : print_list(json_object_get(answer, "controls"), err));
    json_decref(answer);
    return is_printed;
}

/* False unless `text` is a control's name followed by `end`. */
static bool make_path(const char *text, char end, char path[PATH_BYTES])
{
    size_t length = strspn(text, NAME_CHARACTERS);
    snprintf(path, PATH_BYTES, "/api/v1/controls/%.*s", (int)MIN(length, NAME_BYTES), text);
    return length > 0 && length <= NAME_BYTES && text[length] == end;
}

static bool print_value(const json_t *control, struct error *err)
{
    if (!has_number(control))
        return error_set(err, "%s has no value that can be read",
                         report_text(control, "name", "?"));
    struct buffer out = {0};
    append_number(&out, "", control, "value");
    buffer_printf(&out, "\n");
    bool is_printed = text_flush(&out, err);
    buffer_free(&out);
    return is_printed;
}

bool command_control_get(const struct options *options, struct error *err)
{
    struct api api;
    char path[PATH_BYTES];
    if (!make_path(options->arguments[0], '\0', path))
        return error_set_usage(err, "'%s' is no control's name; see roicastctl control list",
                               options->arguments[0]);
    json_t *control = api_open(&api, options, err) ? api_get(&api, path, err) : NULL;
    bool is_printed =
        control && (options->wants_json ? api_print(control, err) : print_value(control, err));
    json_decref(control);
    return is_printed;
}

/* Returns the body of the request for NAME=VALUE, for free(), or NULL. */
static char *make_request(const char *setting, char path[PATH_BYTES], struct error *err)
{
    if (!make_path(setting, '=', path) || !strchr(setting, '=')[1]) {
        error_set_usage(err, "'%s' is not NAME=VALUE, such as exposure=2000", setting);
        return NULL;
    }
    json_t *keys = json_pack("{ss}", "value", strchr(setting, '=') + 1);
    char *body = keys ? json_dumps(keys, JSON_COMPACT) : NULL;
    if (!keys)
        error_set_usage(err, "'%s' is not UTF-8", setting);
    else if (!body)
        error_set(err, "there is no memory left");
    json_decref(keys);
    return body;
}

static bool set_one(struct api *api, const char *setting, struct error *err)
{
    char path[PATH_BYTES], *body = make_request(setting, path, err);
    json_t *answer = body ? api_call(api, &(struct request){"PUT", path, body}, err) : NULL;
    struct buffer out = {0};
    text_append_line(&out, "Set %s", setting);
    bool is_done =
        answer && (api->options->wants_json ? api_print(answer, err) : text_flush(&out, err));
    buffer_free(&out);
    json_decref(answer);
    free(body);
    return is_done;
}

bool command_control_set(const struct options *options, struct error *err)
{
    /* A mistake on the command line is found before anything is set. */
    for (size_t i = 0; i < options->argument_count; i++) {
        char path[PATH_BYTES], *body = make_request(options->arguments[i], path, err);
        if (!body)
            return false;
        free(body);
    }

    struct api api;
    if (!api_open(&api, options, err))
        return false;
    for (size_t i = 0; i < options->argument_count; i++) {
        if (set_one(&api, options->arguments[i], err))
            continue;
        if (i > 0)
            error_prepend(err, "the controls up to %.80s are set; for the next",
                          options->arguments[i - 1]);
        return false;
    }
    return true;
}
