#include "http/request.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "config/words.h"

bool query_read(struct query *query, struct exchange *exchange, const char *known)
{
    query->exchange = exchange;
    /* Anything may follow a route that takes none, as probes and browsers add. */
    const char *text =
        known ? evhttp_uri_get_query(evhttp_request_get_evhttp_uri(exchange->request)) : NULL;
    if (evhttp_parse_query_str(text ? text : "", &query->parameters) != 0) {
        exchange_refuse(exchange, HTTP_BADREQUEST, "the query is not NAME=VALUE&NAME=VALUE");
        return false;
    }
    const struct evkeyval *parameter;
    TAILQ_FOREACH (parameter, &query->parameters, next) {
        if (!words_contain(known, slice_of(parameter->key))) {
            exchange_refuse(exchange, HTTP_BADREQUEST,
                            "unknown parameter '%.60s'; this route takes: %s", parameter->key,
                            known);
            return false;
        }
    }
    return true;
}

void query_free(struct query *query)
{
    evhttp_clear_headers(&query->parameters);
}

const char *query_text(const struct query *query, const char *name)
{
    return evhttp_find_header(&query->parameters, name);
}

static bool parse(const struct query *query, const struct config_key *key, void *value)
{
    struct error err;
    const char *text = query_text(query, key->name);
    if (!text || key->parse(key, text, value, &err))
        return true;
    exchange_refuse(query->exchange, HTTP_BADREQUEST, "%s: %s", key->name, err.text);
    return false;
}

bool query_real(const struct query *query, const char *name, double min, double max, double *value)
{
    return parse(query, &(struct config_key){name, config_parse_real, .min = min, .max = max},
                 value);
}

bool query_whole(const struct query *query, const char *name, uint32_t min, uint32_t max,
                 uint32_t *value)
{
    return parse(query, &(struct config_key){name, config_parse_whole, .min = min, .max = max},
                 value);
}

static bool append_scalar(const json_t *value, struct buffer *out, struct error *err)
{
    if (json_is_boolean(value)) {
        buffer_printf(out, "%s", json_is_true(value) ? "yes" : "no");
    } else if (json_is_integer(value)) {
        buffer_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    } else if (json_is_real(value)) {
        buffer_printf(out, "%.15g", json_real_value(value));
    } else if (json_is_string(value)) {
        for (const char *c = json_string_value(value); *c; c++) {
            if ((unsigned char)*c < ' ' || *c == '\x7f')
                return error_set(err,
                                 "a value cannot hold a line break or another control character");
        }
        buffer_append(out, json_string_value(value), json_string_length(value));
    } else {
        return error_set(err,
                         "give a string, a number, a boolean, or an array of them or of pairs");
    }
    return true;
}

/* As a polygon's corners are written: "x y, x y". */
static bool append_value(const json_t *value, struct buffer *out, struct error *err)
{
    if (!json_is_array(value))
        return append_scalar(value, out, err);
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *item = json_array_get(value, i);
        buffer_printf(out, "%s", i > 0 ? ", " : "");
        for (size_t j = 0; j < json_array_size(item); j++) {
            buffer_printf(out, "%s", j > 0 ? " " : "");
            if (!append_scalar(json_array_get(item, j), out, err))
                return false;
        }
        if (!json_is_array(item) && !append_scalar(item, out, err))
            return false;
    }
    return true;
}

static bool append_members(json_t *object, struct buffer *keys, struct error *err)
{
    if (!json_is_object(object))
        return error_set(err, "the body is not a JSON object");
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *key = json_object_iter_key(at);
        if (json_is_null(json_object_iter_value(at)))
            continue;
        buffer_append(keys, key, strlen(key) + 1);
        if (!append_value(json_object_iter_value(at), keys, err))
            return error_add_context(err, "%.60s", key);
        buffer_append(keys, "", 1);
    }
    return !keys->has_failed || error_set_errno(err, ENOMEM, "cannot read the body");
}

/* When an allocation fails, jansson drops a character and goes on. So all later ones must fail too.
 */
static _Thread_local bool is_out_of_memory;

static void *allocate(size_t bytes)
{
    void *memory = is_out_of_memory ? NULL : malloc(bytes);
    is_out_of_memory = !memory;
    return memory;
}

bool body_read_keys(const char *json, size_t size, struct buffer *keys, struct error *err)
{
    json_error_t fault;
    is_out_of_memory = false;
    json_set_alloc_funcs(allocate, free);
    json_t *root =
        json_loadb(json ? json : "", size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault);
    if (!root && is_out_of_memory)
        return error_set_errno(err, ENOMEM, "cannot read the body");
    if (!root)
        return error_set(err, "the body is not JSON: %s, at byte %d", fault.text, fault.position);
    bool is_read = append_members(root, keys, err);
    json_decref(root);
    return is_read;
}
