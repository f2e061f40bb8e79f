/* Making one document from others. */
#pragma once

#include "config/document.h"

/* With `only`, just the sections of that kind. */
MUST_USE struct config *config_clone(const struct config *config, const struct config_kind *only,
                                     struct error *err);

/* Gives `to` every key that `from` has, at their lines but in the file and layer of `layer`. */
MUST_USE bool config_copy_keys(struct config_section *to, const struct config_section *from,
                               struct config_origin layer, struct error *err);
