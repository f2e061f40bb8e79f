/* Arranges an expression's tokens into a tree, with muparser. Both C and C++ include this.
 *
 * Threads: any. It allocates. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

enum symbol_kind {
    SYMBOL_OPERAND,
    SYMBOL_CALL, /* A function's name with its opening bracket. */
    SYMBOL_OPEN,
    SYMBOL_COMMA,
    SYMBOL_CLOSE,
    /* The operators, from the loosest to the tightest. The last two bind alike. */
    SYMBOL_OR,
    SYMBOL_AND,
    SYMBOL_NOT,
    SYMBOL_COMPARISON,
    SYMBOL_SUM,
    SYMBOL_PRODUCT,
    SYMBOL_SIGN,
    SYMBOL_POWER,
};

enum { GRAMMAR_MOST_SYMBOLS = 500, NO_SYMBOL = -1 };

struct symbol {
    enum symbol_kind kind;
    /* The result: an operator's or a call's operands are a list of indices, ended by NO_SYMBOL. */
    int first_operand, next_operand;
};

enum grammar_result { GRAMMAR_TREE, GRAMMAR_UNEXPECTED, GRAMMAR_NO_MEMORY };

/* Commas must stand only in calls. `index` becomes that of the root, or of the symbol that is
 * unexpected, where `count` means the end. */
enum grammar_result grammar_parse(struct symbol *symbols, int count, int *index);

#ifdef __cplusplus
}
#endif
