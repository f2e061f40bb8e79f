/* The terminal on standard output, taken over as one screen and given back as it was. */
#pragma once

#include <termios.h>

#include "base/buffer.h"
#include "base/error.h"

enum key { KEY_NONE, KEY_QUIT, KEY_UP, KEY_DOWN, KEY_PAGE_UP, KEY_PAGE_DOWN, KEY_HOME, KEY_END };

struct terminal {
    size_t columns, rows; /* `rows` are those below the titles. */
    size_t title_rows;
    bool has_keys; /* Standard input is that terminal, and `saved` has its settings. */
    struct termios saved;
    char typed[64]; /* What has been read and not yet taken. */
    struct buffer out;
};

/* Whether standard output is a terminal that can move its cursor. */
bool terminal_is_capable(void);

void terminal_enter(struct terminal *terminal);
void terminal_leave(struct terminal *terminal);

/* Call it before each drawing. It reads the size, and carries out a Ctrl-Z. */
void terminal_refresh(struct terminal *terminal);

/* Adds a line on top of the next drawing, if there is room. A long one wraps, so that an address in
 * it can be copied whole. */
void terminal_add_title(struct terminal *terminal, const char *title);

/* Does not wait. */
enum key terminal_next_key(struct terminal *terminal);

/* Replaces the screen with as much of `lines` as fits, followed by `coloured`. That is written as
 * it is, so each of its lines must fill the width and hold no received text. Changes both strings.
 */
MUST_USE bool terminal_draw(struct terminal *terminal, char *lines, char *coloured,
                            struct error *err);
