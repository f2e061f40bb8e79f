/* Splits an expression into numbers, names and signs. Part of expression_parse. */
#pragma once

#include "base/buffer.h"
#include "calc/expression.h"
#include "calc/grammar.h"

struct token {
    struct slice text; /* A call's is the function's name. */
    enum operation operation;
    double number;
    uint32_t depth; /* Of the brackets round it. */
};

struct tokens {
    int count;
    struct symbol symbols[GRAMMAR_MOST_SYMBOLS];
    struct token list[GRAMMAR_MOST_SYMBOLS];
};

/* On failure, `*at` is the place of the mistake. */
MUST_USE bool tokens_read(const char *text, const struct registry *section_names,
                          struct tokens *tokens, const char **at, struct error *err);

/* With a space round each binary operator and after each comma, and keywords and fields in lower
 * case. */
void tokens_print(const struct tokens *tokens, struct buffer *out);
