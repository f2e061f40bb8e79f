/* The command line. */
#pragma once

#include <stdio.h>

#include "control/settings.h"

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
    struct settings_input input;
};

/* `options` points into `argv`. Free it whatever the result. */
MUST_USE bool options_parse(int argc, char **argv, struct options *options, struct error *err);
void options_free(struct options *options);

void options_print_help(FILE *out);
