/* Parses a section into a module's settings, says where an error is, and prints a section. */
#pragma once

#include <stdio.h>

#include "config/document.h"

/* Fills the fields of `settings` that have a default. */
MUST_USE bool config_bind_defaults(const struct config_kind *kind, void *settings,
                                   struct error *err);

/* Fills them from the defaults and then from the section. A key that has no use with the
 * section's `type` is an error, unless the type was set in a later layer than that key. */
MUST_USE bool config_bind(const struct config_section *section, void *settings, struct error *err);

/* The same for one type's own keys, into a new struct for free(). `section` may be NULL, and then
 * the defaults count. */
MUST_USE void *config_bind_table(const struct config_section *section,
                                 const struct config_table *table, struct error *err);

/* Whether the user gave the key. Here and below `section` may be NULL, for implied sections. */
bool config_is_given(const struct config_section *section, const char *key);

/* NULL if the key is not given. Unlike config_is_given, it also finds a key of another type. */
const struct config_entry *config_entry_of(const struct config_section *section, const char *key);

/* The text that the user gave for a key that has a use, or NULL. */
const char *config_given_text(const struct config_section *section, const char *key);

/* False for NULL, and where its `enabled` says no. */
bool config_is_enabled(const struct config_section *section);

/* The layer that gave the key, or 0. */
unsigned config_layer_of(const struct config_section *section, const char *key);

/* Puts the place and name of a key, or with NULL of the section, in front of an error. */
void config_place_error(struct error *err, const struct config_section *section, const char *key);

#define config_blame(err, section, key) (config_place_error(err, section, key), error_raised())
#define config_fail(err, section, key, ...)                                                        \
    (error_format(err, ERROR_CONFIG, 0, __VA_ARGS__), config_blame(err, section, key))

PRINTF_LIKE(3, 4)
void config_warn(const struct config_section *section, const char *key, const char *format, ...);

/* Writes the section with its defaults, as text that reads back the same from any folder. */
void config_print_section(const struct config_section *section, bool hides_secrets, FILE *out);

/* Writes only the keys that were given, and nothing if there are none. */
void config_print_given(const struct config_section *section, FILE *out);
