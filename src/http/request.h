/* Reads a request's query parameters and its JSON body. A query_ function that returns false has
 * already sent the error response. */
#pragma once

#include <event2/keyvalq_struct.h>

#include "base/buffer.h"
#include "base/error.h"
#include "http/exchange.h"

struct query {
    struct exchange *exchange;
    struct evkeyvalq parameters;
};

/* `known` names the parameters that the route takes, space-separated. Free it whatever the result.
 */
MUST_USE bool query_read(struct query *query, struct exchange *exchange, const char *known);
void query_free(struct query *query);

const char *query_text(const struct query *query, const char *name); /* Or NULL. */

/* These leave `value` as it is if the parameter is not given. */
MUST_USE bool query_real(const struct query *query, const char *name, double min, double max,
                         double *value);
MUST_USE bool query_whole(const struct query *query, const char *name, uint32_t min, uint32_t max,
                          uint32_t *value);

/* Appends KEY, NUL, VALUE, NUL for each member of an object. An array becomes a list, a boolean yes
 * or no, and a member that is null is left out. No value has a control character. */
MUST_USE bool body_read_keys(const char *json, size_t size, struct buffer *keys, struct error *err);
