/* Loads plugins' shared libraries and Python files.
 *
 * A library is loaded from a private copy in memory, so rewriting its file cannot crash the running
 * daemon. It is never unloaded, since libraries that start threads do not survive that. Files with
 * the same bytes are loaded once.
 *
 * Threads: one at a time. It blocks. */
#pragma once

#include "base/error.h"
#include "roicast/plugin.h"

/* The entry is one that this roicast can run. Errors name the file. */
MUST_USE const struct roicast_plugin *plugin_library_load(const char *path, struct error *err);

struct plugin_file {
    uint8_t *bytes;
    size_t size;
};

/* Only copies the file. Files with the same bytes give the same pointer. */
MUST_USE const struct plugin_file *plugin_script_load(const char *path, struct error *err);
