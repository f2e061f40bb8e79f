/* Paths. */
#pragma once

#include <stdbool.h>

/* Whether two paths, however they are spelt, name one file. It need not exist yet. */
bool path_is_same(const char *first, const char *second);
