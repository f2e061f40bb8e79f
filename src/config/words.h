/* Keywords: case-insensitive matching, lists, and "did you mean" suggestions. */
#pragma once

#include "config/key.h"

/* A piece of a NUL-terminated string. */
struct slice {
    const char *start;
    size_t length;
};

/* The arguments for "%.*s", cut short so that the advice after it stays in view. */
#define SHOW_SLICE(slice) (int)MIN((slice).length, 60), (slice).start

struct slice slice_of(const char *text);
struct slice slice_trim(struct slice slice);
size_t slice_characters(struct slice slice); /* Of UTF-8. */
bool slice_is(struct slice slice, const char *word);

/* The next item of a list separated by commas, spaces or both; empty at the end. */
struct slice list_next(const char **cursor);

/* Whether `word` is in the space-separated `list`, which may be NULL. */
bool words_contain(const char *list, struct slice word);

/* The word that was most likely meant, or NULL if none is near. */
const char *words_closest(const struct config_words *words, struct slice word);

/* Finds `word`, or explains why not. `noun` is what the user got wrong: "key", "value". */
MUST_USE bool words_choose(const struct config_words *words, struct slice word, const char *noun,
                           uint32_t *index, struct error *err);
