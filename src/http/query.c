#include "http/query.h"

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
