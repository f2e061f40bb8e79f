#include "config/document.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wctype.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "config/line.h"
#include "config/text_file.h"

/* Each takes a hundred times the bytes of its header. This is twice the most ROIs. */
enum { MOST_SECTIONS = 131072 };

static bool is_letter_beyond_ascii(uint32_t character)
{
    /* Kept for the life of the process: loading it costs more than a name's whole check. */
    static locale_t unicode;
    if (!unicode)
        unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!unicode)
        return character >= 0xc0;
    return iswalnum_l(character, unicode) ||
           iswctype_l(character, wctype_l("combining", unicode), unicode);
}

/* A name has letters of any script, digits, `_` and `-`. None of them needs escaping in JSON. */
static bool check_name(struct slice name, struct error *err)
{
    if (name.length > CONFIG_NAME_BYTES)
        return error_set_config(err, "the name '%.*s' is longer than %d bytes", SHOW_SLICE(name),
                                CONFIG_NAME_BYTES);

    for (size_t at = 0, length; at < name.length; at += length) {
        uint32_t character;
        length = utf8_decode(name.start + at, &character);
        if (length == 0)
            return error_set_config(err, "the name is not UTF-8; save the file as UTF-8");

        bool is_allowed = length > 1
                              ? is_letter_beyond_ascii(character)
                              : isalnum((int)character) || character == '_' || character == '-';
        if (!is_allowed)
            return error_set_config(
                err, "the name '%.*s' holds '%.*s'; use letters, digits, '_' and '-'",
                SHOW_SLICE(name), (int)length, name.start + at);
    }
    return true;
}

bool config_locate(struct error *err, struct config_origin origin,
                   const struct config_section *section, const char *key)
{
    if (section)
        error_prepend(err, "%s%s%s%s%s", section->kind->name, section->name[0] ? "." : "",
                      section->name, key ? "." : "", key ? key : "");
    if (origin.file)
        error_prepend(err, "%s:%u", origin.file, origin.line);
    else if (origin.layer > 0 && !origin.is_saved)
        error_prepend(err, "-s");
    return false;
}

static int compare_sections(const void *left, const void *right)
{
    const struct config_section *a = left, *b = right;
    return a->kind == b->kind ? strcmp(a->name, b->name) : strcmp(a->kind->name, b->kind->name);
}

static void free_section(void *pointer)
{
    struct config_section *section = pointer;
    for (size_t i = 0; i < section->kind->key_count; i++)
        free(section->entries[i].value);
    for (size_t i = 0; i < section->pair_count; i++)
        free(section->pairs[i].entry.value);
    free(section->pairs);
    free(section);
}

static struct config_section *find_or_add(struct config *config, const struct config_kind *kind,
                                          struct slice name, struct error *err)
{
    struct config_section wanted = {.kind = kind};
    memcpy(wanted.name, name.start, name.length);
    struct config_section **found = tfind(&wanted, &config->index, compare_sections);
    if (found)
        return *found;
    if (kind->is_named && config->named_count++ == MOST_SECTIONS) {
        error_set_config(err, "this is one more than the limit of %d named sections",
                         MOST_SECTIONS);
        return NULL;
    }

    struct config_section **sections =
        memory_grow(config->sections, &config->section_capacity, config->section_count + 1,
                    sizeof(struct config_section *), "the configuration", err);
    if (!sections)
        return NULL;
    config->sections = sections;

    struct config_section *section = memory_new(
        1, sizeof *section + kind->key_count * sizeof section->entries[0], "a section", err);
    if (!section)
        return NULL;
    *section = wanted;
    if (!tsearch(section, &config->index, compare_sections)) {
        free(section);
        error_set_errno(err, ENOMEM, "cannot index the configuration");
        return NULL;
    }
    sections[config->section_count++] = section;
    return section;
}

struct config *config_create(const struct config_schema *schema, struct error *err)
{
    struct config *config = memory_new(1, sizeof *config, "the configuration", err);
    if (!config)
        return NULL;
    config->schema = schema;

    for (size_t i = 0; i < schema->kind_count; i++) {
        if (!schema->kinds[i]->is_named &&
            !find_or_add(config, schema->kinds[i], slice_of(""), err)) {
            config_destroy(config);
            return NULL;
        }
    }
    return config;
}

void config_destroy(struct config *config)
{
    if (!config)
        return;
    tdestroy(config->index, free_section);
    for (size_t i = 0; i < config->file_count; i++)
        free(config->files[i]);
    free(config->files);
    free(config->sections);
    free(config);
}

const struct config_section *config_find(const struct config *config,
                                         const struct config_kind *kind)
{
    return config_find_named(config, kind, "");
}

const struct config_section *config_find_named(const struct config *config,
                                               const struct config_kind *kind, const char *name)
{
    struct config_section wanted = {.kind = kind};
    if (strlen(name) >= sizeof wanted.name)
        return NULL;
    memcpy(wanted.name, name, strlen(name));
    struct config_section **found = tfind(&wanted, &config->index, compare_sections);
    return found ? *found : NULL;
}

bool config_begin_layer(struct config *config, const char *file, struct config_origin *origin,
                        struct error *err)
{
    *origin = (struct config_origin){.layer = ++config->layer_count};
    if (!file)
        return true;

    char **files = memory_grow(config->files, &config->file_capacity, config->file_count + 1,
                               sizeof *files, "the configuration", err);
    if (!files)
        return false;
    config->files = files;
    origin->file = files[config->file_count++] = strdup(file);
    return origin->file || error_set_errno(err, ENOMEM, "cannot read %s", file);
}

static const struct config_kind *choose_kind(const struct config_schema *schema, struct slice word,
                                             struct slice name, struct error *err)
{
    const char *names[CONFIG_MAX_KEYS + 1] = {0};
    for (size_t i = 0; i < MIN(schema->kind_count, CONFIG_MAX_KEYS); i++)
        names[i] = schema->kinds[i]->name;
    struct config_words words = {.list = names};
    uint32_t index;
    if (!words_choose(&words, word, "section", &index, err)) {
        text_file_blame_encoding(word, err);
        return NULL;
    }

    const struct config_kind *kind = schema->kinds[index];
    if (kind->is_named && name.length == 0)
        error_set_config(err, "a %s section needs a name: [%s NAME], or with -s %s.NAME.KEY=VALUE",
                         kind->name, kind->name, kind->name);
    else if (!kind->is_named && name.length > 0)
        error_set_config(err, "the %s section takes no name; remove '%.*s'", kind->name,
                         SHOW_SLICE(name));
    else if (check_name(name, err))
        return kind;
    return NULL;
}

struct config_section *config_open_section(struct config *config, struct slice kind_word,
                                           struct slice name, struct config_origin origin,
                                           struct error *err)
{
    const struct config_kind *kind = choose_kind(config->schema, kind_word, name, err);
    struct config_section *section = kind ? find_or_add(config, kind, name, err) : NULL;
    if (!section)
        config_locate(err, origin, NULL, NULL);
    else if (section->origin.layer == 0)
        section->origin = origin;
    return section;
}

static void clear_entry(struct config_entry *entry)
{
    free(entry->value);
    entry->value = NULL;
}

static bool replace_shape(struct config_section *section, struct config_origin origin,
                          struct error *err)
{
    for (size_t i = 0; i < section->kind->key_count; i++) {
        struct config_entry *entry = &section->entries[i];
        if (!section->kind->keys[i].is_shape || !entry->value)
            continue;
        if (entry->origin.layer == origin.layer)
            return error_set_config(err, "line %u gives the shape already; keep one",
                                    entry->origin.line);
        clear_entry(entry);
    }
    return true;
}

static bool store_value(struct config_section *section, const struct config_key *key,
                        struct config_entry *entry, struct slice value, struct config_origin origin,
                        struct error *err)
{
    if (entry->origin.layer == origin.layer)
        return error_set_config(err, "given twice, first on line %u; keep one", entry->origin.line);
    if (value.length == 0 && !entry->value)
        return error_set_config(err, "no value; give one, or leave the key out");
    if (key->is_shape && !replace_shape(section, origin, err))
        return false;

    clear_entry(entry);
    entry->origin = origin;
    if (value.length == 0)
        return true;

    const char *slash = origin.file ? strrchr(origin.file, '/') : NULL;
    bool is_relative = slash && key->is_input_path && value.start[0] != '/' &&
                       !slice_is(value, "-") &&
                       (!key->is_program || memchr(value.start, '/', value.length));
    entry->folder_bytes = is_relative ? (size_t)(slash + 1 - origin.file) : 0;
    if (asprintf(&entry->value, "%.*s%.*s", (int)entry->folder_bytes,
                 is_relative ? origin.file : "", (int)value.length, value.start) < 0) {
        entry->value = NULL;
        return error_set_errno(err, ENOMEM, "cannot keep the value");
    }
    /* Printed or saved, it would read back as another value. */
    return line_quote_for(entry->value) ||
           error_set_config(err, "no file can hold a value with both ' and \" before a ; or #");
}

struct config_pair *config_open_pair(struct config_section *section, struct slice key,
                                     struct error *err)
{
    for (size_t i = 0; i < section->pair_count; i++) {
        if (slice_is(key, section->pairs[i].key))
            return &section->pairs[i];
    }

    struct config_pair pair = {0};
    size_t length = 0;
    for (; length < MIN(key.length, CONFIG_NAME_BYTES) &&
           (isalnum((unsigned char)key.start[length]) || key.start[length] == '_');
         length++)
        pair.key[length] = (char)tolower((unsigned char)key.start[length]);
    if (length == 0 || length < key.length) {
        error_set_config(err, "'%.*s' cannot be a key: it takes up to %d letters, digits and _",
                         SHOW_SLICE(key), CONFIG_NAME_BYTES);
        text_file_blame_encoding(key, err);
        return NULL;
    }
    if (section->pair_count == CONFIG_MAX_PAIRS) {
        error_set_config(err, "this is one more than the limit of %d keys", CONFIG_MAX_PAIRS);
        return NULL;
    }

    struct config_pair *pairs = memory_grow(section->pairs, &section->pair_capacity,
                                            section->pair_count + 1, sizeof pair, "the keys", err);
    if (!pairs)
        return NULL;
    section->pairs = pairs;
    pairs[section->pair_count] = pair;
    return &pairs[section->pair_count++];
}

static bool set_free_key(struct config_section *section, struct slice key, struct slice value,
                         struct config_origin origin, struct error *err)
{
    static const struct config_key plain;
    struct config_pair *pair = config_open_pair(section, key, err);
    return (pair && store_value(section, &plain, &pair->entry, value, origin, err)) ||
           config_locate(err, origin, section, pair ? pair->key : NULL);
}

bool config_set(struct config_section *section, struct slice key, struct slice value,
                struct config_origin origin, struct error *err)
{
    const struct config_kind *kind = section->kind;
    const char *names[CONFIG_MAX_KEYS + 1] = {0};
    bool is_free = kind->free_keys_help != NULL;
    for (size_t i = 0; i < kind->key_count; i++) {
        names[i] = kind->keys[i].name;
        is_free = is_free && !slice_is(key, names[i]);
    }
    if (is_free)
        return set_free_key(section, key, value, origin, err);

    struct config_words words = {.list = names};

    uint32_t index;
    if (!words_choose(&words, key, "key", &index, err)) {
        text_file_blame_encoding(key, err);
        return config_locate(err, origin, section, NULL);
    }
    return store_value(section, &kind->keys[index], &section->entries[index], value, origin, err) ||
           config_locate(err, origin, section, names[index]);
}

static struct slice between(const char *start, const char *end)
{
    return slice_trim((struct slice){start, (size_t)(end - start)});
}

bool config_override(struct config *config, const char *option, struct error *err)
{
    struct config_origin origin;
    if (!config_begin_layer(config, NULL, &origin, err))
        return false;

    size_t path_length = strcspn(option, "=");
    const char *equals = option + path_length;
    const char *first_dot = memchr(option, '.', path_length);
    const char *last_dot = memrchr(option, '.', path_length);
    if (*equals != '=' || !first_dot)
        return error_set_config(err,
                                "-s: '%.60s' is not SECTION.KEY=VALUE, such as source.fps=500 or "
                                "roi.beam.rect=0,0,64,64",
                                option);
    if (strpbrk(option, "\r\n"))
        return error_set_config(err, "-s: %.*s: a value cannot hold a line break",
                                SHOW_SLICE(between(option, equals)));

    struct slice name = first_dot == last_dot ? slice_of("") : between(first_dot + 1, last_dot);
    struct config_section *section =
        config_open_section(config, between(option, first_dot), name, origin, err);
    return section && config_set(section, between(last_dot + 1, equals),
                                 slice_trim(slice_of(equals + 1)), origin, err);
}

static bool copy_entry(struct config_entry *to, const struct config_entry *from,
                       struct config_origin origin, struct error *err)
{
    free(to->value);
    *to = (struct config_entry){strdup(from->value), origin, from->folder_bytes};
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
