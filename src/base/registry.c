#include "base/registry.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct node {
    const char *name;
    const void *item;
    char own_name[];
};

static int compare_names(const void *left, const void *right)
{
    const struct node *a = left, *b = right;
    return strcmp(a->name, b->name);
}

bool registry_add(struct registry *registry, const char *name, const void *item, struct error *err)
{
    size_t bytes = strlen(name) + 1;
    struct node *node = memory_new(1, sizeof *node + bytes, "an index of names", err);
    if (!node)
        return false;
    node->name = memcpy(node->own_name, name, bytes);
    node->item = item;

    struct node **kept = tsearch(node, &registry->root, compare_names);
    if (!kept || *kept != node)
        free(node);
    return kept || error_set_errno(err, ENOMEM, "cannot index the name %s", name);
}

const void *registry_find(const struct registry *registry, const char *name)
{
    struct node **found = tfind(&(struct node){name}, &registry->root, compare_names);
    return found ? (*found)->item : NULL;
}

void registry_clear(struct registry *registry)
{
    tdestroy(registry->root, free);
    registry->root = NULL;
}
