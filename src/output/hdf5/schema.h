/* What a file needs to know of a hello: its texts, and a column for each dataset of results. It
 * points into nothing else, so the writing thread can keep it. */
#pragma once

#include "config/document.h"
#include "output/hdf5/library.h"
#include "output/output.h"

enum { SCHEMA_MAX_FIELDS = 4096 }; /* Each dataset takes time at every flush. */

struct column {
    char path[sizeof "rois/" + CONFIG_NAME_BYTES + 1 + WIRE_NAME_BYTES];
    char unit[WIRE_UNIT_BYTES];
    enum field_type type;
    /* In a record it has `count` pieces of `bytes` each, `stride` apart from `offset` on. */
    uint32_t offset, count, stride, bytes;
    int rank; /* The first axis is the frame, and has length 0 here. */
    hsize_t dims[HDF5_MAX_AXES];
};

struct schema_group {
    char path[sizeof "rois/" + CONFIG_NAME_BYTES];
    uint32_t box[4];
    uint32_t *labels; /* Or NULL. */
    uint32_t label_count;
};

struct schema {
    struct buffer hello, config;
    uint32_t full_scale;
    double fps;
    uint32_t record_bytes;
    struct schema_group *groups;
    struct column *columns; /* `seq` is the last. */
    size_t group_count, column_count;
};

size_t schema_count_fields(const struct wire_layout *layout);

MUST_USE struct schema *schema_create(const struct output *output, const struct hello *hello,
                                      struct error *err);
void schema_destroy(struct schema *schema); /* Accepts NULL. */
