/* The keys in which two documents of one schema differ. A key that is not given counts as its
 * default, and the items of a list may be separated in any way. */
#pragma once

#include "config/document.h"

struct config_difference {
    const struct config_section *section; /* Of either document. */
    const char *key;
    const struct config_entry *before, *after; /* NULL where the key is not given. */
};

typedef void config_visitor(void *context, const struct config_difference *difference);

/* One of the sections may be NULL, and then all of the other's keys differ. */
void config_compare_sections(const struct config_section *before,
                             const struct config_section *after, config_visitor *visit,
                             void *context);
void config_compare(const struct config *before, const struct config *after, config_visitor *visit,
                    void *context);
