/* muparser's own operators assign, and take NaN for false, so it never sees the user's text. It
 * gets a formula in which each operand is a symbol's index and each operator is a callback, and
 * evaluating that once links the tree. Nothing of it is left to run while frames flow.
 *
 * This file is C++ because muparser 2.2.3 builds its C interface only on Windows, and because that
 * interface lets std::bad_alloc escape. */
#include "calc/grammar.h"

#include <algorithm>
#include <cstdlib>
#include <muParserBase.h>
#include <string>

namespace
{

/* Each symbol takes this much of the formula, so that a position there gives its index. */
constexpr int SYMBOL_WIDTH = 10;

struct tree {
    symbol *symbols;
    int last[GRAMMAR_MOST_SYMBOLS]; /* The last symbol under each, apart from brackets. */
    int misplaced;                  /* A `not` that needs brackets, or NO_SYMBOL. */
};

/* The callbacks of muparser 2.2 take no context. */
thread_local tree *current;

bool awaits_operand(int index)
{
    const symbol &own = current->symbols[index];
    return (own.kind == SYMBOL_NOT || own.kind == SYMBOL_SIGN) && own.first_operand == NO_SYMBOL;
}

/* The first value is the index of the parent, and the rest are those of its operands. */
double link(const double *values, int count)
{
    int parent = static_cast<int>(values[0]);
    int *next = &current->symbols[parent].first_operand;
    for (int i = 1; i < count; i++) {
        int operand = static_cast<int>(values[i]);
        if (current->misplaced == NO_SYMBOL && awaits_operand(operand))
            current->misplaced = operand;
        *next = operand;
        next = &current->symbols[operand].next_operand;
        current->last[parent] = current->last[operand];
    }
    return parent;
}

/* A prefix is written as a binary operator with itself on the left. muparser's own prefixes cannot
 * be repeated. */
double link_operator(double left, double right)
{
    if (current->misplaced != NO_SYMBOL)
        return left;
    if (awaits_operand(static_cast<int>(left))) {
        const double values[] = {left, right};
        return link(values, 2);
    }
    int between = current->last[static_cast<int>(left)] + 1;
    while (current->symbols[between].kind == SYMBOL_CLOSE)
        between++;
    const double values[] = {static_cast<double>(between), left, right};
    return link(values, 3);
}

int read_index(const char *text, int *position, double *value)
{
    if (text[0] != '@')
        return 0;
    char *end;
    *value = static_cast<double>(std::strtol(text + 1, &end, 10));
    *position += static_cast<int>(end - text);
    return 1;
}

/* For each symbol_kind: what comes before and after the symbol's index, which only some have. */
const struct {
    const char *before, *after;
} spellings[] = {{"", ""},     {"f(", ","}, {"("},   {","},   {")"},        {"or"}, {"and"},
                 {"", " not"}, {"cmp"},     {"add"}, {"mul"}, {"", " pow"}, {"pow"}};

std::string write_formula(const symbol *symbols, int count)
{
    std::string formula;
    for (int i = 0; i < count; i++) {
        const auto &spelling = spellings[symbols[i].kind];
        formula += spelling.before;
        if (spelling.after)
            formula += "@" + std::to_string(i) + spelling.after;
        formula.resize(static_cast<size_t>(i + 1) * SYMBOL_WIDTH, ' ');
    }
    /* muparser 2.3 takes fewer than 5,000 characters. */
    formula.erase(formula.find_last_not_of(' ') + 1);
    return formula;
}

/* With none of mu::Parser's functions, constants and numbers. */
class formula_parser final : public mu::ParserBase
{
  public:
    formula_parser()
    {
        EnableOptimizer(false);
        AddValIdent(read_index);
        InitCharSets();
        InitFun();
        InitOprt();
    }

  private:
    void InitCharSets() override
    {
        DefineNameChars("f");
        DefineOprtChars("acdlmnoprtuw");
        DefineInfixOprtChars("-");
    }

    void InitFun() override
    {
        DefineFun("f", link, false);
    }

    void InitConst() override
    {
    }

    void InitOprt() override
    {
        DefineOprt("or", link_operator, SYMBOL_OR, mu::oaLEFT, false);
        DefineOprt("and", link_operator, SYMBOL_AND, mu::oaLEFT, false);
        DefineOprt("not", link_operator, SYMBOL_NOT, mu::oaRIGHT, false);
        DefineOprt("cmp", link_operator, SYMBOL_COMPARISON, mu::oaLEFT, false);
        DefineOprt("add", link_operator, SYMBOL_SUM, mu::oaLEFT, false);
        DefineOprt("mul", link_operator, SYMBOL_PRODUCT, mu::oaLEFT, false);
        DefineOprt("pow", link_operator, SYMBOL_POWER, mu::oaRIGHT, false);
    }
};

} // namespace

grammar_result grammar_parse(symbol *symbols, int count, int *index)
{
    tree own = {symbols, {}, NO_SYMBOL};
    for (int i = 0; i < count; i++) {
        symbols[i].first_operand = symbols[i].next_operand = NO_SYMBOL;
        own.last[i] = i;
    }
    current = &own;
    grammar_result result = GRAMMAR_UNEXPECTED;
    try {
        formula_parser parser;
        parser.SetExpr(write_formula(symbols, count));
        *index = static_cast<int>(parser.Eval());
        if (own.misplaced == NO_SYMBOL)
            result = GRAMMAR_TREE;
        else
            *index = own.misplaced;
    } catch (const mu::ParserError &error) {
        int position = static_cast<int>(error.GetPos());
        bool is_at_end = position < 0 || error.GetCode() == mu::ecUNEXPECTED_EOF ||
                         error.GetCode() == mu::ecMISSING_PARENS;
        *index = is_at_end ? count : std::min(position / SYMBOL_WIDTH, count);
    } catch (const std::exception &) {
        result = GRAMMAR_NO_MEMORY;
    }
    current = nullptr;
    return result;
}
