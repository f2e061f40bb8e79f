/* The synthetic source's exposure and gain. Like a camera's, they exist once, apart from the open
 * source, and keep their values until they are set again.
 *
 * Threads: any. Reading them neither blocks nor allocates. */
#pragma once

#include "source/controls.h"

/* Each as a multiple of its default. */
struct synthetic_factors {
    double exposure, gain;
};

struct synthetic_factors synthetic_controls_read(void);

/* Checks [controls] without setting anything. */
MUST_USE bool synthetic_controls_check(const struct config_section *section, struct error *err);

/* Sets the controls that a checked section gives, and the others to their defaults. */
void synthetic_controls_apply(const struct config_section *section);

extern const struct control_ops synthetic_control_ops;
