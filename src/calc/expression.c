#include "calc/expression.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "calc/tokens.h"

/* Turns the tree of tokens into nodes. Each function leaves its subtree's root as the last node. */
struct builder {
    struct tokens tokens;
    struct expression *expression;
    struct error *err;
};

#define refuse(builder, token, ...)                                                                \
    (error_format((builder)->err, ERROR_CONFIG, 0, __VA_ARGS__),                                   \
     expression_blame((builder)->expression, (token)->text.start, (builder)->err))

static uint16_t last_index(const struct builder *builder)
{
    return (uint16_t)(builder->expression->node_count - 1);
}

static struct expression_node *last_node(const struct builder *builder)
{
    return &builder->expression->nodes[last_index(builder)];
}

static bool add_node(struct builder *builder, struct expression_node node)
{
    builder->expression->nodes[builder->expression->node_count++] = node;
    return true;
}

static int count_operands(const struct builder *builder, int index)
{
    const struct symbol *symbols = builder->tokens.symbols;
    int count = 0;
    for (int i = symbols[index].first_operand; i != NO_SYMBOL; i = symbols[i].next_operand)
        count++;
    return count;
}

/* For a function of the field that is the last node. */
static bool apply_to_field(struct builder *builder, const struct token *token,
                           enum operation operation)
{
    struct expression_node *field = last_node(builder);
    if (operation == OP_REFERENCE && operation_reads_field(field->operation))
        field->is_reference = true;
    else if (field->operation == OP_FIELD)
        field->operation = operation;
    else
        return refuse(builder, token, "%.*s takes the name of a field, such as %s%s",
                      SHOW_SLICE(token->text), operation == OP_REFERENCE ? "beam.x" : "spots.x",
                      operation != token->operation ? ", or several values" : "");
    return true;
}

static bool add_window(struct builder *builder, const struct token *token, int length_index)
{
    double frames = 1;
    if (token->operation != OP_PREVIOUS) {
        const struct token *length = &builder->tokens.list[length_index];
        frames = length->number;
        if (frames < 1 || frames > WINDOW_MOST_FRAMES || frames != floor(frames))
            return refuse(builder, length, "a window is a whole number of frames, from 1 to %d",
                          WINDOW_MOST_FRAMES);
    }
    uint16_t operand = last_index(builder);
    return add_node(builder,
                    (struct expression_node){token->operation, operand, operand, .number = frames});
}

static bool check_operands(struct builder *builder, int index)
{
    const struct token *token = &builder->tokens.list[index];
    const struct token *first = &builder->tokens.list[builder->tokens.symbols[index].first_operand];
    enum operation operation = token->operation;
    if (operation_compares(operation) && operation_compares(first->operation) &&
        first->depth == token->depth)
        return refuse(builder, token, "comparisons do not chain; join them with and");

    bool takes_two = operation == OP_MOVING_MEAN || operation == OP_MOVING_STD ||
                     (operation >= OP_ADD && operation <= OP_UNEQUAL);
    int count = count_operands(builder, index);
    return operation == OP_MIN || operation == OP_MAX || count == 1 + takes_two ||
           refuse(builder, token, "%.*s takes %s, not %d", SHOW_SLICE(token->text),
                  takes_two ? "two values" : "one value", count);
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is at most GRAMMAR_MOST_SYMBOLS. */
static bool build(struct builder *builder, int index)
{
    const struct symbol *symbols = builder->tokens.symbols;
    const struct token *token = &builder->tokens.list[index];
    enum operation operation = token->operation;
    if (symbols[index].kind == SYMBOL_OPERAND)
        return add_node(builder, (struct expression_node){operation, .number = token->number,
                                                          .name = token->text});
    if (!check_operands(builder, index) || !build(builder, symbols[index].first_operand))
        return false;

    int next = symbols[symbols[index].first_operand].next_operand;
    if (operation == OP_PLUS)
        return true;
    if (operation_has_window(operation))
        return add_window(builder, token, next);
    if (next == NO_SYMBOL && (operation == OP_MIN || operation == OP_MAX))
        return apply_to_field(builder, token, operation == OP_MIN ? OP_CELLS_MIN : OP_CELLS_MAX);
    if (operation == OP_REFERENCE || operation_reads_field(operation))
        return apply_to_field(builder, token, operation);
    if (next == NO_SYMBOL)
        return add_node(
            builder, (struct expression_node){operation, last_index(builder), last_index(builder)});
    for (; next != NO_SYMBOL; next = symbols[next].next_operand) {
        uint16_t left = last_index(builder);
        if (!build(builder, next))
            return false;
        add_node(builder, (struct expression_node){operation, left, last_index(builder)});
    }
    return true;
}

static bool refuse_unexpected(struct builder *builder, int index, const char *end)
{
    const struct tokens *tokens = &builder->tokens;
    enum symbol_kind before = index > 0 ? tokens->symbols[index - 1].kind : SYMBOL_OPEN;
    bool wants_operand = before != SYMBOL_OPERAND && before != SYMBOL_CLOSE;
    if (index == tokens->count)
        return refuse(builder, &(struct token){{end}}, "%s is missing at the end",
                      wants_operand ? "a number or a name" : "a closing bracket");
    const struct token *token = &tokens->list[index];
    if (wants_operand && tokens->symbols[index].kind == SYMBOL_NOT)
        return refuse(builder, token, "put brackets round this not and its condition");
    return refuse(builder, token, "%s is missing before '%.*s'",
                  wants_operand ? "a number or a name" : "an operator", SHOW_SLICE(token->text));
}

static bool parse(struct builder *builder, const char *text, const struct registry *section_names)
{
    struct expression *expression = builder->expression;
    struct tokens *tokens = &builder->tokens;
    struct error *err = builder->err;
    const char *at;
    if (strlen(text) > EXPRESSION_MOST_BYTES)
        return config_fail(err, expression->section, expression->key,
                           "this is longer than the limit of %d bytes", EXPRESSION_MOST_BYTES);
    if (!tokens_read(text, section_names, tokens, &at, err))
        return expression_blame(expression, at, err);

    int root = 0;
    enum grammar_result result = tokens->count > 0
                                     ? grammar_parse(tokens->symbols, tokens->count, &root)
                                     : GRAMMAR_UNEXPECTED;
    if (result == GRAMMAR_UNEXPECTED)
        return refuse_unexpected(builder, root, at);
    struct buffer printed = {0};
    tokens_print(tokens, &printed);
    expression->text = printed.data;
    if (result == GRAMMAR_NO_MEMORY || printed.has_failed)
        return error_set_errno(err, ENOMEM, "cannot parse an expression");
    expression->nodes =
        memory_new((size_t)tokens->count, sizeof *expression->nodes, "an expression", err);
    return expression->nodes && build(builder, root);
}

bool expression_parse(const struct config_section *section, const char *key,
                      const struct registry *section_names, struct expression *expression,
                      struct error *err)
{
    *expression = (struct expression){section, key};
    struct builder *builder = memory_new(1, sizeof *builder, "an expression", err);
    if (!builder)
        return false;
    builder->expression = expression;
    builder->err = err;
    bool is_parsed = parse(builder, config_entry_of(section, key)->value, section_names);
    free(builder);
    return is_parsed;
}

void expression_free(struct expression *expression)
{
    free(expression->nodes);
    free(expression->text);
}

bool expression_blame(const struct expression *expression, const char *at, struct error *err)
{
    const struct config_entry *entry = config_entry_of(expression->section, expression->key);
    struct slice before = {entry->value, (size_t)(at - entry->value)};
    error_prepend(err, "column %zu", entry->origin.indent + slice_characters(before) + 1);
    return config_blame(err, expression->section, expression->key);
}

struct field_name node_field_name(const struct expression_node *node)
{
    const char *start = node->name.start, *end = start + node->name.length;
    const char *first = memchr(start, '.', node->name.length);
    const char *last = memrchr(start, '.', node->name.length);
    const char *field = last ? last + 1 : start;
    struct field_name name = {""};
    if (first) {
        snprintf(name.section, sizeof name.section, "%.*s", (int)(first - start), start);
        snprintf(name.suffix, sizeof name.suffix, "%.*s", (int)(last - first), first);
    }
    for (size_t i = 0; field + i < end && i + 1 < sizeof name.field; i++)
        name.field[i] = (char)tolower((unsigned char)field[i]);
    return name;
}
