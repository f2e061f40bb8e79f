/* The bearer token. It is never logged. */
#pragma once

#include "control/http_settings.h"

enum { TOKEN_FEWEST_BYTES = 8, TOKEN_MOST_BYTES = 512 };

struct token {
    char text[TOKEN_MOST_BYTES + 1]; /* Filled up with zeros. */
};

/* From token_file. With none, from `token` in `state_dir`, which is made if it is missing; or with
 * `state_dir` NULL, nothing is done. */
MUST_USE bool token_load(struct token *token, const struct http_settings *settings,
                         const char *state_dir, struct error *err);

/* Its time says nothing of the token. */
bool token_matches(const struct token *token, const char *offered);
