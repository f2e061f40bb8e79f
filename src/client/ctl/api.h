/* The daemon's HTTP API, one request at a time. docs/reference/clients.md says where the token is
 * found. */
#pragma once

#include <event2/buffer.h>
#include <event2/http.h>
#include <jansson.h>
#include <netdb.h>

#include "client/ctl/options.h"
#include "net/address.h"

struct token {
    char text[512];   /* Empty for none. */
    char origin[512]; /* Where it was found, for error messages. */
};

struct api {
    const struct options *options;
    struct address address;
    char numeric_host[NI_MAXHOST]; /* Of the name's addresses, the one that answers. */
    bool is_loopback;
    struct token token;
};

struct request {
    enum evhttp_cmd_type method;
    const char *path, *body;
    size_t most_bytes;

    /* If set, it is called five times a second while the answer is awaited, and may make requests.
     * The time-out starts again whenever it returns true. */
    bool (*on_tick)(void *argument);
    void *argument;

    int status;              /* 0 if no answer came. */
    struct evbuffer *answer; /* After a success; the caller frees it. */
};

/* Fails, with what to do, unless something listens at the address. There is nothing to close. */
MUST_USE bool api_open(struct api *api, const struct options *options, struct error *err);

/* Any status but 200 is a failure, with the daemon's words and the exit status that fits. */
MUST_USE bool api_send(struct api *api, struct request *request, struct error *err);

/* For an answer that is a JSON object. NULL on failure. */
MUST_USE json_t *api_call(struct api *api, struct request *request, struct error *err);
MUST_USE json_t *api_get(struct api *api, const char *path, struct error *err);

/* Writes it as one line to standard output. */
MUST_USE bool api_print(const json_t *value, struct error *err);
