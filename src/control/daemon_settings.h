/* The [daemon] section. */
#pragma once

#include "control/scheduling.h"

struct daemon_settings {
    const struct config_section *section;
    const char *name;
    const char *state_dir; /* NULL when not given. */
    uint32_t log_level;    /* enum log_level */
    uint32_t latency_log_s;
    const char *trace_file;
    uint32_t trace_mb;
    struct scheduling scheduling;
};

extern const struct config_kind daemon_config_kind;
