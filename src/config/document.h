/* The configuration as text: every section and key that files and -s options gave, merged, each
 * with the place that it came from. `section.h` turns a section into a module's settings.
 *
 * Threads:   build it on one thread. Afterwards it is read-only, and any thread may read it.
 * Ownership: settings point into the document, so it must outlive them. */
#pragma once

#include "config/key.h"
#include "config/words.h"

enum { CONFIG_NAME_BYTES = 40, CONFIG_MAX_PAIRS = 256 };

struct config_origin {
    const char *file; /* NULL for -s. */
    unsigned line;
    unsigned indent; /* For a value in a file: the characters before it on its line. */
    unsigned layer;  /* Each file and each -s is a layer, counted from 1. Later ones win. */
    bool is_saved;   /* An edit that the daemon itself has saved. */
};

struct config_entry {
    char *value; /* NULL when not given. */
    struct config_origin origin;
    size_t folder_bytes; /* Of a relative path: what was put before it, its file's folder. */
};

/* A key that is in no table. */
struct config_pair {
    char key[CONFIG_NAME_BYTES + 1]; /* In lower case. */
    struct config_entry entry;
};

struct config_section {
    const struct config_kind *kind;
    char name[CONFIG_NAME_BYTES + 1];
    struct config_origin origin; /* Layer 0 if nobody wrote the section. */
    struct config_pair *pairs;   /* Free keys, in the order in which each was first given. */
    size_t pair_count, pair_capacity;
    struct config_entry entries[]; /* One for each key of the kind. */
};

struct config_schema {
    const struct config_kind *const *kinds;
    size_t kind_count;
};

struct config {
    const struct config_schema *schema;
    struct config_section **sections; /* Every unnamed kind, then the rest in written order. */
    size_t section_count, section_capacity, named_count;
    void *index;
    char **files;
    size_t file_count, file_capacity;
    size_t bytes_read;
    unsigned layer_count;
};

MUST_USE struct config *config_create(const struct config_schema *schema, struct error *err);
void config_destroy(struct config *config); /* Accepts NULL. */

/* Starts the layer of one file, or with NULL of one -s option. */
MUST_USE bool config_begin_layer(struct config *config, const char *file,
                                 struct config_origin *origin, struct error *err);

/* Finds or adds a section. Errors here and below start with the place. */
MUST_USE struct config_section *config_open_section(struct config *config, struct slice kind,
                                                    struct slice name, struct config_origin origin,
                                                    struct error *err);

/* An empty value unsets what an earlier layer gave. */
MUST_USE bool config_set(struct config_section *section, struct slice key, struct slice value,
                         struct config_origin origin, struct error *err);

/* Finds or adds a key of a kind that has no table. */
MUST_USE struct config_pair *config_open_pair(struct config_section *section, struct slice key,
                                              struct error *err);

/* Applies one -s option: KIND.KEY=VALUE or KIND.NAME.KEY=VALUE. */
MUST_USE bool config_override(struct config *config, const char *option, struct error *err);

/* The only section of an unnamed kind. */
const struct config_section *config_find(const struct config *config,
                                         const struct config_kind *kind);

/* NULL if there is none. */
const struct config_section *config_find_named(const struct config *config,
                                               const struct config_kind *kind, const char *name);

/* Puts "FILE:LINE: KIND.NAME.KEY: " in front of an error; `section` and `key` may be NULL.
 * Returns false. */
bool config_locate(struct error *err, struct config_origin origin,
                   const struct config_section *section, const char *key);

/* Copies a document. With `only`, it copies just the sections of that kind. */
MUST_USE struct config *config_clone(const struct config *config, const struct config_kind *only,
                                     struct error *err);

/* Gives `to` every key that `from` has, at their lines but in the file and layer of `layer`. */
MUST_USE bool config_copy_keys(struct config_section *to, const struct config_section *from,
                               struct config_origin layer, struct error *err);
