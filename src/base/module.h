/* Modules: the parts of the daemon that need a heavy library, as shared objects.
 *
 * A module calls the daemon's internal functions, so it is refused unless it is from the same
 * build. It is modules/NAME.so beside the program, or ../lib/roicast/NAME.so once installed.
 * module.mk says how to add one.
 *
 * Threads:   any.
 * Ownership: a module is never unloaded. */
#pragma once

#include "base/error.h"

/* Marks a definition that module_load can find. A module's other names stay inside it. */
#define MODULE_EXPORT __attribute__((visibility("default")))

/* A checksum of the sources. The daemon and each module have their own copy. */
MODULE_EXPORT extern const char module_build_id[];

/* Loads the module unless it is loaded, and returns the address of its `symbol`. */
MUST_USE const void *module_load(const char *name, const char *symbol, struct error *err);
