/* Lets the process thread wait for a plugin that runs in another process. */
#pragma once

#include "roi/backend.h"

/* Its `context` is the struct process. */
extern const struct plugin_host process_plugin_host;
