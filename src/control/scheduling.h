/* realtime_priority and cpus. What the system does not allow is a warning, never a failure. */
#pragma once

#include <sched.h>

#include "pipeline/settings.h"

struct scheduling {
    uint32_t priority; /* 0 for none. */
    cpu_set_t cpus;    /* Empty for all. */
};

config_parser scheduling_parse_cpus;

/* To the calling thread, from which those started later inherit it. */
void scheduling_apply(const struct scheduling *scheduling, const struct config_section *section);

/* Warns of more threads than CPUs. */
void scheduling_check_threads(const struct pipeline_settings *pipeline);
