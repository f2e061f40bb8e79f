#include "base/registry.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct listing {
    const char *name;
    const void *item;
    char own_name[];
};

static int compare_names(const void *left, const void *right)
{
    const struct listing *a = left, *b = right;
    return strcmp(a->name, b->name);
}

bool registry_add(struct registry *registry, const char *name, const void *item, struct error *err)
{
    size_t bytes = strlen(name) + 1;
    struct listing *listing = memory_new(1, sizeof *listing + bytes, "an index of names", err);
    if (!listing)
        return false;
    listing->name = memcpy(listing->own_name, name, bytes);
    listing->item = item;

    struct listing **kept = tsearch(listing, &registry->root, compare_names);
    if (!kept || *kept != listing)
        free(listing);
    return kept || error_set_errno(err, ENOMEM, "cannot index the name %s", name);
}

const void *registry_find(const struct registry *registry, const char *name)
{
    struct listing **found = tfind(&(struct listing){name}, &registry->root, compare_names);
    return found ? (*found)->item : NULL;
}

void registry_clear(struct registry *registry)
{
    tdestroy(registry->root, free);
    registry->root = NULL;
}
