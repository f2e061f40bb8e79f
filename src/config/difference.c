#include "config/difference.h"

#include <string.h>

#include "config/section.h"

static bool are_alike(const char *first, const char *second)
{
    if (!first || !second)
        return first == second;
    for (;;) {
        struct slice a = list_next(&first), b = list_next(&second);
        if (a.length != b.length || memcmp(a.start, b.start, a.length) != 0)
            return false;
        if (a.length == 0)
            return true;
    }
}

static void compare_key(const struct config_section *before, const struct config_section *after,
                        const char *key, const char *fallback, config_visitor *visit, void *context)
{
    struct config_difference difference = {
        after ? after : before, key, config_entry_of(before, key), config_entry_of(after, key)};
    if (!are_alike(difference.before ? difference.before->value : fallback,
                   difference.after ? difference.after->value : fallback))
        visit(context, &difference);
}

void config_compare_sections(const struct config_section *before,
                             const struct config_section *after, config_visitor *visit,
                             void *context)
{
    const struct config_kind *kind = (after ? after : before)->kind;
    for (size_t i = 0; i < kind->key_count; i++)
        compare_key(before, after, kind->keys[i].name, kind->keys[i].fallback, visit, context);
    for (size_t i = 0; after && i < after->pair_count; i++) {
        if (after->pairs[i].entry.value)
            compare_key(before, after, after->pairs[i].key, NULL, visit, context);
    }
    for (size_t i = 0; before && i < before->pair_count; i++) {
        if (!config_entry_of(after, before->pairs[i].key))
            compare_key(before, after, before->pairs[i].key, NULL, visit, context);
    }
}

void config_compare(const struct config *before, const struct config *after, config_visitor *visit,
                    void *context)
{
    for (size_t i = 0; before != after && i < after->section_count; i++) {
        const struct config_section *section = after->sections[i];
        config_compare_sections(config_find_named(before, section->kind, section->name), section,
                                visit, context);
    }
    for (size_t i = 0; before != after && i < before->section_count; i++) {
        const struct config_section *section = before->sections[i];
        if (!config_find_named(after, section->kind, section->name))
            config_compare_sections(section, NULL, visit, context);
    }
}
