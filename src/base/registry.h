/* Finds things by name, in a time that hardly grows with their number.
 *
 * Threads:   one at a time.
 * Ownership: names are copied; what they stand for stays the caller's. */
#pragma once

#include "base/error.h"

/* Zeros are an empty one. */
struct registry {
    void *root;
};

/* A name that is there already keeps its first `item`, which is never NULL. */
MUST_USE bool registry_add(struct registry *registry, const char *name, const void *item,
                           struct error *err);

/* NULL if the name is not there. */
const void *registry_find(const struct registry *registry, const char *name);

void registry_clear(struct registry *registry);
