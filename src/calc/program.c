#include "calc/program.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "calc/grammar.h"
#include "calc/step.h"
#include "roi/layout.h"

struct step_list {
    struct step *steps;
    size_t count, capacity;
};

/* A calculation that the program has. */
struct known {
    struct known *next;
    struct term term;
    struct window *window; /* NULL for most. */
};

struct program {
    struct step_list per_frame;
    double *values; /* The first is always null. */
    struct window **windows;
    size_t value_count, window_count;

    size_t value_capacity, window_capacity;
    struct step_list per_reference;
    const struct plan *plan;
    const struct program *previous;
    struct wire_layout layout;
    struct wire_section *sections; /* The layout's, unless those are the plan's. */
    struct wire_roi frame;         /* The one ROI of each [calc]. */
    struct term *keys;             /* For each of their fields, in the record's order. */
    struct registry section_names, fingerprints;
    struct known *known;
    size_t window_frames;
};

/* FNV-1a. */
static uint64_t mix(uint64_t hash, const void *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static uint64_t fingerprint_of(const struct expression_node *node, struct term left,
                               struct term right)
{
    uint64_t parts[] = {node->operation, node->is_reference, left.fingerprint, right.fingerprint};
    uint64_t hash = mix(UINT64_C(0xcbf29ce484222325), parts, sizeof parts);
    if (!operation_reads_field(node->operation))
        return mix(hash, &node->number, sizeof node->number);
    struct field_name name = node_field_name(node);
    return mix(hash, &name, sizeof name);
}

struct key {
    char text[17];
};

static struct key key_of(uint64_t fingerprint)
{
    struct key key;
    snprintf(key.text, sizeof key.text, "%" PRIx64, fingerprint);
    return key;
}

static const struct known *find_known(const struct program *program, uint64_t fingerprint)
{
    return program ? registry_find(&program->fingerprints, key_of(fingerprint).text) : NULL;
}

static bool add_value(struct program *program, double value, struct error *err)
{
    double *values = memory_grow(program->values, &program->value_capacity,
                                 program->value_count + 1, sizeof *values, "the expressions", err);
    if (!values)
        return false;
    program->values = values;
    values[program->value_count++] = value;
    return true;
}

static struct known *add_known(struct program *program, uint64_t fingerprint, double value,
                               struct error *err)
{
    struct known *known = memory_new(1, sizeof *known, "the expressions", err);
    if (!known)
        return NULL;
    *known = (struct known){program->known, {(uint32_t)program->value_count, false, fingerprint}};
    program->known = known;
    return add_value(program, value, err) &&
                   registry_add(&program->fingerprints, key_of(fingerprint).text, known, err)
               ? known
               : NULL;
}

static bool add_step(struct step_list *list, struct step step, struct error *err)
{
    struct step *steps = memory_grow(list->steps, &list->capacity, list->count + 1, sizeof step,
                                     "the expressions", err);
    if (!steps)
        return false;
    list->steps = steps;
    steps[list->count++] = step;
    return true;
}

/* Cells and labels stand in the order of their numbers. */
static int compare_suffix(const void *suffix, const void *roi)
{
    return strverscmp(suffix, ((const struct wire_roi *)roi)->suffix);
}

/* The section and the field have been checked with the settings. */
static bool find_cells(const struct program *program, const struct expression_node *node,
                       struct cells *cells, struct error *err)
{
    struct field_name name = node_field_name(node);
    const struct wire_section *section = registry_find(&program->section_names, name.section);
    const struct wire_field *field = section->fields;
    while (strcmp(field->name, name.field) != 0)
        field++;
    *cells = (struct cells){section->offset + field->offset, section->count, section->stride,
                            field->type == FIELD_INTEGER};
    if (node->operation != OP_FIELD)
        return true;

    const struct wire_roi *roi =
        bsearch(name.suffix, section->rois, section->count, sizeof *roi, compare_suffix);
    if (!roi)
        return error_set_config(err, "there is no %s%s; its labels run from %s%s to %s%s",
                                section->name, name.suffix, section->name, section->rois[0].suffix,
                                section->name, section->rois[section->count - 1].suffix);
    cells->offset += (uint32_t)(roi - section->rois) * section->stride;
    cells->count = 1;
    return true;
}

static bool add_window(struct program *program, struct known *known, uint32_t length,
                       struct error *err)
{
    if ((program->window_frames += length) > PROGRAM_MOST_WINDOW_FRAMES)
        return error_set_config(err, "with this the windows pass the limit of %d frames in all",
                                PROGRAM_MOST_WINDOW_FRAMES);
    struct window **windows =
        memory_grow(program->windows, &program->window_capacity, program->window_count + 1,
                    sizeof(struct window *), "the expressions", err);
    if (!windows)
        return false;
    program->windows = windows;
    const struct known *before = find_known(program->previous, known->term.fingerprint);
    known->window = before ? window_hold(before->window) : window_create(length, err);
    windows[program->window_count++] = known->window;
    return known->window != NULL;
}

static bool add_node(struct program *program, const struct expression_node *node, struct term left,
                     struct term right, struct term *term, struct error *err)
{
    enum operation operation = node->operation;
    struct step step = {operation, .left = left.index, .right = right.index};
    if (operation_reads_field(operation) && !find_cells(program, node, &step.cells, err))
        return false;
    /* A key stands for its expression, so a window over it starts again when that changes. */
    uint32_t first_key = program->plan->layout.record_bytes;
    if (step.cells.offset >= first_key)
        left = program->keys[(step.cells.offset - first_key) / sizeof(double)];

    uint64_t fingerprint = fingerprint_of(node, left, right);
    const struct known *found = find_known(program, fingerprint);
    if (found) {
        *term = found->term;
        return true;
    }
    struct known *known =
        add_known(program, fingerprint, operation == OP_NUMBER ? node->number : NAN, err);
    if (!known)
        return false;
    known->term.is_integer = operation == OP_FIELD && step.cells.is_integer;
    *term = known->term;
    step.result = term->index;
    if (operation_has_window(operation)) {
        if (!add_window(program, known, (uint32_t)node->number, err))
            return false;
        step.window = known->window;
    }
    return operation == OP_NUMBER ||
           add_step(node->is_reference ? &program->per_reference : &program->per_frame, step, err);
}

static bool index_sections(struct program *program, struct error *err)
{
    for (size_t i = 0; i < program->layout.section_count; i++) {
        const struct wire_section *section = &program->layout.sections[i];
        if (!registry_add(&program->section_names, section->name, section, err))
            return false;
    }
    return true;
}

bool program_add(struct program *program, const struct expression *expression, struct term *whole,
                 struct term *left, struct error *err)
{
    if (!program->section_names.root && !index_sections(program, err))
        return false;
    struct term terms[GRAMMAR_MOST_SYMBOLS], null = {0};
    for (size_t i = 0; i < expression->node_count; i++) {
        const struct expression_node *node = &expression->nodes[i];
        bool is_leaf = node->operation == OP_NUMBER || operation_reads_field(node->operation);
        if (!add_node(program, node, is_leaf ? null : terms[node->left],
                      is_leaf ? null : terms[node->right], &terms[i], err))
            return is_leaf ? expression_blame(expression, node->name.start, err)
                           : config_blame(err, expression->section, expression->key);
        *whole = terms[i];
        if (left)
            *left = operation_compares(node->operation) ? terms[node->left] : null;
    }
    return true;
}

static bool add_sections(struct program *program, const struct calc_list *calcs, struct error *err)
{
    struct wire_layout *layout = &program->layout;
    struct wire_section *sections = program->sections = memory_new(
        layout->section_count + calcs->count, sizeof *sections, "the record's layout", err);
    if (!sections)
        return false;
    layout->sections = memcpy(sections, layout->sections, layout->section_count * sizeof *sections);

    const struct plane *plane = &program->plan->plane;
    program->frame = (struct wire_roi){.width = plane->width, .height = plane->height};
    for (size_t i = 0; i < calcs->count; i++) {
        const struct calc_settings *calc = &calcs->sections[i];
        uint32_t bytes = (uint32_t)(calc->count * sizeof(double));
        sections[layout->section_count++] = (struct wire_section){
            .name = calc->roi.name,
            .box = {0, 0, plane->width, plane->height},
            .count = 1,
            .offset = layout->record_bytes,
            .stride = bytes,
            .rois = &program->frame,
            .fields = calc->fields,
            .field_count = calc->count,
        };
        if (!layout_check_bytes(layout->record_bytes += bytes, err))
            return config_blame(err, calc->roi.section, NULL);
    }
    return true;
}

/* The step that calculates a key writes it to the record too, if that step is the key's own. */
static bool store(struct program *program, struct term term, uint32_t offset, struct error *err)
{
    struct step_list *list = &program->per_frame;
    struct step *last = list->count > 0 ? &list->steps[list->count - 1] : NULL;
    if (!last || last->result != term.index || last->destination)
        return add_step(list, (struct step){OP_PLUS, term.index, term.index, .destination = offset},
                        err);
    last->destination = offset;
    return true;
}

static bool add_calcs(struct program *program, const struct calc_list *calcs, struct error *err)
{
    uint32_t offset = program->layout.record_bytes;
    struct term *key = program->keys =
        memory_new(calcs->key_count, sizeof *key, "the expressions", err);
    if (!key || !add_sections(program, calcs, err))
        return false;
    for (size_t i = 0; i < calcs->count; i++) {
        for (size_t j = 0; j < calcs->sections[i].count; j++, key++, offset += FIELD_ALIGNMENT) {
            if (!program_add(program, &calcs->sections[i].expressions[j], key, NULL, err) ||
                !store(program, *key, offset, err))
                return false;
        }
    }
    return true;
}

struct program *program_create(const struct plan *plan, const struct calc_list *calcs,
                               const struct program *previous, struct error *err)
{
    struct program *program = memory_new(1, sizeof *program, "the expressions", err);
    if (!program)
        return NULL;
    *program = (struct program){.plan = plan, .previous = previous, .layout = plan->layout};
    if (add_value(program, NAN, err) && (calcs->count == 0 || add_calcs(program, calcs, err)))
        return program;
    program_destroy(program);
    return NULL;
}

void program_destroy(struct program *program)
{
    if (!program)
        return;
    for (struct known *known = program->known, *next; known; known = next) {
        next = known->next;
        window_release(known->window);
        free(known);
    }
    registry_clear(&program->fingerprints);
    registry_clear(&program->section_names);
    free(program->windows);
    free(program->keys);
    free(program->sections);
    free(program->per_reference.steps);
    free(program->per_frame.steps);
    free(program->values);
    free(program);
}

struct wire_layout program_layout(const struct program *program)
{
    return program->layout;
}

void program_mark_fields(const struct program *program, bool *is_read)
{
    for (size_t i = 0; i < program->per_frame.count; i++) {
        const struct step *step = &program->per_frame.steps[i];
        for (size_t j = 0; operation_reads_field(step->operation) && j < step->cells.count; j++)
            is_read[(step->cells.offset + j * step->cells.stride) / FIELD_ALIGNMENT] = true;
    }
}

bool program_refers_to_plugin(const struct program *program)
{
    for (size_t i = 0; i < program->per_reference.count; i++) {
        if (layout_measure_at(program->plan, program->per_reference.steps[i].cells.offset)->run)
            return true;
    }
    return false;
}

const struct plan_section *program_refers_to_colour(const struct program *program)
{
    for (size_t i = 0; i < program->per_reference.count; i++) {
        const struct plan_roi *roi =
            layout_roi_at(program->plan, program->per_reference.steps[i].cells.offset);
        if (roi->section->channel != CHANNEL_LUMA)
            return roi->section;
    }
    return NULL;
}

void program_set_reference(struct program *program, uint8_t *record)
{
    steps_run(program->per_reference.steps, program->per_reference.count, program->values, record);
}

void program_run(struct program *program, struct record_header *record)
{
    /* By now the frame's pixels have pushed the program out of the caches. */
    prefetch(program->per_frame.steps, program->per_frame.count * sizeof(struct step));
    prefetch(program->values, program->value_count * sizeof(double));
    windows_prefetch(program->windows, program->window_count);
    steps_run(program->per_frame.steps, program->per_frame.count, program->values,
              (uint8_t *)record);
}

double program_value(const struct program *program, struct term term)
{
    return program->values[term.index];
}
