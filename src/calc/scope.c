#include "calc/scope.h"

#include <stdlib.h>

#include "base/memory.h"
#include "measure/table.h"
#include "roi/layout.h"

bool scope_open(struct scope *scope, const struct roi_settings *rois, size_t roi_count,
                const struct calc_list *calcs, struct error *err)
{
    *scope = (struct scope){rois, roi_count + calcs->count, roi_count};
    if (calcs->count == 0)
        return true;
    if (!(scope->copies = memory_new(scope->count, sizeof *rois, "the sections' names", err)))
        return false;
    scope->sections = memcpy(scope->copies, rois, roi_count * sizeof *rois);
    for (size_t i = 0; i < calcs->count; i++)
        scope->copies[roi_count + i] = calcs->sections[i].roi;
    return true;
}

void scope_close(struct scope *scope)
{
    registry_clear(&scope->names);
    free(scope->copies);
}

static bool is_calc(const struct scope *scope, const struct roi_settings *section)
{
    return section >= scope->sections + scope->roi_count;
}

bool scope_index(struct scope *scope, struct error *err)
{
    for (const struct roi_settings *section = scope->sections;
         section < scope->sections + scope->count; section++) {
        if (is_calc(scope, section) && registry_find(&scope->names, section->name))
            return config_fail(err, section->section, NULL,
                               "an ROI has this name too; rename one of them");
        if (!registry_add(&scope->names, section->name, section, err))
            return false;
    }
    return true;
}

static bool is_cell(const struct shape *shape, const char *suffix)
{
    char *end, spelt[WIRE_SUFFIX_BYTES];
    unsigned long row = strtoul(suffix + (suffix[0] != '\0'), &end, 10);
    unsigned long column = strtoul(end + (end[0] != '\0'), NULL, 10);
    if (row >= shape->grid.height || column >= shape->grid.width)
        return false;
    layout_name_roi(shape, (uint32_t)(row * shape->grid.width + column), spelt);
    return strcmp(spelt, suffix) == 0;
}

static bool check_suffix(const struct expression_node *node, const struct field_name *name,
                         const struct shape *shape, struct error *err)
{
    const char *section = name->section, *field = name->field;
    if (node->operation != OP_FIELD && name->suffix[0])
        return error_set_config(err, "this function takes all the cells or labels; write %s.%s",
                                section, field);
    if (node->operation != OP_FIELD)
        return true;
    if (shape->grid.width > 0)
        return is_cell(shape, name->suffix) ||
               error_set_config(err,
                                "%s is a grid; name one cell, from %s.0.0 to %s.%u.%u, or take all "
                                "with a function such as mean(%s.%s)",
                                section, section, section, shape->grid.height - 1,
                                shape->grid.width - 1, section, field);
    if (shape->type && shape->type->trace_each)
        return name->suffix[0] || error_set_config(err, "%s has labels; name one, as in %s.1.%s",
                                                   section, section, field);
    return !name->suffix[0] ||
           error_set_config(err, "%s has no cells or labels; write %s.%s", section, section, field);
}

static bool is_measured(const struct roi_settings *roi, const struct measure *type)
{
    for (size_t i = 0; i < roi->measurement_count; i++) {
        if (roi->measurements[i].type == type)
            return true;
    }
    return false;
}

static bool refuse_array(const char *name, struct error *err)
{
    return error_set_config(err, "%s is an array, and an expression takes single numbers", name);
}

static bool check_field(const struct scope *scope, const char *name, const struct roi_settings *roi,
                        struct error *err)
{
    struct wire_field fields[WIRE_MAX_FIELDS];
    bool is_complete;
    size_t count = roi_settings_list_all_fields(roi, fields, &is_complete), number_count = 0;
    const char *numbers[WIRE_MAX_FIELDS + 1];
    for (size_t i = 0; i < count; i++) {
        if (strcmp(fields[i].name, name) == 0)
            return !wire_is_array(&fields[i]) || refuse_array(name, err);
        if (!wire_is_array(&fields[i]))
            numbers[number_count++] = fields[i].name;
    }
    numbers[number_count] = NULL;
    if (!is_complete)
        return true;

    const struct wire_field *field;
    const struct measure *owner = is_calc(scope, roi) ? NULL : measure_with_field(name, &field);
    uint32_t index;
    if (!owner)
        return words_choose(&(struct config_words){.list = numbers}, slice_of(name), "field",
                            &index, err);
    if (wire_is_array(field))
        return refuse_array(name, err);
    if (is_measured(roi, owner))
        return error_set_config(err, "%s has %s only with a background; give it one", roi->name,
                                name);
    return error_set_config(err, "%s does not measure %s; add %s to its measure", roi->name, name,
                            owner->name);
}

/* Its place among the keys of a [calc], or their count. */
static size_t place_of(const struct roi_settings *calc, const char *key)
{
    const struct measure *keys = calc->measurements[0].type;
    size_t place = 0;
    while (place < keys->field_count && strcmp(keys->fields[place].name, key) != 0)
        place++;
    return place;
}

/* The [calc] that has this expression. NULL for a rule's. */
static const struct roi_settings *home_of(const struct scope *scope,
                                          const struct expression *expression)
{
    const struct config_section *section = expression->section;
    return section->kind == &calc_config_kind ? registry_find(&scope->names, section->name) : NULL;
}

static bool check_calculated(const struct scope *scope, const struct expression *expression,
                             const struct expression_node *node, const struct roi_settings *calc,
                             struct error *err)
{
    const struct roi_settings *home = home_of(scope, expression);
    if (node->is_reference)
        return error_set_config(err, "the reference picture has only the ROIs' fields; take "
                                     "reference() of those");
    return !home || calc < home ||
           (calc == home &&
            place_of(calc, node_field_name(node).field) < place_of(home, expression->key)) ||
           error_set_config(err, "%.*s is not calculated yet; a key can use only those before it",
                            SHOW_SLICE(node->name));
}

static bool refuse_section(const struct scope *scope, const char *name, struct error *err)
{
    const char **names = memory_new(scope->count + 1, sizeof *names, "the sections' names", err);
    if (!names)
        return false;
    for (size_t i = 0; i < scope->count; i++)
        names[i] = scope->sections[i].name;
    const char *alike = words_closest(&(struct config_words){.list = names}, slice_of(name));
    error_set_config(err, "there is no enabled [roi %s]; name one that there is, such as %s%s",
                     name, alike ? alike : names[0],
                     strchr(name, '-') ? ". To subtract, put spaces round the -" : "");
    free((void *)names);
    return false;
}

static bool check_name(const struct scope *scope, const struct expression *expression,
                       const struct expression_node *node, struct error *err)
{
    struct field_name name = node_field_name(node);
    const struct roi_settings *home = home_of(scope, expression);
    if (!name.section[0] && home && config_entry_of(home->section, name.field))
        return error_set_config(err, "a key is named with its section; write %s.%s", home->name,
                                name.field);
    if (!name.section[0] || !name.field[0])
        return error_set_config(err, "'%.*s' is not a number or an ROI.FIELD, such as beam.max",
                                SHOW_SLICE(node->name));

    const struct roi_settings *section = registry_find(&scope->names, name.section);
    if (!section)
        return refuse_section(scope, name.section, err);
    return check_suffix(node, &name, &section->shape, err) &&
           check_field(scope, name.field, section, err) &&
           (!is_calc(scope, section) || check_calculated(scope, expression, node, section, err));
}

bool scope_check(const struct scope *scope, const struct expression *expression, struct error *err)
{
    for (size_t i = 0; i < expression->node_count; i++) {
        const struct expression_node *node = &expression->nodes[i];
        if (operation_reads_field(node->operation) && !check_name(scope, expression, node, err))
            return expression_blame(expression, node->name.start, err);
    }
    return true;
}
