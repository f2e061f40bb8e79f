/* The fields that one instance of a plugin declares, and their way from its results to a record. */
#pragma once

#include "base/error.h"
#include "roicast/plugin.h"
#include "wire/record.h"

struct plugin_field {
    struct wire_field wire; /* As clients get it. */
    uint32_t dtype;         /* enum roicast_dtype */
    uint32_t offset;        /* In the instance's results. */
    uint32_t length;        /* In elements. */
    double tolerance;
};

/* All zeros is none. Release `list` with free(). */
struct plugin_fields {
    struct plugin_field *list;
    size_t count, capacity;
    size_t result_bytes;
};

MUST_USE bool plugin_fields_add(struct plugin_fields *fields, const struct roicast_field_spec *spec,
                                struct error *err);

/* A section has one layout, which `first` describes. This widens it for another of its ROIs. */
MUST_USE bool plugin_fields_merge(struct plugin_fields *first, const struct plugin_fields *other,
                                  struct error *err);

/* These two are real-time. The first sets one frame's results to null. */
void plugin_fields_clear(const struct plugin_fields *fields, uint8_t *results);
void plugin_fields_write(const struct plugin_fields *fields, const struct plugin_fields *first,
                         const uint8_t *results, uint8_t *record);

/* Whether two sets of results agree within each field's tolerance. */
MUST_USE bool plugin_fields_compare(const struct plugin_fields *fields, const uint8_t *on_gpu,
                                    const uint8_t *on_host, struct error *err);
