/* Reads INI files into a document. */
#pragma once

#include "config/document.h"

/* Reads `path`, and then the files in `path`.d whose names end in .ini, in name order. */
MUST_USE bool config_read(struct config *config, const char *path, struct error *err);
