/* Key tables. Each module describes its section as a `config_kind`; one row per key drives
 * parsing, range errors, suggestions and --print-config. */
#pragma once

#include "base/error.h"

struct config_key;
struct config_section;

/* Reads `text` into `field`. The error says what is wrong and what is allowed; the caller adds
 * the place and the key. `text` outlives the field. */
typedef bool config_parser(const struct config_key *key, const char *text, void *field,
                           struct error *err);

/* The words that a key accepts: a NULL-terminated list, or a function that gives NULL past the
 * end, for words that stand in another module's table. */
struct config_words {
    const char *const *list;
    const char *(*at)(size_t index);
};

struct config_key {
    const char *name;
    config_parser *parse;
    size_t offset;        /* Of the field, in the module's settings. */
    const char *fallback; /* Text, so that it passes the same checks as user input. */
    double min, max;
    bool takes_auto; /* `auto` reads as CONFIG_AUTO. */
    struct config_words words;
    const char *only_for; /* The values of `type`, comma-separated, with which it has a use. */
    const char *name_for; /* The `type` for which this path is a plain name, with no default. */
    bool is_input_path;   /* Relative to the file that gives it. */
    bool is_output_path;  /* Like an input path, it is never shown or set by the HTTP API. */
    bool is_program;      /* Such a path without a slash is for the PATH to find. */
    bool is_secret;       /* It may hold a password, so the HTTP API never shows it. */
    bool is_shape;        /* A section has one at most, and a later file's replaces it. */
    bool is_long;         /* Its line may be longer than others. */
    bool is_in_table;     /* Set by config_kind_extend. */
    const char *help;
};

struct config_kind {
    const char *name;
    bool is_named; /* Any number of [KIND NAME], rather than one [KIND]. */
    const struct config_key *keys;
    size_t key_count;
    /* If set, the section also takes keys that are in no table, and this says what they are. */
    const char *free_keys_help;
};

/* The keys that belong to one type of source or output, or to one measurement. They fill a struct
 * that only that type knows. All zeros is no keys. */
struct config_table {
    const struct config_key *keys;
    size_t key_count;
    size_t settings_bytes;
};

#define CONFIG_TABLE(keys, settings)                                                               \
    {                                                                                              \
        keys, COUNT_OF(keys), sizeof(settings)                                                     \
    }

enum { CONFIG_MAX_KEYS = 64 }; /* In one kind. */

/* A kind whose keys come from several tables: its common ones, and those of each of its types. */
struct config_merged_keys {
    struct config_key keys[CONFIG_MAX_KEYS];
    char types[CONFIG_MAX_KEYS][64];
};

/* Adds a table's keys to `kind`, keeping them in `merged`. Call it from a constructor function, so
 * that the kind is complete before main. With a `type`, the keys have a use only in sections of the
 * types that bring them. config_bind leaves their values to config_bind_table. */
void config_kind_extend(struct config_kind *kind, struct config_merged_keys *merged,
                        const struct config_table *table, const char *type);

#define CONFIG_AUTO UINT32_MAX

struct config_size {
    uint32_t width, height;
};

/* Binds a row to a field and its parser. A field of any other type fails to compile. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses. */
#define CONFIG_FIELD(settings, field, type, parser)                                                \
    .parse = (parser), .offset = _Generic(((settings *)0)->field, type : offsetof(settings, field))
/* NOLINTEND(bugprone-macro-parentheses) */

#define KEY_TEXT(settings, field) CONFIG_FIELD(settings, field, const char *, config_parse_text)
#define KEY_BOOL(settings, field) CONFIG_FIELD(settings, field, bool, config_parse_bool)
#define KEY_WHOLE(settings, field) CONFIG_FIELD(settings, field, uint32_t, config_parse_whole)
#define KEY_COUNT(settings, field) CONFIG_FIELD(settings, field, uint64_t, config_parse_count)
#define KEY_REAL(settings, field) CONFIG_FIELD(settings, field, double, config_parse_real)
#define KEY_SIZE(settings, field)                                                                  \
    CONFIG_FIELD(settings, field, struct config_size, config_parse_size)
/* The field is the index of the word. */
#define KEY_WORD(settings, field) CONFIG_FIELD(settings, field, uint32_t, config_parse_word)
/* The field has bit N set for each listed word N. */
#define KEY_WORDS(settings, field) CONFIG_FIELD(settings, field, uint32_t, config_parse_words)

config_parser config_parse_text, config_parse_bool, config_parse_whole, config_parse_count,
    config_parse_real, config_parse_size, config_parse_word, config_parse_words;

/* For a module's own parser: exactly `count` whole numbers within the key's range. `form` names
 * them for the error, as in "x, y, width, height". */
MUST_USE bool config_parse_wholes(const struct config_key *key, const char *text, const char *form,
                                  int32_t *values, size_t count, struct error *err);

/* The same for numbers that may have a fraction. */
MUST_USE bool config_parse_reals(const struct config_key *key, const char *text, const char *form,
                                 double *values, size_t count, struct error *err);

/* The same, with each multiplied by `scale` and rounded. */
MUST_USE bool config_parse_scaled(const struct config_key *key, const char *text, const char *form,
                                  int32_t scale, int32_t *values, size_t count, struct error *err);
