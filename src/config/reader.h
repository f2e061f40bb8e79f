/* Reads INI files into a document. */
#pragma once

#include "base/buffer.h"
#include "config/document.h"

/* Reads `path`, and then the files in `path`.d whose names end in .ini, in name order. */
MUST_USE bool config_read(struct config *config, const char *path, struct error *err);

/* Reads `text`, which it changes, as if it were the one file `path`. */
MUST_USE bool config_read_text(struct config *config, const char *path, struct buffer *text,
                               struct error *err);
