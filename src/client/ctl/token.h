/* Where roicastctl finds the daemon's token. docs/reference/clients.md has the order. */
#pragma once

#include <sys/socket.h>

#include "client/ctl/options.h"

struct token {
    char text[513];   /* Empty for none. */
    char origin[512]; /* Where it was found, for error messages. */
};

/* Reads the token from --token-file or the environment, if one of them is set. */
MUST_USE bool token_find_given(struct token *token, const struct options *options,
                               struct error *err);

/* Reads the file that a server on loopback has named, if the file is that server's own. Otherwise,
 * or if `path` is NULL, it looks in the usual places. For any other server it reads nothing. */
MUST_USE bool token_find_local(struct token *token, const char *path, const struct sockaddr *server,
                               struct error *err);
