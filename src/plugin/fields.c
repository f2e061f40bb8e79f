#include "plugin/fields.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "config/words.h"
#include "roi/layout.h"
#include "wire/message.h"

static const struct {
    size_t bytes;
    enum field_type array_type; /* On the wire. A single integer of any size is FIELD_INTEGER. */
} dtypes[] = {
    [ROICAST_U8] = {1, FIELD_BYTES},    [ROICAST_U16] = {2, FIELD_WORDS},
    [ROICAST_U32] = {4, FIELD_INTEGER}, [ROICAST_I32] = {4, FIELD_INTEGER},
    [ROICAST_I64] = {8, FIELD_INTEGER}, [ROICAST_F32] = {4, FIELD_REAL},
    [ROICAST_F64] = {8, FIELD_REAL},
};

static bool check_name(const struct plugin_fields *fields, const char *name, struct error *err)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (length == 0 || length >= WIRE_NAME_BYTES || name[length])
        return error_set_config(err, "a name takes 1 to %d lower-case letters, digits and _",
                                WIRE_NAME_BYTES - 1);
    if (wire_is_first_array_name(name))
        return error_set_config(err, "that name is kept for a built-in array; choose another");
    for (size_t i = 0; i < fields->count; i++) {
        if (strcmp(fields->list[i].wire.name, name) == 0)
            return error_set_config(err, "it is added twice");
    }
    return fields->count < WIRE_MAX_FIELDS ||
           error_set_config(err, "this is one more than the limit of %d fields", WIRE_MAX_FIELDS);
}

static bool check_unit(const char *unit, struct error *err)
{
    bool is_text = strlen(unit) < WIRE_UNIT_BYTES && utf8_is_one_line(unit);
    return is_text || error_set_config(err, "a unit takes up to %d bytes of UTF-8, on one line",
                                       WIRE_UNIT_BYTES - 1);
}

static bool count_elements(const uint32_t shape[WIRE_MAX_AXES], uint32_t *length, struct error *err)
{
    uint64_t count = 1;
    for (size_t i = 0; i < WIRE_MAX_AXES; i++) {
        if (i > 0 && shape[i] > 0 && shape[i - 1] == 0)
            return error_set_config(err, "its shape has an axis of length 0");
        count *= MAX(shape[i], 1);
        if (!layout_check_bytes(count, err))
            return false;
    }
    *length = (uint32_t)count;
    return true;
}

/* Clients of the first release cannot tell an array of one element from a number. */
static void set_shape(struct plugin_field *field, const uint32_t shape[WIRE_MAX_AXES],
                      uint32_t length)
{
    enum field_type type = dtypes[field->dtype].array_type;
    field->wire.type = length > 1 || type == FIELD_REAL ? type : FIELD_INTEGER;
    field->wire.length = length;
    for (size_t i = 0; i < WIRE_MAX_AXES; i++)
        field->wire.shape[i] = length > 1 ? shape[i] : 0;
}

static bool describe(const struct plugin_fields *fields, const struct roicast_field_spec *spec,
                     struct plugin_field *field, struct error *err)
{
    const char *name = spec->name ? spec->name : "", *unit = spec->unit ? spec->unit : "";
    if (spec->dtype == 0 || spec->dtype >= COUNT_OF(dtypes))
        return error_set_config(err, "its dtype is none of enum roicast_dtype");
    if (!check_name(fields, name, err) || !check_unit(unit, err) ||
        !count_elements(spec->shape, &field->length, err))
        return false;

    snprintf(field->wire.name, sizeof field->wire.name, "%s", name);
    snprintf(field->wire.unit, sizeof field->wire.unit, "%s", unit);
    field->dtype = spec->dtype;
    field->tolerance = spec->tolerance;
    field->offset = (uint32_t)fields->result_bytes;
    set_shape(field, spec->shape, field->length);
    return layout_check_bytes(field->offset + field->length * dtypes[field->dtype].bytes, err);
}

bool plugin_fields_add(struct plugin_fields *fields, const struct roicast_field_spec *spec,
                       struct error *err)
{
    struct plugin_field field = {0};
    if (!describe(fields, spec, &field, err))
        return error_add_context(err, "field '%.60s'", spec->name ? spec->name : "");

    struct plugin_field *list = memory_grow(fields->list, &fields->capacity, fields->count + 1,
                                            sizeof field, "a plugin's fields", err);
    if (!list)
        return false;
    fields->list = list;
    list[fields->count++] = field;
    fields->result_bytes += round_up(field.length * dtypes[field.dtype].bytes, SUMS_ALIGNMENT);
    return true;
}

bool plugin_fields_merge(struct plugin_fields *first, const struct plugin_fields *other,
                         struct error *err)
{
    bool is_alike = first->count == other->count;
    for (size_t i = 0; is_alike && i < first->count; i++) {
        struct plugin_field *own = &first->list[i];
        const struct plugin_field *theirs = &other->list[i];
        is_alike = own->dtype == theirs->dtype && strcmp(own->wire.name, theirs->wire.name) == 0;
        uint32_t longest = MAX(own->wire.length, theirs->length);
        if (memcmp(own->wire.shape, theirs->wire.shape, sizeof own->wire.shape) != 0)
            set_shape(own, (uint32_t[WIRE_MAX_AXES]){longest}, longest);
    }
    return is_alike || error_set_config(err, "its fields have other names or types than for the "
                                             "first ROI of this section; only shapes may differ");
}

void plugin_fields_clear(const struct plugin_fields *fields, uint8_t *results)
{
    for (const struct plugin_field *field = fields->list; field < fields->list + fields->count;
         field++) {
        /* All ones is -1 and is also a NaN. */
        bool has_null = field->dtype >= ROICAST_I32;
        memset(results + field->offset, has_null ? 0xff : 0,
               field->length * dtypes[field->dtype].bytes);
    }
}

static int64_t integer_at(uint32_t dtype, const void *elements, size_t index)
{
    switch (dtype) {
    case ROICAST_U8:
        return ((const uint8_t *)elements)[index];
    case ROICAST_U16:
        return ((const uint16_t *)elements)[index];
    case ROICAST_U32:
        return ((const uint32_t *)elements)[index];
    case ROICAST_I32:
        return ((const int32_t *)elements)[index];
    default:
        return ((const int64_t *)elements)[index];
    }
}

/* Infinity is null too, since JSON cannot carry it and every encoding must say the same. */
static double real_at(uint32_t dtype, const void *elements, size_t index)
{
    double value = dtype == ROICAST_F64   ? ((const double *)elements)[index]
                   : dtype == ROICAST_F32 ? ((const float *)elements)[index]
                                          : (double)integer_at(dtype, elements, index);
    return isfinite(value) ? value : NAN;
}

void plugin_fields_write(const struct plugin_fields *fields, const struct plugin_fields *first,
                         const uint8_t *results, uint8_t *record)
{
    for (size_t i = 0; i < fields->count; i++) {
        const struct plugin_field *field = &fields->list[i];
        const struct wire_field *wire = &first->list[i].wire;
        const uint8_t *from = results + field->offset;
        size_t bytes = wire_element_bytes(wire->type);
        if (wire->type == FIELD_REAL) {
            for (size_t j = 0; j < field->length; j++)
                ((double *)record)[j] = real_at(field->dtype, from, j);
        } else if (wire->type == FIELD_INTEGER) {
            for (size_t j = 0; j < field->length; j++)
                ((int64_t *)record)[j] = integer_at(field->dtype, from, j);
        } else {
            memcpy(record, from, field->length * bytes);
        }
        wire_fill_nulls(wire->type, record, field->length, wire->length);
        record += round_up(wire->length * bytes, FIELD_ALIGNMENT);
    }
}

static bool compare_field(const struct plugin_field *field, const uint8_t *on_gpu,
                          const uint8_t *on_host, struct error *err)
{
    double largest = 0;
    for (size_t i = 0; i < field->length; i++)
        largest = fmax(largest, fabs(real_at(field->dtype, on_host, i)));
    for (size_t i = 0; i < field->length; i++) {
        double got = real_at(field->dtype, on_gpu, i), wanted = real_at(field->dtype, on_host, i);
        if (isnan(got) != isnan(wanted) || fabs(got - wanted) > field->tolerance * largest)
            return error_set(err, "%s[%zu] is %.17g on the GPU and %.17g on the host",
                             field->wire.name, i, got, wanted);
    }
    return true;
}

bool plugin_fields_compare(const struct plugin_fields *fields, const uint8_t *on_gpu,
                           const uint8_t *on_host, struct error *err)
{
    for (const struct plugin_field *field = fields->list; field < fields->list + fields->count;
         field++) {
        if (!compare_field(field, on_gpu + field->offset, on_host + field->offset, err))
            return false;
    }
    return true;
}
