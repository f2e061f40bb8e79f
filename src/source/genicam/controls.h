/* The operations of source/controls.h, and the listing, for a GenICam camera. */
#pragma once

#include "source/controls.h"

/* A handle uses the connection of the running capture. */
extern const struct control_ops genicam_control_ops;

bool genicam_list_cameras(const char *path, FILE *out, struct error *err);
