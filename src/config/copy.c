#include "config/copy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool copy_entry(struct config_entry *to, const struct config_entry *from,
                       struct config_origin origin, struct error *err)
{
    free(to->value);
    *to = (struct config_entry){strdup(from->value), origin};
    return to->value || error_set_errno(err, ENOMEM, "cannot copy the configuration");
}

/* `place` says where each key is now from. */
static bool copy_keys(struct config_section *to, const struct config_section *from,
                      struct config_origin (*place)(const void *context, struct config_origin),
                      const void *context, struct error *err)
{
    for (size_t i = 0; i < from->kind->key_count; i++) {
        const struct config_entry *entry = &from->entries[i];
        if (entry->value && !copy_entry(&to->entries[i], entry, place(context, entry->origin), err))
            return false;
    }
    for (const struct config_pair *pair = from->pairs;
         pair && pair < from->pairs + from->pair_count; pair++) {
        if (!pair->entry.value)
            continue;
        struct config_pair *own = config_open_pair(to, slice_of(pair->key), err);
        if (!own || !copy_entry(&own->entry, &pair->entry, place(context, pair->entry.origin), err))
            return false;
    }
    return true;
}

static struct config_origin in_layer(const void *layer, struct config_origin origin)
{
    struct config_origin moved = *(const struct config_origin *)layer;
    moved.line = origin.line;
    return moved;
}

bool config_copy_keys(struct config_section *to, const struct config_section *from,
                      struct config_origin layer, struct error *err)
{
    return copy_keys(to, from, in_layer, &layer, err);
}

/* With the clone's own copy of the file's name. Files are mostly the first layers, so the search
 * starts at that of the layer. */
static struct config_origin in_clone(const void *context, struct config_origin origin)
{
    const struct config *clone = context;
    for (size_t i = 0; origin.file && i < clone->file_count; i++) {
        const char *file =
            clone->files[(MIN(origin.layer, clone->file_count) - 1 + i) % clone->file_count];
        if (strcmp(file, origin.file) == 0) {
            origin.file = file;
            break;
        }
    }
    return origin;
}

static bool fill_clone(struct config *clone, const struct config *config,
                       const struct config_kind *only, struct error *err)
{
    for (size_t i = 0; i < config->file_count; i++) {
        struct config_origin unused;
        if (!config_begin_layer(clone, config->files[i], &unused, err))
            return false;
    }
    clone->layer_count = config->layer_count;
    clone->bytes_read = config->bytes_read;

    for (size_t i = 0; i < config->section_count; i++) {
        const struct config_section *from = config->sections[i];
        if (only && from->kind != only)
            continue;
        struct config_section *to =
            config_open_section(clone, slice_of(from->kind->name), slice_of(from->name),
                                in_clone(clone, from->origin), err);
        if (!to || !copy_keys(to, from, in_clone, clone, err))
            return false;
    }
    return true;
}

struct config *config_clone(const struct config *config, const struct config_kind *only,
                            struct error *err)
{
    struct config *clone = config_create(config->schema, err);
    if (clone && fill_clone(clone, config, only, err))
        return clone;
    config_destroy(clone);
    return NULL;
}
