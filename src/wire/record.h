/* The frame record: one frame's results, in the bytes that the binary encoding sends. A layout
 * describes its fields, and both encodings work from that description alone. */
#pragma once

#include <math.h>
#include <string.h>

#include "base/common.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "records are little-endian in memory");

#define WIRE_MAX_RECORD_BYTES (32 * MIB)

/* Clients of the first release read no more fields in a section, and no longer names. */
enum { WIRE_MAX_FIELDS = 256, WIRE_NAME_BYTES = 41 };
enum { WIRE_UNIT_BYTES = 32, WIRE_MAX_AXES = 4, WIRE_SUFFIX_BYTES = 16, WIRE_NULL_INTEGER = -1 };

enum { FIELD_ALIGNMENT = 8 }; /* But for a projection, which packs its fields. */

struct record_header {
    uint64_t seq;
    int64_t time_us, mono_us;
    uint32_t layout, zero;
};

enum field_type {
    FIELD_INTEGER,    /* int64_t; -1 is null. */
    FIELD_REAL,       /* double; NaN is null. */
    FIELD_SHORT_REAL, /* float, likewise. Only in a projection for the binary encoding. */
    FIELD_BYTES,      /* base64 in JSON. */
    FIELD_WORDS,      /* uint16_t, likewise. */
};

/* In a shape: the width or the height of each ROI's own box. */
#define AXIS_WIDTH UINT32_MAX
#define AXIS_HEIGHT (UINT32_MAX - 1)

/* How a calibration changes a field, which a measurement writes as doubles in pixels. */
enum dimension {
    DIMENSION_NONE,
    DIMENSION_X, /* A position in the frame. */
    DIMENSION_Y,
    DIMENSION_LENGTH,
    DIMENSION_AREA,
};

/* A position becomes (position - origin) * pixel_size. All zeros is none. */
struct calibration {
    double pixel_size;
    struct point {
        double x, y;
    } origin;
    const char *unit;
};

struct wire_field {
    char name[WIRE_NAME_BYTES];
    enum field_type type;
    /* The lengths of an array's axes, slowest first, and then zeros. All zeros is one number. */
    uint32_t shape[WIRE_MAX_AXES];
    char unit[WIRE_UNIT_BYTES]; /* Empty for none. */
    enum dimension dimension;   /* With one, a layout sets the unit. Not sent. */

    /* A layout fills in the rest. */
    uint32_t offset; /* From the start of its ROI. */
    uint32_t length; /* In elements: the longest among the section's ROIs. */
    uint32_t name_length;
};

struct wire_roi {
    char suffix[WIRE_SUFFIX_BYTES];      /* What follows the section's name. */
    uint32_t label, x, y, width, height; /* The last four are its box. */
};

/* The ROIs of one configuration section. */
struct wire_section {
    const char *name;
    uint32_t box[4];
    uint32_t grid[2]; /* Columns and rows; 0 for none. */
    bool has_labels;
    uint32_t count, offset, stride;
    const struct wire_roi *rois;
    const struct wire_field *fields;
    size_t field_count;
};

struct wire_layout {
    uint32_t number;
    uint32_t record_bytes;
    const struct wire_section *sections;
    size_t section_count;
};

static inline size_t wire_element_bytes(enum field_type type)
{
    return type == FIELD_BYTES ? 1 : type == FIELD_WORDS ? 2 : type == FIELD_SHORT_REAL ? 4 : 8;
}

/* Sets a field's elements from `first` up to `end` to null, which in bytes and words is 0. */
static inline void wire_fill_nulls(enum field_type type, void *elements, size_t first, size_t end)
{
    size_t bytes = wire_element_bytes(type);
    for (size_t i = first; type == FIELD_REAL && i < end; i++)
        ((double *)elements)[i] = NAN;
    if (type != FIELD_REAL && first < end)
        memset((uint8_t *)elements + first * bytes, type == FIELD_INTEGER ? 0xff : 0,
               (end - first) * bytes);
}

static inline bool wire_is_array(const struct wire_field *field)
{
    return field->shape[0] != 0;
}

/* An axis of a shape, in this ROI. */
static inline uint32_t wire_axis(uint32_t axis, const struct wire_roi *roi)
{
    return axis == AXIS_WIDTH ? roi->width : axis == AXIS_HEIGHT ? roi->height : axis;
}

/* The elements that this ROI has. */
static inline uint32_t wire_length(const struct wire_field *field, const struct wire_roi *roi)
{
    uint32_t length = 1;
    for (size_t i = 0; i < WIRE_MAX_AXES && field->shape[i]; i++)
        length *= wire_axis(field->shape[i], roi);
    return length;
}
