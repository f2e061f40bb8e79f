/* The raw frames of an HDF5 recording, as a source to which the file source hands over. */
#pragma once

#include "source/source.h"

/* As a source_type's `open`. It sets the source's `delegate`. */
enum source_result recording_source_open(const struct source_settings *settings,
                                         struct source **opened, struct error *err);
