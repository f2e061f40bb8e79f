#include "config/section.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "config/line.h"
#include "config/text_file.h"

const struct config_entry *config_entry_of(const struct config_section *section, const char *key)
{
    for (size_t i = 0; section && key && i < section->kind->key_count; i++) {
        if (section->entries[i].value && strcmp(section->kind->keys[i].name, key) == 0)
            return &section->entries[i];
    }
    for (size_t i = 0; section && key && i < section->pair_count; i++) {
        if (section->pairs[i].entry.value && strcmp(section->pairs[i].key, key) == 0)
            return &section->pairs[i].entry;
    }
    return NULL;
}

/* The section's `type`, given or by default. NULL if it has none. */
static const char *type_of(const struct config_section *section)
{
    for (size_t i = 0; i < section->kind->key_count; i++) {
        const struct config_key *key = &section->kind->keys[i];
        if (strcmp(key->name, "type") == 0)
            return section->entries[i].value ? section->entries[i].value : key->fallback;
    }
    return NULL;
}

static bool has_use(const struct config_section *section, const struct config_key *key)
{
    const char *type = key->only_for ? type_of(section) : NULL;
    return !type || words_contain(key->only_for, slice_of(type));
}

bool config_is_given(const struct config_section *section, const char *key)
{
    for (size_t i = 0; section && i < section->kind->key_count; i++) {
        if (strcmp(section->kind->keys[i].name, key) == 0)
            return section->entries[i].value && has_use(section, &section->kind->keys[i]);
    }
    return config_entry_of(section, key) != NULL;
}

static bool is_plain_name(const struct config_section *section, const struct config_key *key)
{
    return key->name_for && slice_is(slice_of(type_of(section)), key->name_for);
}

const char *config_given_text(const struct config_section *section, const char *key)
{
    if (!config_is_given(section, key))
        return NULL;
    const struct config_entry *entry = config_entry_of(section, key);
    for (size_t i = 0; i < section->kind->key_count; i++) {
        if (entry == &section->entries[i] && is_plain_name(section, &section->kind->keys[i]))
            return entry->value + entry->folder_bytes;
    }
    return entry->value;
}

bool config_is_enabled(const struct config_section *section)
{
    const struct config_entry *entry = config_entry_of(section, "enabled");
    bool is_enabled = section != NULL;
    struct error unused;
    return entry && !config_parse_bool(NULL, entry->value, &is_enabled, &unused) ? true
                                                                                 : is_enabled;
}

unsigned config_layer_of(const struct config_section *section, const char *key)
{
    const struct config_entry *entry = config_entry_of(section, key);
    return entry ? entry->origin.layer : 0;
}

void config_place_error(struct error *err, const struct config_section *section, const char *key)
{
    if (!section)
        return;
    const struct config_entry *entry = config_entry_of(section, key);
    if (entry && entry->origin.file && err->code == ERROR_CONFIG)
        text_file_blame_encoding(slice_of(entry->value), err);
    config_locate(err, entry ? entry->origin : section->origin, section, key);
}

void config_warn(const struct config_section *section, const char *key, const char *format, ...)
{
    struct error note = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note.text, sizeof note.text, format, arguments);
    va_end(arguments);
    config_place_error(&note, section, key);
    log_warning("%s", note.text);
}

bool config_bind_defaults(const struct config_kind *kind, void *settings, struct error *err)
{
    for (size_t i = 0; i < kind->key_count; i++) {
        const struct config_key *key = &kind->keys[i];
        if (key->fallback && !key->is_in_table &&
            !key->parse(key, key->fallback, (char *)settings + key->offset, err))
            return error_add_context(err, "the default of %s.%s", kind->name, key->name);
    }
    return true;
}

bool config_bind(const struct config_section *section, void *settings, struct error *err)
{
    if (!config_bind_defaults(section->kind, settings, err))
        return false;

    /* Tables list `type` ahead of the keys that depend on it, so a bad type is reported first. */
    const struct config_entry *type = config_entry_of(section, "type");
    for (size_t i = 0; i < section->kind->key_count; i++) {
        const struct config_key *key = &section->kind->keys[i];
        const struct config_entry *entry = &section->entries[i];
        if (!entry->value)
            continue;

        if (has_use(section, key)) {
            if (!key->is_in_table &&
                !key->parse(key, entry->value, (char *)settings + key->offset, err))
                return config_blame(err, section, key->name);
        } else if (!type || type->origin.layer <= entry->origin.layer) {
            return config_fail(err, section, key->name,
                               "has no use with type = %s; remove it, or set type to one of: %s",
                               type_of(section), key->only_for);
        }
    }
    return true;
}

void *config_bind_table(const struct config_section *section, const struct config_table *table,
                        struct error *err)
{
    char *settings = memory_new(1, table->settings_bytes, "the settings", err);
    for (size_t i = 0; settings && i < table->key_count; i++) {
        const struct config_key *key = &table->keys[i];
        const struct config_entry *entry = config_entry_of(section, key->name);
        const char *text = !entry               ? key->fallback
                           : key->is_input_path ? entry->value
                                                : entry->value + entry->folder_bytes;
        if (text && !key->parse(key, text, settings + key->offset, err)) {
            config_place_error(err, section, key->name);
            free(settings);
            return NULL;
        }
    }
    return settings;
}

static void print_value(const struct config_key *key, const char *value, FILE *out)
{
    char folder[PATH_MAX], absolute[2 * PATH_MAX];
    if (key->is_input_path && value[0] != '/' && strcmp(value, "-") != 0 &&
        (!key->is_program || strchr(value, '/')) && getcwd(folder, sizeof folder)) {
        snprintf(absolute, sizeof absolute, "%s/%s", strcmp(folder, "/") == 0 ? "" : folder, value);
        value = absolute;
    }
    const char *quote = line_quote_for(value);
    if (!quote) /* Only a folder's name can bring that about. */
        quote = "\"";
    fprintf(out, "%s = %s%s%s\n", key->name, quote, value, quote);
}

static void print_header(const struct config_section *section, FILE *out)
{
    const struct config_kind *kind = section->kind;
    fprintf(out, "[%s%s%s]\n", kind->name, kind->is_named ? " " : "", section->name);
}

static void print_pairs(const struct config_section *section, FILE *out)
{
    for (size_t i = 0; i < section->pair_count; i++) {
        const struct config_pair *pair = &section->pairs[i];
        if (pair->entry.value)
            print_value(&(struct config_key){.name = pair->key}, pair->entry.value, out);
    }
    fputc('\n', out);
}

void config_print_given(const struct config_section *section, FILE *out)
{
    bool has_keys = section->pair_count > 0;
    for (size_t i = 0; i < section->kind->key_count; i++)
        has_keys = has_keys || section->entries[i].value;
    if (!has_keys)
        return;

    print_header(section, out);
    for (size_t i = 0; i < section->kind->key_count; i++) {
        if (section->entries[i].value)
            print_value(&section->kind->keys[i], section->entries[i].value, out);
    }
    print_pairs(section, out);
}

void config_print_section(const struct config_section *section, bool hides_secrets, FILE *out)
{
    const struct config_kind *kind = section->kind;
    print_header(section, out);
    for (size_t i = 0; i < kind->key_count; i++) {
        const struct config_key *key = &kind->keys[i];
        const char *value = section->entries[i].value ? section->entries[i].value : key->fallback;
        if (!has_use(section, key))
            continue;
        fprintf(out, "; %s\n", key->help);
        if (value && key->is_secret && hides_secrets)
            fprintf(out, "; %s is not shown, since it may hold a password\n", key->name);
        else if (is_plain_name(section, key) && section->entries[i].value)
            print_value(&(struct config_key){key->name}, config_given_text(section, key->name),
                        out);
        else if (value && !is_plain_name(section, key))
            print_value(key, value, out);
        else
            fprintf(out, "; %s is not set\n", key->name);
    }
    if (kind->free_keys_help)
        fprintf(out, "; %s\n", kind->free_keys_help);
    print_pairs(section, out);
}
