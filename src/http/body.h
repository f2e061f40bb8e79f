/* A request's JSON body, as the keys and values of an INI section. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends KEY, NUL, VALUE, NUL for each member of an object. An array becomes a list, a boolean yes
 * or no, and a member that is null is left out. No value has a control character. */
MUST_USE bool body_read_keys(const char *json, size_t size, struct buffer *keys, struct error *err);
