/* Turns a JSON frame into the record that the binary encoding would have sent, so that fields are
 * read in one way. */
#pragma once

#include "client/lib/layout.h"

/* `record` has the layout's `record_bytes`. What the frame lacks is null, and what the layout lacks
 * is passed over. False if a value is of the wrong sort. */
MUST_USE bool json_record_read(const struct layout *layout, struct scan frame, uint8_t *record);
