/* Where the daemon's token is. docs/clients.md gives the order. */
#pragma once

#include "client/ctl/options.h"

/* Empty for none. */
struct token {
    char text[512];
    char origin[512]; /* For messages. */
};

/* The one that --token-file or the environment gives, if any does. */
MUST_USE bool token_find_given(struct token *token, const struct options *options,
                               struct error *err);

/* The one that a daemon of this machine has made. Fails, with what to do, if there is none. */
MUST_USE bool token_find_local(struct token *token, struct error *err);
