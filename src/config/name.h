/* Section names: letters of any script, digits, `_` and `-`. None needs escaping in JSON. */
#pragma once

#include "config/words.h"

MUST_USE bool config_check_name(struct slice name, struct error *err);
