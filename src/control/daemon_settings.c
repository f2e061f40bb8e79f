#include "control/daemon_settings.h"

static const struct config_key keys[] = {
    {
        .name = "name",
        KEY_TEXT(struct daemon_settings, name),
        .max = 255,
        .help = "The name in hello. By default the configuration file's, without its extension.",
    },
    {
        .name = "state_dir",
        KEY_TEXT(struct daemon_settings, state_dir),
        .max = 4000,
        .help = "Where the token and the saved edits are kept. By default the service's folder, or "
                "FILE.state.",
    },
    {
        .name = "log_level",
        KEY_WORD(struct daemon_settings, log_level),
        .fallback = "info",
        .words = {.list = (const char *const[]){"error", "warning", "info", "debug", NULL}},
        .help = "error, warning, info or debug.",
    },
    {
        .name = "latency_log_s",
        KEY_WHOLE(struct daemon_settings, latency_log_s),
        .fallback = "60",
        .max = 86400,
        .help = "Log the latency of every stage this often; 0 for never.",
    },
    {
        .name = "trace_file",
        KEY_TEXT(struct daemon_settings, trace_file),
        .help = "Keep a trace of the latest batches and their stages in this file, for Perfetto.",
    },
    {
        .name = "trace_mb",
        KEY_WHOLE(struct daemon_settings, trace_mb),
        .fallback = "32",
        .min = 1,
        .max = 1024,
        .help = "The trace's largest size. From there on, the newest spans replace the oldest.",
    },
    {
        .name = "realtime_priority",
        KEY_WHOLE(struct daemon_settings, scheduling.priority),
        .fallback = "0",
        .max = 98,
        .help = "Run under SCHED_FIFO at this priority, and capture at one more; 0 for not.",
    },
    {
        .name = "cpus",
        CONFIG_FIELD(struct daemon_settings, scheduling.cpus, cpu_set_t, scheduling_parse_cpus),
        .help = "The CPUs to run on, such as 0, 3-5. By default any.",
    },
};

const struct config_kind daemon_config_kind = {
    .name = "daemon",
    .keys = keys,
    .key_count = COUNT_OF(keys),
};
