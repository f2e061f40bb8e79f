/* roicastctl's command line, with the defaults that the environment gives. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* Exit statuses beyond the daemon's, from sysexits.h as those are. */
#define ERROR_UNREACHABLE ((enum error_code)69)
#define ERROR_TOKEN ((enum error_code)77)

#define error_set_code(err, code, ...) (error_format(err, code, 0, __VA_ARGS__), error_raised())

#define OPTIONS_SEPARATORS ", "

struct options;
typedef bool command_function(const struct options *options, struct error *err);

struct options {
    command_function *command;
    const char *word; /* The command's first. */
    char **arguments; /* What follows the command's words. */
    size_t argument_count;

    const char *address; /* The output that watch and dump read. */
    char *rois, *fields; /* Lists of names; NULL for all. */
    uint64_t count;      /* UINT64_MAX for no limit. */
    int64_t duration_ns; /* 0 for no limit. */
    bool wants_json, wants_csv, follows, stops_at_end;
    const char **titles;
    size_t title_count;

    const char *http, *token_file, *ca_file;
    int64_t timeout_ns;
    uint64_t average; /* 0 for a single frame. */
    bool replaces, clears;
};

command_function command_watch, command_dump, command_status, command_reload, command_snapshot;
command_function command_reference, command_section_list, command_section_set,
    command_section_delete;
command_function command_control_list, command_control_get, command_control_set;
command_function command_record_start, command_record_stop, command_record_status;
