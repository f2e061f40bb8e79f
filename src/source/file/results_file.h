/* Keeps a file of results from being measured as raw frames. */
#pragma once

#include "base/error.h"

/* Fails if these first bytes are those of an output's JSON, binary or CSV. 12 are enough. */
MUST_USE bool results_file_refuse(const uint8_t *bytes, size_t count, struct error *err);
