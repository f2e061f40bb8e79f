/* The daemon's HTTP API, one request at a time. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "client/ctl/token.h"
#include "client/lib/lookup.h"

enum {
    STATUS_OK = 200,
    STATUS_UNAUTHORIZED = 401,
    STATUS_NOT_FOUND = 404,
    STATUS_TOO_LARGE = 413,
    STATUS_REFUSED = 422
};

struct api {
    const struct options *options;
    struct address address;
    bool is_https;
    struct token token;

    /* Set once a server on loopback has answered: its address, and that as CURLOPT_CONNECT_TO. */
    union endpoint server;
    char route[sizeof(struct shown_address) + 2];
};

struct request {
    const char *method, *path, *body;
    size_t most_bytes;

    /* If set, it is called five times a second while the answer is awaited, and may make requests.
     * The time-out starts again whenever it returns true. */
    bool (*on_tick)(void *argument);
    void *argument;

    long status;          /* 0 if no answer came. */
    struct buffer answer; /* After a success; the caller frees it. */
};

/* Checks the options, and reads a token that they name. There is nothing to close. */
MUST_USE bool api_open(struct api *api, const struct options *options, struct error *err);

/* Any status but 200 is a failure, with the daemon's words and the exit status that fits. */
MUST_USE bool api_send(struct api *api, struct request *request, struct error *err);

/* For an answer that is a JSON object. NULL on failure. */
MUST_USE json_t *api_call(struct api *api, struct request *request, struct error *err);
MUST_USE json_t *api_get(struct api *api, const char *path, struct error *err);

/* Writes it as one line to standard output. */
MUST_USE bool api_print(const json_t *value, struct error *err);
