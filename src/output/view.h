/* What one output shows of the messages: its `messages`, `every`, `rois`, `fields` and
 * `float_bits`.
 *
 * Threads: the event loop's. */
#pragma once

#include "output/settings.h"
#include "roi/settings.h"
#include "wire/message.h"
#include "wire/projection.h"

/* Fill the first member, with zeros after it. */
struct view {
    const struct output_settings *settings;
    struct projection *projection; /* NULL while the records pass as they are. */
};

void view_free(struct view *view);

/* Refuses names in `rois` and `fields` that these ROIs do not have, and arrays in CSV. */
MUST_USE bool view_check_names(const struct output_settings *settings,
                               const struct roi_settings *rois, size_t roi_count,
                               struct error *err);

/* Takes up the layout of a `hello`, and puts its own in that place. */
MUST_USE bool view_greet(struct view *view, struct hello *hello, struct error *err);

/* Sets the flags of all that such a view can show of a frame, as projection_mark_fields does. */
MUST_USE bool view_mark_fields(const struct output_settings *settings,
                               const struct wire_layout *layout, bool *is_read, struct error *err);

/* For any other message: false if it is not to be sent. A frame lasts until the next call. */
MUST_USE bool view_apply(struct view *view, struct message *message);

bool view_shows(const struct output_settings *settings, enum message_type type);
