/* Access control: the bearer token, which is never logged, and the `Origin` and `Host` headers.
 * Any page in a browser can send requests to loopback, or point its own host name at loopback.
 * Those two headers reveal such requests. */
#pragma once

#include <limits.h>

#include "control/http_settings.h"
#include "http/exchange.h"

enum { TOKEN_FEWEST_BYTES = 8, TOKEN_MOST_BYTES = 512 };

struct token {
    char text[TOKEN_MOST_BYTES + 1]; /* Filled up with zeros. */
    char path[PATH_MAX];             /* Absolute, or empty if it was read from a pipe. */
};

/* Reads token_file. If that is not set, reads the file `token` in `state_dir`, and creates it if it
 * is missing. Does nothing if `state_dir` is NULL too. */
MUST_USE bool token_load(struct token *token, const struct http_settings *settings,
                         const char *state_dir, struct error *err);

/* Compares in constant time. */
bool token_matches(const struct token *token, const char *offered);

struct guard {
    const struct http_settings *settings;
    struct token token;
    bool is_loopback;
    char machine[256]; /* This machine's host name. */
};

/* Each answers the request itself when it returns false. */
MUST_USE bool guard_check_origin(const struct guard *guard, struct exchange *exchange,
                                 bool is_public);
MUST_USE bool guard_check_token(const struct guard *guard, struct exchange *exchange,
                                bool is_change);
