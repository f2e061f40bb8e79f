#include "calc/tokens.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Word processors make one of these of a hyphen. */
#define TYPOGRAPHIC_MINUS "\u2212"
#define EN_DASH "\u2013"
#define DIGITS "0123456789"

/* A sign comes before any that it starts with. */
static const struct sign {
    const char *text;
    enum symbol_kind kind;
    enum operation operation;
} signs[] = {
    {"(", SYMBOL_OPEN},
    {",", SYMBOL_COMMA},
    {")", SYMBOL_CLOSE},
    {"<=", SYMBOL_COMPARISON, OP_LESS_OR_EQUAL},
    {">=", SYMBOL_COMPARISON, OP_GREATER_OR_EQUAL},
    {"==", SYMBOL_COMPARISON, OP_EQUAL},
    {"!=", SYMBOL_COMPARISON, OP_UNEQUAL},
    {"<", SYMBOL_COMPARISON, OP_LESS},
    {">", SYMBOL_COMPARISON, OP_GREATER},
    {"+", SYMBOL_SUM, OP_ADD},
    {"-", SYMBOL_SUM, OP_SUBTRACT},
    {TYPOGRAPHIC_MINUS, SYMBOL_SUM, OP_SUBTRACT},
    {EN_DASH, SYMBOL_SUM, OP_SUBTRACT},
    {"*", SYMBOL_PRODUCT, OP_MULTIPLY},
    {"/", SYMBOL_PRODUCT, OP_DIVIDE},
    {"^", SYMBOL_POWER, OP_POWER},
};

static const struct sign keywords[] = {
    {"or", SYMBOL_OR, OP_OR}, {"and", SYMBOL_AND, OP_AND}, {"not", SYMBOL_NOT, OP_NOT}};

static const struct function {
    const char *name;
    enum operation operation;
} functions[] = {
    {"abs", OP_ABS},
    {"sqrt", OP_SQRT},
    {"hypot", OP_HYPOT},
    {"atan2", OP_ATAN2},
    {"exp", OP_EXP},
    {"log", OP_LOG},
    {"floor", OP_FLOOR},
    {"isnull", OP_ISNULL},
    {"min", OP_MIN},
    {"max", OP_MAX},
    {"mean", OP_CELLS_MEAN},
    {"sum", OP_CELLS_SUM},
    {"rms", OP_CELLS_RMS},
    {"count", OP_CELLS_COUNT},
    {"previous", OP_PREVIOUS},
    {"moving_mean", OP_MOVING_MEAN},
    {"moving_std", OP_MOVING_STD},
    {"reference", OP_REFERENCE},
};

/* What other languages have, and what to write here. */
static const struct {
    const char *text, *advice;
} unsupported_operators[] = {
    {"**", "write ^ for a power"},
    {"&", "write and"},
    {"|", "write or"},
    {"=", "compare with <, <=, >, >=, == or !=, such as beam.max > 60000"},
};

static const char *function_name_at(size_t index)
{
    return index < COUNT_OF(functions) ? functions[index].name : NULL;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_letter(const char *text)
{
    return isalnum((unsigned char)*text) || *text == '_' ||
           ((unsigned char)*text >= 0x80 && !starts_with(text, TYPOGRAPHIC_MINUS) &&
            !starts_with(text, EN_DASH));
}

/* Counts letters, digits and the `others`. */
static size_t span(const char *text, const char *others)
{
    size_t length = 0;
    while (is_letter(text + length) || (text[length] && strchr(others, text[length])))
        length++;
    return length;
}

/* 0 unless the text starts with a number that no letter or point follows. */
static size_t number_length(const char *text)
{
    size_t digits = strspn(text, DIGITS), length = digits;
    if (text[length] == '.') {
        digits += strspn(text + length + 1, DIGITS);
        length = digits + 1;
    }
    if (tolower((unsigned char)text[length]) == 'e') {
        size_t start = length + 1 + (text[length + 1] == '+' || text[length + 1] == '-');
        size_t exponent = strspn(text + start, DIGITS);
        length = exponent > 0 ? start + exponent : length;
    }
    return digits > 0 && span(text + length, ".") == 0 ? length : 0;
}

/* 0 unless the text starts with a word and a point. Only the section's part may hold `-`. */
static size_t name_length(const char *text)
{
    size_t section = span(text, "-");
    return section > 0 && text[section] == '.' ? section + span(text + section, ".") : 0;
}

/* An ROI may be called `1` or `-0`, but 1.5 and -0.5 stay numbers. */
static bool starts_with_known_name(const char *text, const struct registry *section_names)
{
    const char *digits = text + (*text == '-');
    if (name_length(text) == 0 || memchr(digits, '.', number_length(digits)))
        return false;
    char section[CONFIG_NAME_BYTES + 2];
    snprintf(section, sizeof section, "%.*s", (int)span(text, "-"), text);
    return registry_find(section_names, section) != NULL;
}

struct lexer {
    const struct registry *section_names;
    struct tokens *tokens;
    const char *at;
    bool wants_operand;
    uint32_t depth;
    bool is_in_call[EXPRESSION_MOST_DEPTH + 1]; /* At each depth. */
    struct error *err;
};

static bool add(struct lexer *lexer, enum symbol_kind kind, enum operation operation, size_t length)
{
    struct tokens *tokens = lexer->tokens;
    bool opens = kind == SYMBOL_OPEN || kind == SYMBOL_CALL;
    if (tokens->count == GRAMMAR_MOST_SYMBOLS)
        return error_set_config(lexer->err,
                                "this passes the limit of %d numbers, names and signs; split it "
                                "into several keys of a [calc]",
                                GRAMMAR_MOST_SYMBOLS);
    if (opens && lexer->depth == EXPRESSION_MOST_DEPTH)
        return error_set_config(lexer->err, "this passes the limit of %d nested brackets",
                                EXPRESSION_MOST_DEPTH);
    if (kind == SYMBOL_CLOSE && lexer->depth == 0)
        return error_set_config(lexer->err, "this bracket closes none");
    if (kind == SYMBOL_COMMA && !lexer->is_in_call[lexer->depth])
        return error_set_config(lexer->err, "a comma only separates the values of a function; in a "
                                            "number, write a decimal point");

    tokens->symbols[tokens->count].kind = kind;
    tokens->list[tokens->count++] = (struct token){{lexer->at, length}, operation, 0, lexer->depth};
    if (opens)
        lexer->is_in_call[++lexer->depth] = kind == SYMBOL_CALL;
    lexer->depth -= kind == SYMBOL_CLOSE;
    lexer->wants_operand = kind != SYMBOL_OPERAND && kind != SYMBOL_CLOSE;
    lexer->at += length;
    return true;
}

static bool add_number(struct lexer *lexer)
{
    struct slice text = {lexer->at, number_length(lexer->at)};
    double number = strtod(text.start, NULL);
    if (!isfinite(number))
        return error_set_config(lexer->err, "%.*s is too large", SHOW_SLICE(text));
    if (!add(lexer, SYMBOL_OPERAND, OP_NUMBER, text.length))
        return false;
    lexer->tokens->list[lexer->tokens->count - 1].number = number;
    return true;
}

static bool add_sign(struct lexer *lexer, const struct sign *sign)
{
    if (sign->kind == SYMBOL_SUM && lexer->wants_operand)
        return add(lexer, SYMBOL_SIGN, sign->operation == OP_ADD ? OP_PLUS : OP_NEGATE,
                   strlen(sign->text));
    return add(lexer, sign->kind, sign->operation, strlen(sign->text));
}

/* A word without a point is taken for a name, so that scope_check can suggest one. */
static bool add_word(struct lexer *lexer)
{
    struct slice word = {lexer->at, span(lexer->at, ".")};
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        if (slice_is(word, keywords[i].text))
            return add_sign(lexer, &keywords[i]);
    }
    const char *next = word.start + word.length + strspn(word.start + word.length, " \t");
    if (name_length(word.start) > 0 || *next != '(')
        return add(lexer, SYMBOL_OPERAND, OP_FIELD, MAX(name_length(word.start), word.length));

    uint32_t index;
    if (!words_choose(&(struct config_words){.at = function_name_at}, word, "function", &index,
                      lexer->err) ||
        !add(lexer, SYMBOL_CALL, functions[index].operation, word.length))
        return false;
    lexer->at = next + 1;
    return true;
}

static bool read_token(struct lexer *lexer)
{
    const char *at = lexer->at;
    if (lexer->wants_operand && starts_with_known_name(at, lexer->section_names))
        return add(lexer, SYMBOL_OPERAND, OP_FIELD, name_length(at));
    if (number_length(at) > 0)
        return add_number(lexer);
    if (span(at, ".") > 0)
        return add_word(lexer);
    for (size_t i = 0; !starts_with(at, "**") && i < COUNT_OF(signs); i++) {
        if (starts_with(at, signs[i].text))
            return add_sign(lexer, &signs[i]);
    }
    for (size_t i = 0; i < COUNT_OF(unsupported_operators); i++) {
        if (starts_with(at, unsupported_operators[i].text))
            return error_set_config(lexer->err, "'%s' is no operator; %s",
                                    unsupported_operators[i].text, unsupported_operators[i].advice);
    }
    return error_set_config(
        lexer->err, "'%c' is no operator. Allowed: + - * / ^ < <= > >= == != and or not", *at);
}

bool tokens_read(const char *text, const struct registry *section_names, struct tokens *tokens,
                 const char **at, struct error *err)
{
    struct lexer lexer = {section_names, tokens, text, .wants_operand = true, .err = err};
    tokens->count = 0;
    for (;;) {
        while (isspace((unsigned char)*lexer.at))
            lexer.at++;
        *at = lexer.at;
        if (!*lexer.at)
            return true;
        if (!read_token(&lexer))
            return false;
    }
}

void tokens_print(const struct tokens *tokens, struct buffer *out)
{
    for (int i = 0; i < tokens->count; i++) {
        const struct token *token = &tokens->list[i];
        enum symbol_kind kind = tokens->symbols[i].kind;
        bool is_binary = kind >= SYMBOL_OR && kind != SYMBOL_NOT && kind != SYMBOL_SIGN;
        struct slice text = token->text;
        size_t kept = kind == SYMBOL_OPERAND ? text.length : 0; /* In its own case. */
        while (token->operation == OP_FIELD && kept > 0 && text.start[kept - 1] != '.')
            kept--;
        buffer_append(out, " ", is_binary);
        for (size_t j = 0; j < text.length; j++)
            buffer_printf(out, "%c",
                          j < kept ? text.start[j] : tolower((unsigned char)text.start[j]));
        buffer_append(out, "(", kind == SYMBOL_CALL);
        buffer_append(out, " ", is_binary || kind == SYMBOL_NOT || kind == SYMBOL_COMMA);
    }
}
