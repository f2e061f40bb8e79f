/* An expression of a [calc] or a [rule], parsed. docs/reference/calc.md describes the language.
 *
 * Threads:   parse on any. Afterwards it is read-only.
 * Ownership: it points into the configuration. */
#pragma once

#include "base/registry.h"
#include "config/section.h"

enum { EXPRESSION_MOST_BYTES = 4096, EXPRESSION_MOST_DEPTH = 32, WINDOW_MOST_FRAMES = 1000000 };

enum operation {
    OP_NUMBER,
    /* These read a field: one value, or all the cells or labels of a section. */
    OP_FIELD,
    OP_CELLS_MEAN,
    OP_CELLS_SUM,
    OP_CELLS_RMS,
    OP_CELLS_COUNT,
    OP_CELLS_MIN,
    OP_CELLS_MAX,
    /* These have one operand, and remember earlier frames. */
    OP_PREVIOUS,
    OP_MOVING_MEAN,
    OP_MOVING_STD,
    /* These have one operand. */
    OP_NEGATE,
    OP_NOT,
    OP_ABS,
    OP_SQRT,
    OP_EXP,
    OP_LOG,
    OP_FLOOR,
    OP_ISNULL,
    /* These have two. The comparisons come last. */
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_POWER,
    OP_HYPOT,
    OP_ATAN2,
    OP_MIN,
    OP_MAX,
    OP_AND,
    OP_OR,
    OP_LESS,
    OP_LESS_OR_EQUAL,
    OP_GREATER,
    OP_GREATER_OR_EQUAL,
    OP_EQUAL,
    OP_UNEQUAL,
    /* Only in tokens. */
    OP_PLUS,
    OP_REFERENCE,
};

static inline bool operation_reads_field(enum operation operation)
{
    return operation >= OP_FIELD && operation <= OP_CELLS_MAX;
}

static inline bool operation_has_window(enum operation operation)
{
    return operation >= OP_PREVIOUS && operation <= OP_MOVING_STD;
}

static inline bool operation_compares(enum operation operation)
{
    return operation >= OP_LESS && operation <= OP_UNEQUAL;
}

struct expression_node {
    enum operation operation;
    uint16_t left, right; /* Earlier nodes. With one operand, both are that one. */
    bool is_reference;    /* The field is read in the reference picture. */
    double number;        /* Its value, or a window's length. */
    struct slice name;    /* The field's, as it was written. */
};

/* SECTION.FIELD, with a cell's or a label's numbers in between. Each part has room for one byte
 * more than any true name, so that one that is cut short matches none. */
struct field_name {
    char section[CONFIG_NAME_BYTES + 2];
    char suffix[18];                   /* With its first point. */
    char field[CONFIG_NAME_BYTES + 2]; /* In lower case. */
};

struct field_name node_field_name(const struct expression_node *node);

/* All zeros is no expression. */
struct expression {
    const struct config_section *section;
    const char *key;
    struct expression_node *nodes; /* The last is the root. */
    size_t node_count;
    char *text; /* Spaced in one way, whatever way it was written. */
};

/* Parses the value of a key. A name may hold `-` and start with a digit, so it needs the
 * `section_names`; scope_check refuses names that are wrong. Free it whatever the result. */
MUST_USE bool expression_parse(const struct config_section *section, const char *key,
                               const struct registry *section_names, struct expression *expression,
                               struct error *err);
void expression_free(struct expression *expression);

/* Puts the file, the line, the key and the column of `at` in front of an error. Returns false. */
bool expression_blame(const struct expression *expression, const char *at, struct error *err);
