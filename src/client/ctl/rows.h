/* The chosen fields of the latest frame, written as the daemon writes them. */
#pragma once

#include "base/buffer.h"
#include "client/ctl/selection.h"

/* The value of a frame's "rois". */
void rows_append_json_rois(struct buffer *out, const struct selection *selection);

/* Each of the others is a whole line, of the message that the client has just returned. */
void rows_append_json_frame(struct buffer *out, const struct selection *selection,
                            const struct roicast *client);

/* With only the sections and fields that are chosen. One of which some ROIs are stays whole. */
void rows_append_json_hello(struct buffer *out, const struct selection *selection,
                            const struct roicast *client);

/* These leave out arrays. */
void rows_append_csv_header(struct buffer *out, const struct selection *selection);
void rows_append_csv_frame(struct buffer *out, const struct selection *selection,
                           const struct roicast *client);
void rows_append_csv_gap(struct buffer *out, const struct selection *selection,
                         struct roicast *client);
