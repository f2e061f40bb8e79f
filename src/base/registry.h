/* A map from names to pointers, as a balanced tree.
 *
 * Threads:   one at a time.
 * Ownership: names are copied; the items stay the caller's. */
#pragma once

#include "base/error.h"

/* All zeros is empty. */
struct registry {
    void *root;
};

/* A name that is there already keeps its first `item`, which is never NULL. */
MUST_USE bool registry_add(struct registry *registry, const char *name, const void *item,
                           struct error *err);

/* NULL if the name is not there. */
const void *registry_find(const struct registry *registry, const char *name);

void registry_clear(struct registry *registry);
