/* Reads and quotes the value of an INI line. This covers what inih does not: quotes, a trailing
 * comment, and the Unicode spaces that word processors leave. */
#pragma once

#include "config/words.h"

/* Turns no-break, thin and zero-width spaces into plain ones, in place, except in a quoted value.
 */
void line_normalise_spaces(char *line);

/* The value in `text`, which is all that follows the `=`. */
MUST_USE bool line_read_value(const char *text, struct slice *value, struct error *err);

/* The quote, possibly none, inside which `value` reads back unchanged. NULL if neither kind will
 * do. */
const char *line_quote_for(const char *value);
