/* The command line. */
#pragma once

#include <stdio.h>

#include "base/error.h"

enum action {
    ACTION_RUN,
    ACTION_CHECK,
    ACTION_PRINT_CONFIG,
    ACTION_SELF_TEST,
    ACTION_LIST_CAMERAS,
    ACTION_VERSION,
    ACTION_HELP,
};

struct options {
    enum action action;
    const char *config_path; /* NULL without -c. */
    const char **overrides;  /* The -s options, in order. */
    size_t override_count;
};

/* `options` points into `argv`. Free it whatever the result. */
MUST_USE bool options_parse(int argc, char **argv, struct options *options, struct error *err);
void options_free(struct options *options);

void options_print_help(FILE *out);
