/* Who may ask. Any page that a browser has open can send requests to loopback, and can point a name
 * of its own at it. The `Origin` and `Host` headers give both away. */
#pragma once

#include "http/exchange.h"
#include "http/token.h"

struct guard {
    const struct http_settings *settings;
    struct token token;
    bool is_loopback;
    char machine[256]; /* Its name. */
};

/* Each answers the request itself when it returns false. */
MUST_USE bool guard_check_origin(const struct guard *guard, struct exchange *exchange,
                                 bool is_public);
MUST_USE bool guard_check_token(const struct guard *guard, struct exchange *exchange,
                                bool is_change);
