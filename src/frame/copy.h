/* memcpy for one row of a frame, whose destination is in no cache. */
#pragma once

#include "base/common.h"

void copy_row(uint8_t *out, const uint8_t *in, size_t bytes);
